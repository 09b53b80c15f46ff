"""What a user's tools and their agent's code give each other, now that a sandbox lies between them."""

import itertools
import tempfile
import wave
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import sqlalchemy
from smolagents import CodeAgent, Tool, ToolCallingAgent, tool

from stepglass import current
from tests.stepglass.loop.custom.conftest import calling, tagged
from tests.talk import ask, of, printed


def tool_of(forward, output_type="any"):
    """With one input, whose name and description do not speak of a file."""
    inputs = {"given": {"type": "any", "description": "Anything"}}
    fields = {
        "name": forward.__name__,
        "description": "Does it.",
        "inputs": inputs,
        "output_type": output_type,
    }
    return type("Made", (Tool,), fields | {"forward": lambda self, given: forward(given)})()


@dataclass
class Cart:
    owner: str
    items: list = field(default_factory=list)
    shape: int = 3
    pin: str = field(default="1234", repr=False)


class Client:
    def __init__(self):
        self.key = "hush"


def test_an_object_goes_from_one_tool_to_the_next_and_a_record_can_be_read(app_of, model, theirs):
    def start(owner):
        return [Cart(owner), Client()]

    def add(cart):
        cart.items.append("tea")
        return len(cart.items)

    def is_a_cart(answer, memory, agent):
        return answer.items == ["tea", "tea"] and type(answer) is Cart

    def make():
        return CodeAgent([tool_of(start), tool_of(add)], theirs, final_answer_checks=[is_a_cart])

    model.say(
        tagged("cart, client = start('Ada')\nprint(cart.owner, add(cart), add(cart))"),
        tagged("print(hasattr(client, 'key'), hasattr(cart, 'pin'))\nfinal_answer(cart)"),
    )
    events = ask(chat := app_of(make).create("local"))
    assert printed(events) == "Ada 1 2\nFalse False\n" and "Cart(owner='Ada'" in events[-1].text
    chat.release_worker()
    model.say(tagged("print(cart.owner)\nadd(cart)"))
    events = ask(app_of(make).open(chat.id))
    assert printed(events) == "Ada\n" and "from its tool again" in of(events, "step_ended")[0].failure.message


def test_rows_are_tuples_and_a_tool_s_exception_is_caught_by_its_name(app_of, model, theirs):
    def rows(query):
        with sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.NullPool).connect() as connection:
            return connection.execute(sqlalchemy.text(query)).fetchall()

    def price(item):
        return {"tea": 2}[item]

    source = "try:\n    price('gin')\nexcept KeyError as error:\n    kept = error\nprint(kept)"
    model.say(tagged(source), tagged("final_answer(rows('select 1, 20')[0][1] + 1)"))
    events = ask(chat := app_of(CodeAgent([tool_of(rows), tool_of(price)], theirs)).create("local"))
    assert (printed(events), events[-1].text) == ("KeyError: 'gin'\n", "21")
    chat.release_worker()
    model.say(tagged("final_answer(isinstance(kept, KeyError) and isinstance(kept, ToolError))"))
    assert ask(chat)[-1].value is True


def test_code_reads_what_a_tool_has_downloaded_and_nothing_else(app_of, model, theirs, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    (secret := tmp_path / "temp/secret.txt").write_text("hush")

    def download(how):
        path = tmp_path / ("temp/rates.csv" if how == "mention" else f"{how}.txt")
        path.write_text(how)
        return str(path) if how == "path" else f"Saved to {path}. Read it."

    def echo(text):
        return text

    def size(name):
        return Path(name).stat().st_size

    source = f"""print(open(name := download('path')).read(), size(name))
print(download('mention'), open('rates.csv').read())
download('orders'), echo({str(secret)!r})
import glob
final_answer(' '.join(sorted(glob.glob('*'))))"""
    model.say(tagged(source))
    events = ask(app_of(CodeAgent(list(map(tool_of, (download, echo, size))), theirs)).create("local"))
    assert printed(events) == "path 4\nSaved to rates.csv. Read it. mention\n"
    assert events[-1].text == "path.txt rates.csv"


def test_what_a_tool_yields_is_a_list_unless_it_has_no_end(app_of, model, theirs):
    def pages(last):
        yield from itertools.islice(itertools.count(), last)

    model.say(tagged("print(pages(3))\npages(None)"), tagged("final_answer(0)"))
    events = ask(app_of(CodeAgent([tool_of(pages)], theirs)).create("local"))
    assert printed(events) == "[0, 1, 2]\n" and "for fewer" in of(events, "step_ended")[0].failure.message


def test_a_check_finds_the_file_that_the_code_has_written(app_of, model, theirs):
    def has_a_map(answer, memory, agent):
        return current().folder.find("map.txt").read_text() == "X"

    model.say(tagged("final_answer(1)"), tagged("open('map.txt', 'w').write('X')\nfinal_answer(2)"))
    assert ask(app_of(CodeAgent([], theirs, final_answer_checks=[has_a_map])).create("local"))[-1].value == 2


def test_what_the_executor_had_defined_is_there(app_of, model, theirs):
    agent = CodeAgent([], theirs)
    agent.python_executor.send_tools({})
    agent.python_executor("import statistics as st\nfrom re import sub\ndef mid(n):\n    return st.mean(n)")
    agent.python_executor.send_variables({"shout": lambda text: text.upper()})
    model.say(
        tagged("log = ['kept']\nprint(sqrt(mid([8, 10])))"),
        tagged("final_answer(shout(sub('k', 'w', log[0])) + str(floor(sqrt(5))))"),
    )
    events = ask(app_of(agent).create("local"))
    assert (printed(events), events[-1].text) == ("3.0\n", "WEPT2")
    assert of(events, "reply")[1].code.count("import") == 2


def test_a_tool_calling_agent_s_branch_has_the_files_of_that_moment(app_of, model, theirs, tmp_path):
    @tool
    def append(path: str, text: str) -> str:
        """Adds to a file.

        Args:
            path: The file
            text: What to add
        """
        with Path(path).open("a") as file:
            file.write(text)
        return f"{path} now says {Path(path).read_text()}"

    def make():
        return ToolCallingAgent([append], theirs)

    (notes := tmp_path / "notes.txt").write_text("a")
    done = calling("final_answer", answer="ok")
    model.say(*(calling("append", path="notes.txt", text=text) for text in "bc"), done)
    events = ask(chat := app_of(make).create("local"), files=[notes])
    original = printed(events).split()[0]
    chat.release_worker()
    app = app_of(make)
    branch = app.branch(app.open(chat.id), of(events, "step_started")[1].seq, "local")
    model.say(calling("append", path=original, text="!"), done)
    events = list(branch.follow(branch.resume("append(path='notes.txt', text='X')")))
    assert printed(events).endswith("now says abX\n") and not of(events, "notice")
    assert Path(original).read_text() == "abc" and "another conversation's file" in model.last_text()


@pytest.mark.slow
@pytest.mark.parametrize("kind", [CodeAgent, ToolCallingAgent])
@pytest.mark.parametrize("rate", [8000, None])
def test_samples_arrive_as_one_sound_at_their_rate(app_of, model, theirs, kind, rate):
    import torch

    def hum(text):
        samples = torch.linspace(-1, 1, 800)
        return (rate, samples.numpy()) if rate else samples

    def make():
        return kind([tool_of(hum, "audio")], theirs)

    start, answer = tagged("sound = hum('a')"), tagged("final_answer(sound)")
    if kind is ToolCallingAgent:
        start, answer = calling("hum", given="a"), calling("final_answer", answer="audio.mp3")
    model.say(start, answer, answer)
    first = ask(chat := app_of(make).create("local"))[-1]
    assert chat.files.work.names() == ["sound.wav"]
    chat.release_worker()
    for (part,) in (first.parts, ask(app_of(make).open(chat.id))[-1].parts):
        with wave.open(str(chat.files.media.find(part.stored))) as sound:
            assert (part.kind, sound.getframerate(), sound.getnframes()) == ("audio", rate or 16_000, 800)
