import os
import shutil

from stepglass.cli.evaluation import run_evaluation
from stepglass.core.options import Options
from stepglass.evaluation.plan import Plan
from stepglass.evaluation.record import EvaluationRecord
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.visitor import Visitor
from stepglass.web.evaluate.runs import OWN, Evaluations
from tests.stepglass.evaluation.conftest import obey
from tests.talk import cell, eventually, printed


def test_an_attachment_is_kept_once_and_is_back_when_opened(evaluate, questions, model, make_app):
    model.respond, app = obey, make_app()
    folder = questions(("final_answer(1)", "1", "a.bin"))
    (folder / "a.bin").write_bytes(bytes(2**20))
    [attempt] = evaluate(folder, app=app).record.attempts()
    kept = (app.settings.data / "conversations").rglob("*")
    assert len({path.stat().st_ino for path in kept if path.stat().st_size == 2**20}) == 1
    assert printed(cell(app.open(attempt.conversation), "len(open('a.bin').read())")) == f"{2**20}\n"


def test_conversations_go_with_a_run_that_expires(questions, model, make_app):
    model.respond, app = obey, make_app(public=True)
    evaluations, host = Evaluations(AccessPolicy(app)), Visitor("a", "browser:host", is_host=True)
    files = [questions(("final_answer(1)", "1")) / "metadata.jsonl"]
    first = evaluations.folder(host, evaluations.start(host, Plan(OWN), Options(), files))
    eventually(lambda: not evaluations.running and not evaluations._busy)
    [attempt] = evaluations.record(first).attempts()
    os.utime(first / "order.json", (0, 0))
    evaluations.start(host, Plan(OWN), Options(), files)
    assert not first.exists() and not app.store.record(attempt.conversation)
    eventually(lambda: not evaluations.running)


def test_conversations_go_with_a_commands_folder(questions, model, make_app, tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    model.respond, app = obey, make_app()
    monkeypatch.setattr(app, "close", lambda: None)
    plan = Plan(str(questions(("final_answer(1)", "1"), ("final_answer(2)", "2"))))

    def run(name):
        run_evaluation(app, plan, tmp_path / name)
        return [attempt.conversation for attempt in EvaluationRecord.load(tmp_path / name).attempts()]

    (dropped, continued), other = run("100% a"), run("b")
    cell(app.open(continued), "1")
    shutil.rmtree(tmp_path / "100% a")
    again = run("100% a")
    assert not app.store.record(dropped) and not (app.settings.data / "conversations" / dropped).exists()
    shutil.rmtree(tmp_path / "b")
    Evaluations(AccessPolicy(app))  # as a server starts
    eventually(lambda: not any(map(app.store.record, other)))
    assert all(map(app.store.record, [continued, *again]))
    monkeypatch.undo()
