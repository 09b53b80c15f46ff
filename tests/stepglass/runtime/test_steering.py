import threading

import pytest
from smolagents import CodeAgent

from stepglass.core.errors import Refused
from stepglass.core.transcript import Transcript
from stepglass.loop.compaction import compact
from stepglass.loop.prompt import prompt_for
from stepglass.runtime.branching import with_steering
from tests.scripted import Say, code
from tests.stepglass.loop.custom.conftest import app_of, theirs  # noqa: F401
from tests.talk import ask, eventually, of, until, whole

HOLD = "import os, time\nprint('held')\nwhile not os.path.exists('go'): time.sleep(0.01)\nprint('free')"


@pytest.fixture(params=["bundled", "own"])
def chat(request, make_app, app_of, theirs):  # noqa: F811
    own = request.param == "own"
    return (app_of(CodeAgent([], theirs, code_block_tags="markdown")) if own else make_app()).create("local")


def release(chat):
    (chat.files.work.root / "go").touch()


def test_the_model_gets_it_after_the_open_step_and_keeps_it(chat, model, tmp_path):
    (memo := tmp_path / "memo.txt").write_text("heron")
    model.say(code(HOLD), code("final_answer(open('memo.txt').read())"), code("final_answer(2)"))
    until(chat, "output", chat.ask("Count sheep."))
    after = chat.steer("Goats instead.", [memo])
    release(chat)
    assert list(chat.follow(after))[-1].text == "heron"
    ask(chat, "Thanks.")
    for told in map(whole, model.requests[1:]):
        assert told.count("Goats instead.") == 1 and told.rindex("free") < told.index("Goats instead.")
        assert "Attached: memo.txt" in told


def test_one_that_comes_during_the_last_step_begins_the_next_run(chat, model):
    model.say(code(f"{HOLD}\nfinal_answer('sheep')"), code("final_answer('goats')"))
    until(chat, "output", chat.ask("Count sheep."))
    chat.steer("Goats too.")
    chat.steer("Quickly.")
    release(chat)
    eventually(lambda: len(of(chat.feed.events, "answer")) == 2)
    said = [one.text for one in Transcript(chat.feed.events).entries if hasattr(one, "text")]
    assert said == ["Count sheep.", "sheep", "Goats too.\n\nQuickly.", "goats"]
    assert whole(model.requests[-1]).count("Goats too.") == 1


def test_the_model_is_told_of_a_stop_and_nothing_starts_by_itself(chat, model):
    asked = threading.Event()
    model.respond = lambda request: asked.set() or Say("…", delay=20)
    chat.ask("Delete everything.")
    asked.wait(30)
    chat.steer("And the backups.")
    chat.stop()
    assert list(chat.follow())[-1].reason == "stopped" and not chat.busy
    model.say(code("final_answer(4)"))
    ask(chat, "What is 2 + 2?")
    told = whole(model.requests[-1])
    places = [told.index(words) for words in ("Delete every", "the backups", "pressed Stop", "2 + 2")]
    assert places == sorted(places)


def test_one_that_is_withdrawn_reaches_neither_the_model_nor_a_retry(chat, model):
    model.say(code(HOLD), code("final_answer(1)"))
    until(chat, "output", chat.ask("Count sheep."))
    goats, quickly = (chat.steer(text) for text in ("Goats instead.", "Quickly."))
    chat.withdraw(goats + 1)
    release(chat)
    list(chat.follow())
    told, [message] = whole(model.requests[-1]), of(chat.feed.events, "message")
    assert "Quickly." in told and "Goats" not in told
    assert with_steering(chat.feed.events, message).text == "Count sheep.\n\nQuickly."
    assert "Goats" not in str(Transcript(chat.feed.events).entries)
    summary = compact(chat.feed.events, prompt_for(False), 10_000, lambda _: 20_000).summary
    assert "Quickly." in summary and "Goats" not in summary
    with pytest.raises(Refused, match="no longer waits"):
        chat.withdraw(quickly + 1)


def test_continue_cancels_nothing(chat, model):
    model.say(code(HOLD), code("final_answer(1)"), code("final_answer(2)"))
    until(chat, "output", chat.ask("Go."))
    chat.stop()
    list(chat.follow())
    list(chat.follow(chat.resume()))
    ask(chat, "Next.")
    assert "pressed Stop" not in whole(model.requests[-1])


def test_only_so_many_wait(make_app, model):
    model.say(Say("…", delay=20))
    chat = make_app().create("local")
    until(chat, "step_started", chat.steer("With no run on, this starts one."))
    for number in range(10):
        chat.steer(str(number))
    with pytest.raises(Refused, match="10 messages are waiting"):
        chat.steer("One more.")
