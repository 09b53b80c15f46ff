import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from stepglass.core.files import Files
from stepglass.core.types import Table, Text
from stepglass.sandbox.contract import Opaque
from tests.scripted import code
from tests.talk import answer_of, ask, cell, of


@pytest.fixture
def files(tmp_path):
    files = Files(tmp_path, "one")
    files.create()
    return files


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.int64(3), "3"),
        ([np.float64(1.5), {np.int64(1): np.str_("a")}], "[1.5, {1: 'a'}]"),
        (np.arange(3), "[0, 1, 2]"),
        ({"k": pd.Series(["a", "a"]).unique()}, "{'k': ['a']}"),
        (pd.DataFrame({"a": [1]}).columns, "['a']"),
        ([Opaque("Pow", "sqrt(2)")], "[sqrt(2)]"),
        (np.float32(0.1), "0.1"),
        (pd.Timestamp("2020-01-02"), "2020-01-02"),
        (None, "None"),
        ("no such.file", "no such.file"),
        pytest.param(10**5000, "1" + "0" * 5000, id="huge"),
    ],
)
def test_values_read_as_plain_python(files, value, text):
    answer = answer_of(value, files)
    assert answer.text == text and not answer.items and answer.as_json()


def test_a_printed_table_is_not_read_as_markdown(files):
    assert not answer_of(str(pd.DataFrame({"a": [1, 2]})), files).is_prose
    assert answer_of("Two:\n- one\n  - two", files).is_prose


def test_a_table_comes_with_a_csv_in_which_text_stays_text(files):
    answer = answer_of(pd.DataFrame({"=a": ["=1+1", "ok"], "n": [-1, 2]}), files)
    table, download = answer.items
    assert table.rows == [["=1+1", "-1"], ["ok", "2"]]
    assert files.media.find(download.stored).read_text("utf-8-sig") == "'=a,n\n'=1+1,-1\nok,2\n"


def test_files_and_pictures_are_kept_as_they_were(files):
    files.work.add("voice.wav", b"first")
    answer = answer_of({"sound": Path("voice.wav"), "look": Image.new("RGB", (2, 2))}, files)
    (files.work.root / "voice.wav").write_bytes(b"second")
    assert [item.kind for item in answer.items] == ["audio", "picture"]
    assert files.media.find(answer.items[0].stored).read_bytes() == b"first"


def test_a_file_outside_the_working_folder_is_only_a_name(files, tmp_path):
    (tmp_path / "secret.txt").write_text("canary")
    for name in (tmp_path / "secret.txt", "../../../secret.txt"):
        assert not answer_of(name, files).items


def content(chat, item):
    return chat.files.media.find(item.stored).read_bytes()


def kinds(answer):
    return [getattr(part, "kind", None) or getattr(part, "format", "table") for part in answer.parts]


def test_names_of_files_stay_as_the_code_gave_them(chat):
    cell(
        chat,
        "import os\nfor year in '2023', '2024':\n"
        "    os.mkdir(year); open(f'{year}/sales.csv', 'w').write(year)",
    )
    keyed = cell(chat, "final_answer({'2023/sales.csv': 120, '2024/sales.csv': 95})")[-1]
    assert keyed.text == "{'2023/sales.csv': 120, '2024/sales.csv': 95}" and not keyed.items
    listed = cell(chat, "final_answer(['2023/sales.csv', '2024/sales.csv'])")[-1]
    assert listed.value == [item.name for item in listed.items] == ["2023/sales.csv", "2024/sales.csv"]
    assert [content(chat, item) for item in listed.items] == [b"2023", b"2024"]


@pytest.mark.parametrize(
    ("change", "csv"),
    [
        (lambda frame: frame.set_index("id"), "id,n\n101,3\n102,1\n103,2\n"),
        (lambda frame: pd.Series([2, 2, 2, 0, 0, 1]).value_counts(), ",count\n2,3\n0,2\n1,1\n"),
        (lambda frame: pd.Series([0, 0, 1]).value_counts(), ",count\n0,2\n1,1\n"),
        (lambda frame: frame["n"], "n\n3\n1\n2\n"),
        (lambda frame: frame.sort_values("n"), "id,n\n102,1\n103,2\n101,3\n"),
        (lambda frame: frame.set_axis(range(2020, 2023))[["n"]], ",n\n2020,3\n2021,1\n2022,2\n"),
        (lambda frame: frame.set_index(["n", "id"]).assign(x=0)["x"][:1], "n,id,x\n3,101,0\n"),
    ],
)
def test_an_index_that_means_something_is_a_column(files, change, csv):
    answer = answer_of(change(pd.DataFrame({"id": [101, 102, 103], "n": [3, 1, 2]})), files)
    assert files.media.find(answer.items[1].stored).read_text("utf-8-sig") == csv
    assert answer.text.split() == csv.replace(",", " ").split()


def test_an_array_in_a_cell_is_whole(files):
    cell = np.arange(2000) + 1234567890.12
    assert answer_of(pd.Series([cell]), files).text.endswith(str(cell.tolist()))


def test_a_cut_table_says_so(files):
    answer = answer_of(pd.DataFrame(np.ones((1000, 160))).rename_axis("id").assign(long="a" * 600), files)
    assert answer.items[0].caption == "1,000 × 161, the first 100 of 1,000 rows and 100 of 161 columns shown"
    assert answer.text.endswith("of 1,000 rows. All are in table.csv.]")
    assert "long cells are cut" in answer_of(pd.Series(["a" * 600]), files).items[0].caption
    assert len(answer_of(pd.DataFrame(np.ones((2, 60))), files).items[0].columns) == 60


def test_each_answer_keeps_its_own_chart_and_equal_ones_are_stored_once(chat):
    def answered(colour):
        draw = f"from PIL import Image\nImage.new('RGB', (2, 2), '{colour}').save('chart.png')\n"
        return cell(chat, draw + "final_answer('![c](chart.png)')")[-1].links["chart.png"]

    kept = [answered(colour) for colour in ("red", "blue", "red")]
    seen = [Image.open(io.BytesIO(content(chat, item))).getpixel((0, 0)) for item in kept]
    assert seen == [(255, 0, 0), (0, 0, 255), (255, 0, 0)] and len(chat.files.media.names()) == 2


def test_a_picture_has_its_full_size(chat):
    [item] = cell(chat, "from PIL import Image\nfinal_answer(Image.new('RGB', (4000, 3000)))")[-1].items
    assert Image.open(io.BytesIO(content(chat, item))).size == (4000, 3000)


def test_an_answer_in_parts_keeps_their_order(chat):
    cell(
        chat,
        "import pandas as pd, matplotlib.pyplot as plt\ndf = pd.DataFrame({'a': [1]}); df.to_excel('r.xlsx')",
    )
    events = cell(chat, "fig = df.plot().figure\nfinal_answer(['Sales **rose**.', fig, df, 'r.xlsx'])")
    assert kinds(events[-1]) == ["markdown", "picture", "table", "file", "file"] and not of(events, "shown")
    assert events[-1].text == "Sales **rose**.\n\npicture.png\n\na\n1\n\nr.xlsx"
    keyed = cell(chat, "final_answer({'Chart': fig, 'Means': [1, 2]})")[-1]
    assert keyed.parts[::2] == (Text("Chart", "label"), Text("Means", "label"))
    assert kinds(keyed)[1::2] == ["picture", "plain"]


def test_a_later_answer_can_embed_the_picture_that_the_model_was_told_of(chat, model):
    plot = "import matplotlib.pyplot as plt\nplt.plot([1, {}])\nfinal_answer(plt.gcf())"
    model.say(
        code(plot.format(2)),
        code(plot.format(0)),
        code("final_answer('![](picture.png) ![](picture-2.png)')"),
    )
    first, second, both = (ask(chat)[-1] for _ in range(3))
    assert "picture-2.png" in model.last_text()
    assert list(both.links.values()) == [*first.items, *second.items] and first.items != second.items


@pytest.mark.parametrize(
    "target",
    [
        "sandbox:/mnt/data/out 1.csv",
        "out%201.csv#page=210",
        "./out 1.csv",
        "{root}/out 1.csv",
        "file://{root}/out 1.csv",
    ],
)
def test_a_link_finds_its_file(files, target):
    files.work.add("out 1.csv", b"1")
    [kept] = answer_of(f"See [it](<{target.format(root=files.work.root)}>).", files).links.values()
    assert kept.name == "out 1.csv"


def test_names_are_relative_to_the_codes_directory_and_files_are_taken_once_they_are_closed(chat):
    source = "import os\nos.mkdir('out'); os.chdir('out')\nwith open('a.txt', 'w') as file:\n"
    answer = cell(chat, source + "    file.write('whole')\n    final_answer(['[a](a.txt)', 'a.txt'])")[-1]
    assert content(chat, answer.items[0]) == content(chat, answer.links["a.txt"]) == b"whole"


def test_a_word_that_is_no_file_does_not_list_the_folder(files, monkeypatch):
    monkeypatch.setattr("os.walk", None)
    addresses = [f"user{n}@example.org" for n in range(300)]
    assert answer_of(addresses, files).value == addresses


def test_a_large_array_is_rendered_in_the_worker_and_within_its_limits(chat, make_app):
    answer = cell(chat, "import numpy as np\nfinal_answer(np.arange(300_000).reshape(-1, 3))")[-1]
    assert isinstance(answer.items[0], Table) and content(chat, answer.items[1]).endswith(
        b"299997,299998,299999\r\n"
    )
    assert len(answer.as_json()) < 400_000
    slow = "class Slow:\n    def __str__(self):\n        print('in')\n        while True: pass\n"
    slow += "final_answer(Slow())"
    for event in chat.follow(chat.run_cell(slow)):
        if event.type == "output":
            chat.stop()
    assert event.reason == "stopped"


def test_a_long_text_is_whole_in_its_file(files):
    answer = answer_of("word " * 100_000, files)
    assert "characters cut" in answer.text and files.whole_text(answer) == "word " * 100_000


RICH = {
    "import sympy\nvalue = sympy.sqrt(2) / 3": ("math", "\\frac{\\sqrt{2}}{3}"),
    "import pandas as pd\nvalue = pd.DataFrame({'a': [1.25]}).style.format('{:.0%}')": ("html", "125%"),
    "import plotly.express as px\nvalue = px.bar(x=['a'], y=[1])": ("plotly", "chart"),
    "from IPython.display import Markdown\nvalue = Markdown('**b**')": ("markdown", "**b**"),
    "from IPython.display import HTML\nvalue = HTML('<b>é</b><script>x</script>')": ("html", "é"),
    "from IPython.display import SVG\nvalue = SVG('<svg xmlns=\"http://www.w3.org/2000/svg\"/>')": (
        "picture",
        "",
    ),
    "import statsmodels.api as sm\nvalue = sm.OLS([1, 3, 2, 5] * 5, [*range(20)]).fit().summary()": (
        "html",
        "R-squared",
    ),
}


@pytest.mark.parametrize("source", RICH, ids=lambda source: source.split()[-1][:20])
def test_libraries_speak_the_display_protocol(chat, source):
    events = cell(
        chat, f"{source}\ndisplay(value)\nimport IPython.display\nIPython.display.display(value)\nvalue"
    )
    answer = cell(chat, "final_answer(value)")[-1]
    kind, words = RICH[source]
    parts = [*(event.item for event in of(events, "shown")), *answer.parts]
    assert [getattr(part, "kind", None) or part.format for part in parts] == [kind] * 4
    assert all(words in part.text for part in parts) and words in of(events, "step_ended")[0].observation


def test_plotlys_own_show_works(chat):
    [shown] = of(cell(chat, "import plotly.graph_objects as go\ngo.Figure(go.Bar(y=[1])).show()"), "shown")
    assert shown.item.kind == "plotly"


def test_the_model_sees_a_progress_bars_last_state_without_colours(chat):
    events = cell(chat, "for n in range(500): print(f'\\r\\x1b[32m{n} of 499\\x1b[0m', end='')")
    assert of(events, "step_ended")[0].observation == "Observation:\n499 of 499"


def test_what_libraries_wrap_a_figure_or_a_table_in_is_answered_as_that_and_once(chat, model):
    source = """import duckdb, pandas as pd, seaborn as sns
from sklearn.metrics import ConfusionMatrixDisplay
df = pd.DataFrame({'a': [0, 1], 'b': [2, 3]})
figures = [sns.catplot(df), ConfusionMatrixDisplay.from_predictions(df.a, df.a), df.hist()]
final_answer([*figures, duckdb.sql('from range(99)')])"""
    model.say(code(source))
    events = ask(chat)
    *pictures, table, _ = events[-1].parts
    assert [picture.kind for picture in pictures] == ["picture"] * 3 and not of(events, "shown")
    assert table.shape == (99, 1)
