"""What a release stored opens whole. The data is made afresh by that release's own code, from git."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa

from stepglass.core import events as ev
from stepglass.core import store
from stepglass.core.errors import Refused
from stepglass.core.migrations import MIGRATIONS
from stepglass.core.settings import Settings
from stepglass.evaluation.record import EvaluationRecord
from stepglass.evaluation.report.page import report
from stepglass.render.markdown import as_markdown
from tests.scripted import Scripted, code
from tests.serving import ROOT, environment
from tests.talk import ask, of, printed, whole

RELEASE = "e76562b"
VALUES = """import functools, numpy as np, pandas as pd, matplotlib.pyplot as plt
from math import tau
document = read_file("sales.csv")
sales, reader, finish, problem = document.tables[0], read_file, final_answer, ToolError("mine")
large = np.arange(100_000)
class Till:
    def total(self): return int(sales.sold.sum())
till = Till()
def counter():
    count = 0
    def more():
        nonlocal count
        count += 1
        return count
    return more
more = counter()
more()
@functools.cache
def square(n): return n * n
with open("note.txt", "w") as file: file.write("kept")
plt.plot(sales.sold); plt.savefig("chart.png"); plt.show(); display(sales)
rate = 2"""
CHECK = """print(document.title, type(document).__name__, till.total(), more(), square(3), large.sum())
print(round(tau), reader("note.txt").text, isinstance(problem, ToolError), file.closed, rate)
finish("again")"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    (folder / "questions").mkdir()
    (folder / "questions/metadata.csv").write_text("Question,Final answer\nSix sevens?,42\n")
    (folder / "sales.csv").write_text("day,sold\nMon,20\nTue,22\n")
    source = tmp_path_factory.mktemp("source")
    archive = subprocess.check_output(["git", "archive", RELEASE, "agent", "tools"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    replies = [
        "Let me see.",
        code(VALUES),
        code("rate = 3\nfinal_answer('It **rose**: ![chart](chart.png)')"),
        code("final_answer(sales)"),
        "Thinking.",
        code("final_answer(6 * 7)"),
    ]
    with Scripted(*replies) as model:
        script = shutil.copy(ROOT / "tests/released.py", source)
        command = [sys.executable, script, "See the attached file.", "As a table."]
        subprocess.run(command, cwd=folder, env=environment(model, folder, PYTHONPATH=source), check=True)
    return folder


@pytest.fixture
def ids(released, tmp_path):
    shutil.copytree(released, tmp_path, dirs_exist_ok=True)
    return json.loads((tmp_path / "ids.json").read_text())


def test_a_conversation_goes_on_with_its_memory_files_and_variables(ids, make_app, model):
    chat = make_app().open(ids["chat"])
    model.say(code(CHECK))
    events = ask(chat)
    assert printed(events) == "sales.csv Document 42 2 9 4999950000\n6 kept True True 3\n"
    assert events[-1].text == "again" and not of(events, "step_ended")[0].notice
    assert "See the attached file." in whole(model.requests[0])


def test_it_still_shows(ids, make_app):
    app = make_app()
    chat = app.open(ids["chat"])
    assert [record.title for record in app.store.records(None, "rose")] == ["See the attached file."]
    name = of(chat.feed.events, "message")[0].files[0].name
    assert [record.id for record in app.store.records(None, name.upper())] == [chat.id]
    text = as_markdown(chat.feed.events, chat.files)
    assert "It **rose**" in text and "| Tue | 22 |" in text and "data:image/png" in text


def test_a_step_of_it_can_be_edited(ids, make_app):
    app = make_app()
    chat = app.open(ids["chat"])
    branch = app.branch(chat, of(chat.feed.events, "step_started")[2].seq, "local")
    assert list(branch.follow(branch.resume("final_answer(rate * till.total())")))[-1].value == 84


def test_variables_saved_under_monty_come_back(ids, make_app):
    chat = make_app(sandbox="monty").open(ids["monty"])
    assert printed(list(chat.follow(chat.run_cell("print(product())")))) == "42\n"


def test_an_evaluation_keeps_its_score_and_its_steps(ids, tmp_path):
    record = EvaluationRecord.load(tmp_path / "run")
    [result], [attempt] = record.results(), record.attempts()
    assert (result.answer, result.correct) == ("42", True)
    assert attempt.after(record.trace(attempt)).failures == attempt.failures == {"No code in the reply": 1}
    assert "Thinking." in report(record)


def schema_of(path):
    with closing(sqlite3.connect(path)) as db:
        return set(db.execute("SELECT sql FROM sqlite_master WHERE tbl_name != 'schema_version'"))


def test_the_first_migration_makes_the_released_schema_and_all_make_todays(released, tmp_path):
    def made_by(build, name):
        engine = sa.create_engine(f"sqlite:///{tmp_path / name}")
        with engine.begin() as db:
            build(db)
        engine.dispose()
        return tmp_path / name

    def columns(path):
        with closing(sqlite3.connect(path)) as db:
            return {
                name: {row[1:4] for row in db.execute(f"PRAGMA table_info({name})")}
                for name in store.schema.tables
            }

    assert schema_of(made_by(MIGRATIONS[0], "first")) == schema_of(released / "data/stepglass.db")
    store.Store(Settings(data=tmp_path)).close()
    assert columns(tmp_path / "stepglass.db") == columns(made_by(store.schema.create_all, "declared"))


def test_an_event_of_a_later_release_is_refused():
    later = json.loads(ev.Message(text="Hi").as_json())
    later["version"] += 1
    with pytest.raises(Refused, match="newer Stepglass"):
        ev.read_event(json.dumps(later))
