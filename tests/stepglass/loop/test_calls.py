import pytest

from tests.scripted import code
from tests.talk import ask, of, printed

NOTING = '''
from stepglass import current


def guess(text: str) -> str:
    """Guesses."""
    current().note(text)
    return text
'''


@pytest.fixture
def noting(make_app, tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "guess.py").write_text(NOTING)
    return make_app(tools=tmp_path / "tools").create("local")


def test_a_tools_note_reaches_the_model_once(noting, model):
    model.say(
        code("for _ in 'ab':\n    x = guess('unprinted')\nprint(guess('shown'))"), code("final_answer(1)")
    )
    events = ask(noting)
    assert [model.last_text().count(word) for word in ("unprinted", "shown")] == [1, 1]
    assert [event.notice for event in of(events, "step_ended")] == ["unprinted", ""]


def test_many_notes_are_counted(noting, model):
    model.say(code("x = [guess(str(n) * 500) for n in range(100)]"), code("final_answer(1)"))
    ask(noting)
    assert "more notes from tools" in model.last_text()
    assert len(model.last_text()) < 20_000


def test_tools_follow_the_working_directory_within_the_folder(chat, model):
    model.say(
        code(
            "import os\nos.mkdir('in')\nopen('a.txt', 'w').write('outer')\nos.chdir('in')\n"
            "open('a.txt', 'w').write('inner')\nprint(read_file('a.txt').text, read_file('../a.txt').text)\n"
            "print(read_file('a.txt').source)\n"
            "os.chdir(os.path.dirname(os.__file__))\nprint(read_file('a.txt').text)\nread_file('os.py')"
        ),
        code("final_answer(1)"),
    )
    assert printed(ask(chat)).split() == ["inner", "outer", "in/a.txt", "outer"]
    assert "There is no file 'os.py'" in model.last_text()
