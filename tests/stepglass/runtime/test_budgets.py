"""Tokens are reserved before a request is sent, and settled however it ends."""

from itertools import accumulate

import pytest
import sqlalchemy as sa

from stepglass.core.errors import Refused
from stepglass.core.options import Access, Guest
from stepglass.core.store import ledger
from tests.scripted import Say, Scripted, code
from tests.talk import ask, eventually, of, until, whole

ANN, FAR = Access(guest=Guest("ann", "a")), Access(guest=Guest("far", "b"))
FLOOD = """from concurrent.futures import ThreadPoolExecutor
list(ThreadPoolExecutor(30).map(ask_model, ["word " * 8000] * 30))"""


def charged(app):
    with app.store.transaction() as db:
        return db.scalar(sa.select(sa.func.sum(ledger.c.tokens)))


def sent(model):
    return sum(len(whole(request)) for request in model.requests) // 4


def run(app, access, source):
    chat = app.create(access.guest.name)
    return list(chat.follow(chat.run_cell(source, access)))


def test_calls_at_once_stay_within_the_runs_budget(make_app, model):
    model.respond = lambda _: Say("Yes.", delay=0.2)
    app = make_app(public=True, run_tokens=50_000)
    events = run(app, ANN, FLOOD)
    assert events[-1].reason == "limit" and "50,000 tokens" in events[-1].text
    assert 30_000 < sent(model) <= charged(app) <= 50_000


def test_a_call_waits_for_room_that_others_have_only_reserved(make_app, model):
    model.respond = lambda _: Say("Yes.", delay=0.05)
    events = run(make_app(run_tokens=2500), ANN, "print(len(parallel(ask_model, ['Well?'] * 8)))")
    assert events[-1].reason == "done" and len(of(events, "usage")) == 8


def test_calls_that_their_step_abandons_are_charged_and_priced(make_app, model):
    model.respond = lambda _: Say("Late.", delay=30)
    app = make_app(public=True, model="openai/gpt-4o")
    chat = app.create("ann")
    chat.run_cell(FLOOD.replace("30", "5"), ANN)
    eventually(lambda: len(model.requests) == 5)
    chat.stop()
    spent = of(list(chat.follow()), "usage")
    assert len(spent) == 5 and all(one.cost for one in spent)
    assert charged(app) == sum(one.input for one in spent) >= sent(model)


def test_a_reply_that_broke_off_is_charged_and_a_refusal_is_not(make_app, model):
    model.say(Say("Busy.", status=429, headers={"Retry-After": 0}), Say("Half", broken=True), "Whole.")
    app = make_app(public=True, model="openai/gpt-4o")
    spent = of(run(app, ANN, "ask_model('Well?')"), "usage")
    assert len(model.requests) == 3 and len(spent) == 2 and all(one.cost for one in spent)
    assert charged(app) == sum(one.input + one.output for one in spent)


def test_a_reply_cannot_stream_past_the_budget(make_app, model):
    model.say(Say("word " * 40_000, chunk=500, pace=0.002))
    app = make_app(public=True, run_tokens=5000)
    assert run(app, ANN, "ask_model('Go on.')")[-1].reason == "limit"
    assert 2000 < charged(app) < 25_000


def test_a_visitor_and_an_address_each_have_a_share_of_the_day(make_app, model):
    model.respond = lambda _: Say("Yes.", usage={"prompt_tokens": 6000, "completion_tokens": 0})
    app = make_app(public=True, run_tokens=10_000, daily_tokens=100_000)
    call = "ask_model('word ' * 4000)"
    assert run(app, ANN, call)[-1].reason == "done"
    assert "You have used up your share" in run(app, ANN, call)[-1].text
    lasts = [run(app, Access(guest=Guest(f"new cookie {n}", "a")), call)[-1] for n in range(4)]
    assert [last.reason for last in lasts] == ["done", "done", "done", "limit"]
    assert "Your network" in lasts[-1].text
    assert run(app, FAR, call)[-1].reason == "done" and len(model.requests) == 5


def test_an_own_key_frees_a_visitor_from_tokens_and_nothing_else(make_app):
    app = make_app(public=True, visitor_runs=2, daily_tokens=1, allow_hosts="127.0.0.1")
    with Scripted("Yes.", "Yes.") as theirs:
        own = Access("made up", theirs.url, guest=ANN.guest)
        assert [run(app, own, "ask_model('Well?')")[-1].reason for _ in range(2)] == ["done", "done"]
    assert not charged(app)
    with pytest.raises(Refused, match="2 runs an hour"):
        run(app, own, "1")


@pytest.mark.parametrize("error", [SystemExit, KeyboardInterrupt, GeneratorExit])
def test_a_run_ends_whatever_its_model_raises(make_app, model, monkeypatch, error):
    def stream(*_):
        raise error

    chat = make_app(workers=1).create("local")
    with monkeypatch.context() as patch:
        patch.setattr("stepglass.models.hosted.model.HostedModel.stream", stream)
        chat.ask("Go.")
        eventually(lambda: not chat.busy, 10)
    assert error.__name__ in until(chat, "ended").text
    model.say(code("final_answer(1)"))
    assert ask(chat)[-1].text == "1"


def test_a_tool_that_exits_is_an_error_in_its_step(make_app, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "leave.py").write_text('def leave() -> str:\n    "Exits."\n    raise SystemExit(3)\n')
    events = run(make_app(tools=tmp_path / "own"), ANN, "leave()")
    assert of(events, "tool_returned")[0].error == "SystemExit: 3" and events[-1].reason == "done"


def test_a_public_step_has_few_tool_calls_under_way(make_app, model):
    model.respond = lambda _: Say("Yes.", delay=0.05)
    events = run(make_app(public=True, parallel=3), ANN, FLOOD.replace("30", "9"))
    changes = ({"tool_called": 1, "tool_returned": -1}.get(event.type, 0) for event in events)
    assert max(accumulate(changes)) == 3 and len(model.requests) == 9
