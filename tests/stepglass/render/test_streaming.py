"""A reply in prose streams as the answer, and is left standing once."""

from stepglass.core import events as ev
from stepglass.render.markup import Addresses
from stepglass.render.terminal import TerminalView
from stepglass.render.timeline import Timeline
from tests.scripted import Say, code
from tests.talk import ask, eventually

PROSE = "**MAE** is the mean error:\n\n$$\na\n\nb\n$$\n\nIt has the unit of the data, so it is easy to read."


def streamed(text):
    """The page's patches for a reply that is not yet whole."""
    timeline = Timeline(Addresses(lambda item: item.stored))
    timeline.skip([ev.AgentStarted(seq=1, agent="a", model="m"), ev.StepStarted(seq=2, span=1, number=1)])
    return [patch for letter in text for patch in timeline.patches([ev.Delta(span=1, step=2, text=letter)])]


def standing(patches, slot):
    text = ""
    for operation, where, argument in patches:
        if where == slot:
            text = text + argument if operation in ("text", "add") else argument
    return text


def test_in_the_page_whole_paragraphs_are_typeset_as_they_come():
    patches = streamed(PROSE)
    assert "sg-talk" in standing(patches, "2.draft")
    assert "<strong>MAE</strong>" in standing(patches, "2.said") and "<math" in standing(patches, "2.said")
    assert standing(patches, "2.saying") == PROSE.rpartition("\n\n")[2]


def test_in_the_page_a_thought_stays_in_its_step_and_a_long_one_goes_back_there():
    assert {slot for _, slot, _ in streamed(code("x = 1\n\ny = 2" * 50, "Look.\n"))} == {"2.draft"}
    assert standing(streamed(code("x = 1", PROSE)), "2.draft") == code("x = 1", PROSE)


def test_the_terminal_has_a_prose_answer_once_and_other_prose_too(chat, model, capsys):
    model.say("I will load the file.", code("x = 1", "Loading."), "It is the median.")
    screen = TerminalView(chat.files)
    for event in ask(chat):
        screen.show(event)
    answer, steps = capsys.readouterr()
    assert answer == "It is the median.\n" and "median" not in steps
    assert steps.count("I will load the file.") == steps.count("Loading.") == 1


def test_the_terminal_names_a_file_once_that_is_both_linked_and_given(chat, model, capsys):
    model.say(code("open('a.txt', 'w').write('a')\nfinal_answer(['See [it](a.txt).', 'a.txt'])"))
    screen = TerminalView(chat.files)
    for event in ask(chat):
        screen.show(event)
    assert capsys.readouterr().err.count("a.txt: ") == 1


def test_a_real_terminal_shows_the_draft_and_wipes_it(chat, model, capsys, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    model.say(Say("It is the median.", delay=0.2, chunk=99))
    screen = TerminalView(chat.files)
    for event in chat.follow(chat.ask("Go.")):
        screen.show(event)
        if event.type == "delta":
            eventually(lambda: "It is the median." in capsys.readouterr().err)
    answer, steps = capsys.readouterr()
    assert answer == "It is the median.\n" and "\x1b[2K" in steps.rpartition("median")[2]
