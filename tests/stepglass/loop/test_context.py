import random
from types import SimpleNamespace

from stepglass.core.options import Options
from stepglass.core.projections import AgentHistory
from stepglass.loop.context import Memory
from stepglass.loop.prompt import prompt_for
from tests.scripted import code
from tests.talk import ask, of, until

PICTURES = SimpleNamespace(
    attached=lambda files: (), drawn=lambda figures: tuple(one.stored.encode() for one in figures)
)
DRAW = "from PIL import Image\ndisplay(Image.new('L', ({n} + 1, 1)))"
STEPS = [code("print('{n} ' * 150)"), code("{n} / 0"), code(DRAW), code(DRAW), "", code("x = {n}")]


def test_a_memory_that_has_grown_is_the_one_made_at_once(make_app, model):
    dice, chat = random.Random(1), make_app(window=4096).create("local")
    for _ in range(3):
        model.say(*(dice.choice(STEPS).format(n=n) for n in range(14)), code("final_answer(1)"))
        assert ask(chat)[-1].type == "answer"
    assert of(chat.feed.events, "compacted") and of(chat.feed.events, "shown")
    history = AgentHistory(log := [])
    grown = Memory(history.transcript, prompt_for(False), PICTURES)
    for event in chat.feed.events:
        log.append(event)
        if dice.random() < 0.5:
            events = history.events
            assert grown.turns(events) == Memory(history.transcript, prompt_for(False), PICTURES).turns(
                events
            )


def test_code_that_was_stopped_before_its_approval_is_said_not_to_have_run(make_app, model):
    chat = make_app().create("local", Options(approve=True))
    model.say(code("print('delete all')"), "Nothing was deleted.")
    after = chat.ask("Go.")
    until(chat, "waiting")
    chat.stop()
    list(chat.follow(after))
    ask(chat, "What happened?")
    assert "never ran" in model.last_text()
