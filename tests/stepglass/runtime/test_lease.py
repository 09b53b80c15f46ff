"""Workers, memory and disk: each has a total, and each guest a share."""

import psutil
import pytest

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.options import Access, Guest, Options
from tests.scripted import Say, code
from tests.stepglass.teams.test_runner import is_helper, team
from tests.talk import ask, cell, eventually, of, printed, until

PID = "import os\nprint(os.getpid())"
SLOW = Say("…", delay=30)


def guest(name, address=""):
    return Access(guest=Guest(name, address or name))


def test_a_visitor_and_an_address_have_a_share_of_the_workers(make_app, model):
    model.respond = lambda _: SLOW
    app = make_app(public=True, workers=4)
    for name in ("ann", "ann", "bob"):
        app.create(name).ask("Go.", access=guest(name, "home"))
    for name, says in (("ann", "Your share of 2 workers"), ("eve", "Your network's share of 3 workers")):
        with pytest.raises(Refused, match=says):
            app.create(name).ask("Go.", access=guest(name, "home"))
    app.create("far").ask("Go.", access=guest("far"))
    with pytest.raises(Refused, match="Every worker is busy"):
        app.create("local").preview("x")


def test_a_guests_own_idle_workers_give_way_before_anothers(make_app):
    app, workers = make_app(public=True, workers=3), []
    for name in ("far", "ann", "ann", "ann"):
        chat = app.create(name)
        workers.append(int(printed(list(chat.follow(chat.run_cell(PID, guest(name)))))))
    eventually(lambda: not psutil.pid_exists(workers[1]))
    assert list(map(psutil.pid_exists, workers)) == [True, False, True, True]


def test_a_start_that_fails_holds_and_counts_nothing(make_app, tmp_path, monkeypatch):
    app = make_app(public=True, workers=1, visitor_runs=1)
    (file := tmp_path / "a.txt").write_text("a")
    broken, other = app.create("ann"), app.create("ann")
    monkeypatch.setattr(broken.files, "attach", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        broken.ask("Go.", [file], guest("ann"))
    assert list(other.follow(other.run_cell("1", guest("ann"))))[-1].reason == "done"
    assert cell(broken, "1")[-1].reason == "done"


def test_a_run_that_waits_for_approval_gives_way_and_goes_on_later(make_app, model):
    app = make_app(workers=1)
    chat, other = app.create("ann", Options(approve=True)), app.create("bob")
    worker = int(printed(cell(chat, f"x = 7\n{PID}")))
    model.say(code("final_answer(x)"), SLOW)
    waiting = until(chat, "waiting", chat.ask("Go."))
    other.ask("Go.")
    eventually(lambda: not psutil.pid_exists(worker))
    chat.decide(ev.Decided(step=waiting.step, choice="run"))
    until(chat, "status", where=lambda event: "free worker" in event.text)
    other.stop()
    assert list(chat.follow())[-1].text == "7"


def waiting_helper(chat, model, access):
    """Gives the caller's process, which is in mid-step, and the event of its helper's second wait."""
    chat.configure(Options(approve=True))
    model.say(code(f"{PID}\nmine = 1\nfinal_answer(aide('Go.') + 1)"), code("x = 6"), code("final_answer(x)"))
    waiting = until(chat, "waiting", chat.ask("Go.", access=access))
    for _ in range(2):
        chat.decide(ev.Decided(step=waiting.step, choice="run"))
        waiting = until(chat, "waiting", waiting.seq)
    return psutil.Process(int(printed(chat.feed.events))), waiting


def test_a_helper_that_waits_for_approval_gives_way_and_goes_on_later(make_app, model, tmp_path):
    chat = team(make_app, tmp_path, workers=2, public=True)
    caller, waiting = waiting_helper(chat, model, guest("ann"))
    model.respond = lambda _: SLOW
    others = [chat._services.create(name) for name in ("bob", "eve")]
    for other, name in zip(others, ("bob", "eve"), strict=True):
        other.ask("Go.", access=guest(name))
    eventually(lambda: caller.status() == psutil.STATUS_STOPPED)
    chat.decide(ev.Decided(step=waiting.step, choice="run"))
    until(chat, "status", where=lambda event: "free worker" in event.text)
    others[0].stop()  # one place is enough for the helper, and then for its caller
    assert list(chat.follow())[-1].text == "7"


def test_stop_ends_a_frozen_step_and_keeps_its_variables(make_app, model, tmp_path):
    chat = team(make_app, tmp_path, workers=2)
    waiting_helper(chat, model, Access())
    model.respond = lambda _: SLOW
    for _ in range(2):
        chat._services.create("local").ask("Go.")
    chat.stop()
    events = list(chat.follow())
    assert events[-1].reason == "stopped"
    assert [one.name for one in of(events, "step_ended")[-1].variables] == ["mine"]


def test_a_guest_has_a_share_of_the_frozen_workers(make_app, model, tmp_path, monkeypatch):
    monkeypatch.setattr("stepglass.runtime.workers.MOST_FROZEN", 10)
    first = team(make_app, tmp_path, workers=2, public=True)
    chats = [first, first._services.create("ann"), first._services.create("ann")]
    for chat in chats:
        waiting_helper(chat, model, guest("ann"))
    assert "Too many runs were waiting" in list(first.follow())[-1].text
    assert chats[1].busy and chats[2].busy


def test_helpers_take_places_and_wait_for_each_other(make_app, model, tmp_path):
    model.say(code("final_answer(parallel(aide, ['1', '2', '3']))"))
    model.respond = lambda _: Say(code("final_answer(1)"), delay=0.05)
    events = ask(team(make_app, tmp_path, workers=2))
    assert events[-1].text == "[1, 1, 1]"
    steps = [e.type for e in events if e.type in ("step_started", "step_ended")][1:-1]
    assert steps == ["step_started", "step_ended"] * 3


def test_a_helper_with_no_place_to_hope_for_fails(make_app, model, tmp_path):
    model.say(code("aide('Go.')"), code("final_answer(1)"))
    events = ask(team(make_app, tmp_path, workers=1))
    assert "no worker for a helper" in of(events, "tool_returned")[0].error
    assert not any(map(is_helper, model.requests))


def test_idle_workers_keep_within_the_total_memory(make_app):
    app = make_app(total_memory_mb=230)
    chats = [app.create("local") for _ in range(3)]
    workers = [int(printed(cell(chat, f"big = b'x' * 80 * 2**20\n{PID}"))) for chat in chats]
    eventually(lambda: not psutil.pid_exists(workers[0]))
    assert psutil.pid_exists(workers[2])
    assert printed(cell(chats[0], "len(big) // 2**20")) == "80\n"


def test_a_guests_run_ends_where_idle_workers_cannot_make_room(make_app):
    app = make_app(public=True, total_memory_mb=50)
    host, ann = app.create("local"), app.create("ann")
    hold = "import time\nbig = b'x' * 60 * 2**20\ntime.sleep(30)"
    host.run_cell(hold)
    assert "memory is used up" in list(ann.follow(ann.run_cell(hold, guest("ann"))))[-1].text
    assert host.busy


def test_a_run_ends_when_its_guest_passes_their_share_of_the_disk(make_app, monkeypatch):
    monkeypatch.setattr("stepglass.runtime.app.DISK_SECONDS", 0.05)
    chat = make_app(public=True, visitor_disk_mb=1).create("ann")
    chat.run_cell("import time\nopen('big', 'wb').write(bytes(2**21))\ntime.sleep(30)", guest("ann"))
    assert "Your files would take over 1 MB" in list(chat.follow())[-1].text


def test_an_address_with_several_busy_workers_gets_less_cpu_for_each(make_app):
    app, workers = make_app(public=True), []
    for name in ("far", "ann", "ann"):
        chat = app.create(name)
        after = chat.run_cell(f"{PID}\nimport time\ntime.sleep(30)", guest(name))
        workers.append(psutil.Process(int(until(chat, "output", after).text)))
    eventually(lambda: workers[1].nice() == workers[2].nice() > workers[0].nice())


def test_an_answers_texts_have_one_limit_together(chat):
    answer = cell(
        chat, "from PIL import Image\nfinal_answer([Image.new('L', (1, 1)), *['word ' * 30_000] * 20])"
    )[-1]
    texts = [part.text for part in answer.parts if hasattr(part, "format")]
    assert len(texts) == 3 and "answer.txt" in texts[-1]
    assert chat.files.whole_text(answer).count("word") == 600_000


def test_the_copies_that_answers_keep_have_a_limit(make_app):
    chat = make_app(disk_mb=1).create("local")

    def answer(byte, value="'a.bin'"):
        return cell(chat, f"open('a.bin', 'wb').write(b'{byte}' * 600_000)\nfinal_answer({value})")

    [first] = answer("a")[-1].parts
    for value in ("'a.bin'", "'Here is [the file](a.bin).'"):
        events = answer("b", value)
        assert "No copy of a.bin is kept" in events[-1].parts[-1].text
        assert "No copy of a.bin is kept" in of(events, "step_ended")[0].observation
    assert answer("a")[-1].parts == (first,)
    assert [path.name for path in chat.files.media.root.iterdir()] == [first.stored]
