import nbformat
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from nbclient import NotebookClient

from stepglass.render.markdown import as_markdown, inert
from stepglass.render.notebook import as_notebook
from tests.scripted import code
from tests.serving import SOURCES, environment
from tests.talk import ask, until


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
        st.sampled_from(["<b>", "![a](b)", "`", "```", "~~~", "\n", "\\", " ", "a", "> ", "- ", "!"]),
        max_size=9,
    )
)
def test_no_prose_lets_html_or_an_image_through(words):
    html = MarkdownIt().render(inert("".join(words)))
    assert "<b>" not in html and "<img" not in html
