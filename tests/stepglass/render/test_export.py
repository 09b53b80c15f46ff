import csv
import io
import json
import re
from base64 import b64decode

import nbformat
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html as lxml
from markdown_it import MarkdownIt
from nbclient import NotebookClient
from PIL import Image

from stepglass.core import events as ev
from stepglass.core.files import Files
from stepglass.core.options import Access, Options
from stepglass.render.html import as_html
from stepglass.render.inert_markdown import inert
from stepglass.render.markdown import as_markdown
from stepglass.render.markup import Addresses
from stepglass.render.notebook import as_notebook
from stepglass.render.timeline import Timeline
from tests.scripted import code
from tests.serving import SOURCES, environment
from tests.talk import answer_of, ask, cell, until


def test_the_notebook_runs_from_top_to_bottom(chat, model, tmp_path):
    (tmp_path / "売上.csv").write_text("city;n\nOslo;1\nRome;2\n")
    model.say(
        code("df = read_file('売上.csv').tables[0]\nopen('売上.csv', 'w')\nprint('read')\ndf['m']"),
        code("print('spinning')\nwhile True: pass"),
    )
    chat.ask("Sum it.", [tmp_path / "売上.csv"])
    until(chat, "output", where=lambda event: "spinning" in event.text)
    chat.stop()
    list(chat.follow())
    model.say(code("df.plot()\nword = parallel(ask_model, ['Unit?'])[0]"), "tons")
    model.say(code("while True:\n    final_answer(f'{df.n.sum()} {word}')"), "tons")
    assert ask(chat)[-1].text == "3 tons"
    notebook = nbformat.reads(as_notebook(chat.feed.events, chat.files, chat.options), 4)
    nbformat.validate(notebook)
    kinds = [output.output_type for cell in notebook.cells for output in cell.get("outputs", [])]
    assert kinds == ["stream", "error", "display_data"]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    NotebookClient(notebook, timeout=90).execute(
        env=environment(model, elsewhere, PYTHONPATH=SOURCES), cwd=str(elsewhere)
    )
    last = [cell for cell in notebook.cells if cell.cell_type == "code"][-1]
    assert last.outputs[0].data["text/plain"] == "'3 tons'"


@pytest.mark.parametrize("reply", ["It is the median.", code("final_answer('It is the median.')")])
def test_an_answer_in_words_is_exported_once(chat, model, reply):
    model.say("I will load the file.", code("x = 1"), reply)
    ask(chat)
    exported = as_markdown(chat.feed.events, chat.files)
    assert exported.count("It is the median.") == exported.count("I will load the file.") == 1


def test_markdown_holds_everything_and_logs_stay_in_their_fences(chat, model):
    source = "import pandas as pd\nprint('```\\n<b>')\npd.Series([1]).plot()\n"
    source += "final_answer(pd.DataFrame({'a|b': ['<i>']}))"
    model.say(code(source, "See ![x](https://example.org/x)."))
    ask(chat, "A <u>task</u>.")
    html = MarkdownIt("commonmark").enable("table").render(as_markdown(chat.feed.events, chat.files))
    assert (
        "&lt;u&gt;task" in html
        and "```\n&lt;b&gt;" in html
        and "<th>a|b</th>" in html
        and "&lt;i&gt;" in html
    )
    assert html.count("<img") == html.count('<img src="data:image/png') == 1


@settings(derandomize=True, max_examples=2000, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            [
                "<b>",
                "![a](b)",
                "`",
                "```",
                "~~~",
                "\n",
                "\\",
                " ",
                "a",
                "> ",
                "- ",
                "!",
                "$",
                "|",
                "![a](http://b)",
                "\t",
                "1. ",
            ]
        ),
        max_size=9,
    )
)
def test_no_prose_lets_html_or_an_image_through(words):
    html = MarkdownIt().render(inert("".join(words)))
    assert "<b>" not in html and "<img" not in html


def pages(events, files):
    """What a reader sees in the page and in each export."""
    viewer = MarkdownIt().enable("table")
    cells = json.loads(as_notebook(events, files, Options()))["cells"]
    drawn = Timeline(Addresses(lambda item: item.stored)).patches(events)
    return {
        "page": "".join(argument for operation, _, argument in drawn if operation in ("add", "set")),
        "html": as_html(events, files, "", steps=True),
        "markdown": viewer.render(as_markdown(events, files)),
        "notebook": "".join(
            viewer.render(one["source"]) for one in cells[2:] if one["cell_type"] == "markdown"
        ),
    }


def read(events, files):
    return {name: lxml.fromstring(f"<div>{text}</div>") for name, text in pages(events, files).items()}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    files = Files(tmp_path_factory.mktemp("data"), "one")
    files.create()
    return files


WORDS = st.lists(
    st.sampled_from([*"aé東*_`|<>&$[]\\#'\",;~", "&lt;", "a b", "1. a", "007"]), min_size=1, max_size=5
).map("".join)
COLUMNS = st.sampled_from(
    [
        st.integers(-(2**63), 2**63 - 1),
        st.integers(2**64, 2**80),
        st.floats(allow_nan=False),
        st.decimals(-99, 99, places=3),
        WORDS,
    ]
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.data())
def test_a_tables_text_numbers_and_index_arrive_unchanged(files, data):
    columns = [data.draw(st.lists(data.draw(COLUMNS), min_size=3, max_size=3)) for _ in range(3)]
    names = data.draw(st.lists(WORDS, min_size=3, max_size=3, unique=True))
    answer = answer_of(pd.DataFrame(dict(zip(names, columns, strict=True))).set_index(names[0]), files)
    expected = [names, *([str(value) for value in row] for row in zip(*columns, strict=True))]
    for name, page in read([answer], files).items():
        assert [[cell.text_content() for cell in row] for row in page.iter("tr")] == expected, name
        [address] = page.xpath(".//a[contains(., 'table.csv')]/@href")
        content = (
            files.media.find(address).read_bytes() if name == "page" else b64decode(address.partition(",")[2])
        )
        saved = list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))
        assert saved == expected, name
    assert all(cell in answer.text for row in expected for cell in row)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.sampled_from([*"*_`|<>&$[]()!\\#-+=~:. \n", "\n\n", "    ", "1. ", "---", "word", "42", "東"]),
        max_size=14,
    )
)
def test_no_word_or_number_of_a_text_is_lost(files, pieces):
    text = "".join(f" {piece} " if piece.isalnum() else piece for piece in pieces)
    answer = answer_of(text, files)
    assert answer.text == text
    for name, page in read([answer], files).items():
        for hidden in page.xpath(".//style | .//script"):
            hidden.drop_tree()
        seen = page.text_content() + " ".join(page.xpath(".//@data-target"))
        assert all(seen.count(word) >= pieces.count(word) for word in ("word", "42", "東")), name


@pytest.mark.parametrize("text", ["> 100", "- 5", "# of rows: 5", "5. 1. 2024", "1.", "---", "# Title"])
def test_a_value_that_looks_like_markdown_is_as_written(files, text):
    for name, page in read([answer_of(text, files)], files).items():
        assert text in page.text_content() and not page.xpath(".//li | .//blockquote | .//hr"), name


def test_html_in_a_code_span_over_two_lines_stays_text(files):
    for text in ("`a\n<img src=x onerror=a>` b", "`a\nb` <img src=x onerror=a> `c`"):
        for name, page in read([answer_of(text, files)], files).items():
            assert "<img src=x onerror=a>" in page.text_content() and not page.xpath(".//img"), name


def test_exports_hold_every_picture(chat, model, tmp_path):
    Image.new("RGB", (3, 3)).save(tmp_path / "photo.png")
    model.say(
        code(
            "from PIL import Image\nImage.new('RGB', (2, 2)).save('chart.png')\n"
            "final_answer('![c](chart.png)')"
        )
    )
    ask(chat, files=[tmp_path / "photo.png"])
    cell(chat, "Image.new('RGB', (9, 9)).save('chart.png')")
    for name, page in read(chat.feed.events, chat.files).items():
        if name != "page":
            sizes = [
                Image.open(io.BytesIO(b64decode(url.partition(",")[2]))).size
                for url in page.xpath(".//img/@src")
            ]
            assert sizes == [(3, 3), (2, 2)], name


def test_a_rejected_step_is_marked(make_app, model):
    chat = make_app().create("local", Options(approve=True))
    model.say(code("x = 1"), "No.", "No.")
    chat.ask("Go.")
    chat.decide(ev.Decided(step=until(chat, "waiting").step, choice="reject"))
    list(chat.follow())
    assert all("rejected" in text for text in pages(chat.feed.events, chat.files).values())


def test_prints_and_displays_keep_their_order(chat):
    cell(
        chat,
        "import pandas as pd\nprint('line\\n' * 900 + 'FIRST'.lower())\n"
        "display(pd.Series(['SECOND'.lower()]))\nprint('THIRD'.lower())",
    )
    events, files = chat.feed.events, chat.files
    for text in (
        as_html(events, files, "", steps=True),
        as_markdown(events, files),
        as_notebook(events, files, Options()),
    ):
        assert re.findall(r"first(?=\\n|\n)|second|third", text)[-3:] == ["first", "second", "third"]
    assert "third" not in as_html(events, files, "", steps=False)


def test_a_notebook_runs_after_a_visitors_own_key_and_a_change_of_team(make_app, model, tmp_path):
    chat = make_app(allow_hosts="127.0.0.1").create("local", Options(model="openai/theirs"))
    model.say(
        code("open('a.txt', 'w').write('6')\nn = int(read_file('a.txt').text)\nfinal_answer(n)"),
        code("final_answer(n * 7)"),
    )
    list(chat.follow(chat.ask("Go.", access=Access("their-key", model.url))))
    chat.configure(Options(model="openai/theirs", team="desk"))
    list(chat.follow(chat.ask("On.", access=Access("their-key", model.url))))
    notebook = nbformat.reads(as_notebook(chat.feed.events, chat.files, chat.options), 4)
    NotebookClient(notebook, timeout=90).execute(
        env=environment(model, tmp_path, PYTHONPATH=SOURCES), cwd=str(tmp_path)
    )
    assert notebook.cells[-2].outputs[0].data["text/plain"] == "42"
