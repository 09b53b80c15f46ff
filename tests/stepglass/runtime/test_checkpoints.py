"""Any moment of a conversation opens exactly, or else says what is missing."""

import errno
import signal
import subprocess
import sys

import psutil
import pytest

from stepglass.core.blobs import Blobs
from stepglass.core.errors import Refused
from stepglass.core.file_versions import earlier_versions
from stepglass.render.markdown import as_markdown
from tests.scripted import code
from tests.serving import SOURCES, environment
from tests.talk import ask, cell, eventually, of, printed, until

SCALE = "import pandas as pd\ndf = pd.read_csv('sales.csv')\n"
SCALE += "df['price'] *= {}; df.to_csv('sales.csv', index=False)"
TOTAL = "final_answer(pd.read_csv('sales.csv').price.sum())"


def edit(app, chat, step, source):
    branch = app.branch(chat, of(chat.feed.events, "step_started")[step].seq, "local")
    return branch, list(branch.follow(branch.resume(source)))


def notice(events):
    return of(events, "step_ended")[0].notice


@pytest.fixture
def sales(tmp_path):
    (tmp_path / "sales.csv").write_text("price\n9.5\n10.25\n")
    return tmp_path / "sales.csv"


def test_a_branch_has_the_files_of_its_moment_and_keeps_its_numbers(make_app, model, sales):
    app = make_app()
    chat = app.create("local")
    first = "import os\nos.makedirs('empty/too'); open('notes.txt', 'w').write('a'); top = os.getcwd()"
    model.say(code(first), code(SCALE.format(2)), code(f"os.remove('notes.txt'); open('late', 'w')\n{TOTAL}"))
    assert ask(chat, files=[sales])[-1].value == 39.5
    model.say(code(f"print(open(top + '/notes.txt').read(), os.listdir('empty'))\n{TOTAL}"))
    branch, events = edit(app, chat, 1, SCALE.format(3))
    assert events[-1].value == 59.25 and printed(events) == "a ['too']\n"
    assert branch.files.work.names() == ["notes.txt", "sales.csv"] and not of(branch.feed.events, "notice")
    assert [step.number for step in of(events, "step_started")] == [2, 3]
    assert [reply.by_user for reply in of(events, "reply")] == [True, False]
    assert "Step 2 · assistant · edited by you" in as_markdown(branch.feed.events, branch.files)
    assert edit(app, chat, 0, f"import pandas as pd\n{TOTAL}")[1][-1].value == 19.75


def test_a_branchs_paths_lead_into_its_own_folder(make_app):
    app = make_app()
    chat = app.create("local")
    cell(chat, "import numpy as np, pathlib\nbase = pathlib.Path.cwd(); names = np.array([base / 'a'], str)")
    cell(chat, "pass")
    assert (
        printed(edit(app, chat, 1, "open(names[0], 'w'); [one.name for one in base.glob('a*')]")[1])
        == "['a']\n"
    )


def test_a_file_that_went_missing_between_two_processes_is_named(chat):
    cell(chat, "open('o.txt', 'w')")
    chat.release_worker()
    (chat.files.work.root / "o.txt").unlink()
    assert notice(cell(chat, "pass")) == "No longer in the working folder: o.txt."


def test_under_monty_too(make_app, model):
    app = make_app(sandbox="monty")
    chat = app.create("local")
    for number in (1, 2, 3):
        cell(chat, f"n = {number}\nwith open('n.txt', 'w') as file: file.write('{number}')")
    assert printed(edit(app, chat, 2, "print(n, open('n.txt').read())")[1]) == "2 2\n"


def test_editing_a_cell_runs_that_cell_and_calls_no_model(make_app, model):
    app = make_app()
    chat = app.create("local")
    cell(chat, "n = 1")
    cell(chat, "n += 1")
    _, events = edit(app, chat, 1, "n + 10")
    assert printed(events) == "11\n" and of(events, "step_started")[0].kind == "cell" and not model.requests


def test_a_content_is_stored_once_for_attachments_checkpoints_answers_and_branches(make_app, model, tmp_path):
    (tmp_path / "a.bin").write_bytes(b"a" * 10**6)
    app = make_app()
    chat = app.create("local")
    model.say(code("import shutil\nshutil.copy('a.bin', 'b.bin')"), code("final_answer(['a.bin'] * 50)"))
    ask(chat, files=[tmp_path / "a.bin"])
    edit(app, chat, 1, "final_answer('b.bin')")
    stored = (path.stat() for path in app.settings.data.rglob("*") if path.parent.name != "work")
    assert len({status.st_ino for status in stored if status.st_size == 10**6}) == 1


def test_an_answer_and_a_checkpoint_that_store_a_content_at_once_keep_one_copy(chat):
    files, kept = chat.files, []

    def chunks():
        yield b"heron"
        kept.append(files.keep("a.bin", b"heron"))

    assert files.blobs.path(files.blobs.write(chunks())).samefile(files.kept(kept[0].stored))


def test_a_file_that_changes_twice_within_a_tick_is_seen(make_app, model):
    app = make_app()
    chat = app.create("local")
    writes = [f"import os\nwith open('n', 'w') as f: f.write('{n}')\nos.utime('n', (0, 0))" for n in range(6)]
    model.say(*map(code, writes), code("final_answer(0)"))
    ask(chat)
    assert [edit(app, chat, n + 1, "final_answer(open('n').read())")[1][-1].text for n in range(6)] == list(
        "012345"
    )


def test_an_overwritten_upload_and_a_deleted_file_can_be_had_back(chat, model, sales):
    model.say(code(SCALE.format(2)), code("import os\nos.remove('sales.csv')\nfinal_answer(0)"))
    ask(chat, files=[sales])
    versions = earlier_versions(chat.feed.events, chat.files)["sales.csv"]
    assert [(one.label, one.path.read_text().split()[1]) for one in versions] == [
        ("As attached to message 1", "9.5"),
        ("Before step 2 of message 1", "19.0"),
    ]


def cut(path):
    path.write_bytes(path.read_bytes()[:-20])


def swap(path):
    path.write_bytes(min(path.parent.glob("*.state"), key=lambda one: int(one.stem)).read_bytes())


@pytest.mark.parametrize("harm", [cut, swap, lambda path: path.unlink()])
def test_a_checkpoint_that_is_not_the_logs_is_said_also_after_a_crash_and_a_further_restart(
    chat, make_app, harm
):
    cell(chat, "n = 100")
    last = of(cell(chat, "n, more = 250, 1"), "step_started")[0].seq
    chat.release_worker()
    harm(chat.files.states / f"{last}.state")
    assert "those after the user's cell 1" in chat.preview("n")[0].text
    for source in ("import os\nos._exit(1)", "print(n)"):
        chat.release_worker()
        events = cell(chat := make_app().open(chat.id), source)
        assert "cell 2 is missing or damaged. The variables are those after the user's cell 1" in notice(
            events
        )
    assert printed(events) == "100\n" and notice(events) in of(events, "step_ended")[0].observation
    chat.release_worker()
    assert "more (not in the checkpoint)" in notice(cell(make_app().open(chat.id), "pass"))


def test_a_full_disk_is_said_after_a_restart(chat, make_app, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    cell(chat, "n = 100")
    with monkeypatch.context() as patch:
        patch.setattr(Blobs, "write", full)
        cell(chat, "n, large = 250, bytes(10**6)")
        chat.release_worker()
    assert "could not be saved (No space left on device)" in notice(cell(make_app().open(chat.id), "n"))


def test_the_model_is_told_of_a_new_process_and_only_then(chat):
    told = [of(cell(chat, "pass"), "step_ended")[0] for _ in range(2)]
    chat.release_worker()
    told += [of(cell(chat, "pass"), "step_ended")[0] for _ in range(2)]
    assert ["new Python process" in one.observation for one in told] == [False, False, True, False]
    assert not any(one.notice for one in told)


def test_an_idle_worker_is_kept_until_its_memory_is_needed(make_app, monkeypatch):
    monkeypatch.setattr("stepglass.runtime.app.UNUSED_SECONDS", 0)
    monkeypatch.setattr("stepglass.runtime.app.ROUND_SECONDS", 0.05)
    app = make_app()
    chat = app.create("local")
    worker = cell(chat, "import os\nfinal_answer(os.getpid())")[-1].value
    unused = app.create("local")
    eventually(lambda: unused.id not in app._awake)
    assert psutil.pid_exists(worker)
    monkeypatch.setattr("stepglass.runtime.workers.free_memory", lambda: 0)
    eventually(lambda: not psutil.pid_exists(worker))


def test_two_processes_see_each_others_changes(make_app):
    one, other = make_app(), make_app()
    chat = one.create("local")
    cell(chat, "n = 1")
    chat.release_worker()
    twin = other.open(chat.id)
    for count, turn in enumerate([twin, chat, twin, chat], 2):
        events = cell(turn, "n += 1\nn")
        assert turn.preview("n")[0].text == str(count)  # which also waits for the checkpoint
        assert (printed(events), notice(events)) == (f"{count}\n", "")
    assert other.open(chat.id).feed.events == chat.feed.events
    chat.run_cell("print('on')\nwhile True: pass")
    until(chat, "output", len(twin.feed.events))
    with pytest.raises(Refused, match="another process"):
        other.open(chat.id)


def test_a_run_says_that_the_server_stopped(make_app):
    app = make_app(sandbox="monty")
    chat = app.create("local")
    until(chat, "output", chat.run_cell("print('on')\nwhile True: pass"))
    app.close()
    [ended] = of(events := make_app().open(chat.id).feed.events, "ended")
    assert (ended.reason, ended.text) == ("interrupted", "The server was stopped during this run.")
    assert "user stopped" not in of(events, "step_ended")[0].observation


KILLED_IN_EDIT = """
import os, sys
from stepglass import App, load_settings
from stepglass.core.store import Store
app = App(load_settings())
Store.create = lambda *_: os.kill(os.getpid(), 9)
app.branch(app.open(sys.argv[1]), int(sys.argv[2]), "local")
"""


def test_a_kill_during_an_edit_leaves_nothing_over(chat, make_app, model, tmp_path):
    cell(chat, "open('a', 'w').write('a')")
    step = of(cell(chat, "pass"), "step_started")[0].seq
    (foreign := chat.files.root.with_name("of-another-database")).mkdir()
    command = [sys.executable, "-c", KILLED_IN_EDIT, chat.id, str(step)]
    assert (
        subprocess.run(command, env=environment(model, tmp_path, PYTHONPATH=SOURCES)).returncode
        == -signal.SIGKILL
    )
    assert len(list(foreign.parent.iterdir())) == 3
    make_app()
    assert set(foreign.parent.iterdir()) == {chat.files.root, foreign}
