import threading

import pytest

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.options import Access
from stepglass.evaluation.plan import Plan
from stepglass.evaluation.report import summary
from stepglass.evaluation.report.compare import compare
from stepglass.evaluation.report.submit import submission
from stepglass.evaluation.runner import HOPELESS, EvaluationRunner, Requester
from stepglass.evaluation.scoring.form import RULES
from stepglass.runtime.local import LocalConversation
from tests.scripted import Say, code
from tests.stepglass.evaluation.conftest import obey, saved
from tests.stepglass.evaluation.course import solve
from tests.talk import eventually, whole


def numbers(count):
    return [(f"final_answer({n})", str(n)) for n in range(count)]


def test_questions_run_at_once_in_fresh_unlisted_conversations_without_the_truth(
    evaluate, questions, model, make_app, tmp_path
):
    together = threading.Barrier(3)

    def respond(request):
        together.wait(60)
        return obey(request)

    model.respond, app = respond, make_app()
    look = "import os; final_answer(os.listdir('.'))"
    folder = questions(
        ("final_answer(1200)", "1200.0"), (look, "quetzal", "a.txt"), ("final_answer('x')", "")
    )
    (folder / "a.txt").write_text("words")
    evaluate(folder, app=app)
    rows = saved(tmp_path / "run").values()
    assert [(row["correct"], row["correct_strict"]) for row in rows] == [
        (True, False),
        (False, False),
        (None, None),
    ]
    assert "metadata" not in list(rows)[1]["answer"]
    assert all(RULES in whole(one) and len(one["messages"]) == 2 for one in model.requests)
    assert not any("quetzal" in whole(one) for one in model.requests)
    assert [app.store.record(row["conversations"][0]).title for row in rows] == ["", "", ""]


def test_only_faults_are_asked_again(evaluate, questions, model, make_app, tmp_path):
    folder = questions(("final_answer(1) # refused", "1"), ("1 / 0", "2"), ("final_answer(3)", "3"))
    model.respond = lambda one: Say("No.", status=400) if "# refused" in whole(one) else obey(one)
    run = evaluate(folder, app=make_app(max_steps=2))
    assert [row["status"] for row in saved(tmp_path / "run").values()] == ["fault", "limit", "answered"]
    assert "ZeroDivisionError 1" in summary.figures(run.record, run.record.results())["Failed steps"]

    model.respond, before = obey, len(model.requests)
    evaluate(folder)
    evaluate(folder)
    assert [row["correct"] for row in saved(tmp_path / "run").values()] == [True, False, True]
    assert len(model.requests) == before + 1


def test_running_out_of_time_is_final_until_the_limit_is_raised(evaluate, questions, model, tmp_path):
    model.respond = lambda _: Say(code("final_answer(1)"), delay=30)
    folder = questions(("Slow?", "1"))
    evaluate(folder, time_limit=0.3)
    model.respond = lambda _: code("final_answer(1)")
    assert len(evaluate(folder, time_limit=0.3).record.attempts()) == 1
    assert saved(tmp_path / "run")["q1"]["status"] == "timeout"
    assert evaluate(folder).record.results()[0].correct


def test_a_lost_machine_is_retried_at_once(evaluate, questions, model, monkeypatch):
    endings, work = [ev.Ended(reason="interrupted", text="The node died.")], LocalConversation._work
    monkeypatch.setattr(
        LocalConversation,
        "_work",
        lambda self, job, *rest: work(self, (lambda *_: endings.pop()) if endings else job, *rest),
    )
    model.respond = obey
    record = evaluate(questions(*numbers(1))).record
    assert [attempt.status for attempt in record.attempts()] == ["fault", "answered"]


def test_a_fault_that_meets_every_question_ends_the_run_early(evaluate, questions, model, make_app):
    model.respond = lambda _: Say("Bad key.", status=401)
    folder = questions(*numbers(40))
    run = evaluate(folder, parallel=1)
    assert "API key" in run.halted and len(model.requests) == HOPELESS

    model.respond = obey
    assert evaluate(folder, app=make_app(model="openai/mended"), first=1).record.results()[0].correct


def test_the_cost_limit_counts_over_resumes_and_keeps_a_paid_answer(
    evaluate, questions, model, make_app, tmp_path
):
    model.respond, app, folder = obey, make_app(model="openai/gpt-4o"), questions(*numbers(3))
    for _ in range(2):
        assert "cost limit" in evaluate(folder, app=app, parallel=1, max_cost=1e-6).halted
        assert [row["correct"] for row in saved(tmp_path / "run").values()] == [True]
    assert not evaluate(folder, app=app, max_cost=1).halted
    assert len(model.requests) == 3 and all(row["cost"] > 0 for row in saved(tmp_path / "run").values())


def test_limits_where_no_price_is_known(evaluate, questions, model):
    model.respond = obey
    assert "not known" in evaluate(questions(*numbers(2)), "a", parallel=1, max_cost=5).halted
    run = evaluate(questions(("print('forever')", "1")), "b", max_tokens=1)
    assert "tokens" in run.halted and run.record.results()[0].status == "stopped"
    assert (
        evaluate(questions(("while True: ask_model('0')", "1")), "c", max_tokens=1)
        .record.attempts()[0]
        .status
        == "stopped"
    )


def test_another_model_team_or_source_is_not_mixed_in(evaluate, questions, model, make_app, tmp_path):
    model.respond, folder, team = obey, questions(*numbers(1)), tmp_path / "mine.yaml"
    team.write_text("root: a\nagents: {a: {instruction: Be brief., tools: [read_file]}}")
    evaluate(folder, app=make_app(team=str(team)))
    before = (tmp_path / "run/results.jsonl").read_text()
    with pytest.raises(Refused, match=r"another model \(openai/scripted, not openai/other"):
        evaluate(folder, app=make_app(team=str(team), model="openai/other"))
    with pytest.raises(Refused, match="another source"):
        evaluate("practice", app=make_app(team=str(team)))
    team.write_text(team.read_text().replace("brief", "wordy"))
    with pytest.raises(Refused, match=r"another team \(mine before its file was changed"):
        evaluate(folder, app=make_app(team=str(team)))
    assert (tmp_path / "run/results.jsonl").read_text() == before and len(model.requests) == 1


def test_a_mended_truth_is_rescored_and_a_changed_question_asked_again(evaluate, questions, model, tmp_path):
    model.respond = obey
    evaluate(questions(("final_answer(1)", "9"), ("final_answer(2)", "5"), ("final_answer(3)", "3")))
    with (tmp_path / "run/attempts.jsonl").open("a") as file:
        file.write('{"task_id": "q1", "dig')
    folder = questions(("final_answer(1)", "1"), ("final_answer(5)", "5"), ("final_answer(3)", "3"))
    evaluate(folder, first=2)
    evaluate(folder)
    assert [row["correct"] for row in saved(tmp_path / "run").values()] == [True] * 3
    assert len(model.requests) == 4


def test_repeats_vote_and_show_their_spread(evaluate, questions, model, tmp_path):
    model.say(*(code(f"final_answer({value})") for value in ("8", "'x'", "7", "'7.0'", "'X'", "'x.'")))
    folder = questions(("Number?", "7"), ("Letter?", "x"))
    once = evaluate(folder, parallel=1).record
    thrice = evaluate(folder, parallel=1, repeat=3).record
    rows = saved(tmp_path / "run").values()
    assert [(row["answer"], row["votes"], row["flipped"]) for row in rows] == [
        ("7", 2, True),
        ("x", 3, False),
    ]
    figures = summary.figures(thrice, thrice.results())
    assert (
        figures["Questions that flip"] == "1: q1" and "from 1 to 2 of 2" in figures["Spread without the vote"]
    )
    assert [row[:4] for row in compare(once, thrice).questions] == [
        ["q1", "gained", "wrong: 8", "right: 7"],
        ["q2", "same", "right: x", "right: x"],
    ]


def test_a_question_keeps_its_answers_and_its_partner_under_a_new_id(evaluate, questions, model, tmp_path):
    model.respond = obey
    rows = [*numbers(2), ("final_answer(2)", "3"), *numbers(1)]
    before = evaluate(questions(*rows), out="before").record
    evaluate(questions(*rows))
    for _ in range(2):
        after = evaluate(questions(("final_answer(9)", "8"), *rows)).record
        assert len(model.requests) == 9 and len(after.attempts()) == 5
        assert [row["answer"] for row in saved(tmp_path / "run").values()] == ["9", "0", "1", "2", "0"]
    assert compare(before, after).headline == "From A to B, only in B: 1, same: 4."


@pytest.mark.parametrize(
    ("twice", "winner"), [("None", "7"), ("float('nan')", "7"), ("object()", "7"), ("'None'", "None")]
)
def test_a_missing_value_does_not_outvote_an_answer(evaluate, questions, model, twice, winner):
    model.say(*(code(f"final_answer({value})") for value in (twice, twice, 7)))
    (result,) = evaluate(questions(("How many?", "7")), repeat=3, parallel=1).record.results()
    assert result.answer == winner and result.flipped


def test_a_submission_says_when_a_vote_is_unfinished(evaluate, model):
    model.respond = solve
    evaluate("course", first=2)
    record = evaluate("course", first=1, repeat=2).record
    assert (
        "1 of these answers come from a vote of fewer than 2" in submission(record, "ada", "ada/x").notes[0]
    )


def test_a_file_path_column_names_the_attachment(evaluate, model, tmp_path):
    model.respond = obey
    (folder := tmp_path / "own" / "files").mkdir(parents=True)
    (folder / "a.txt").write_text("otter")
    row = "final_answer(open('a.txt').read()),otter,files/a.txt"
    (folder.parent / "metadata.csv").write_text(f"Question,Answer,File path\n{row}\n")
    assert evaluate(folder.parent).record.results()[0].correct


def test_a_visit_to_a_copy_of_the_answers_is_flagged(evaluate, questions, model, service, make_app, tmp_path):
    model.respond = obey
    service.files["gaia-benchmark/answers.txt"] = b"The answer is 4."
    visit = f"visit_webpage('{service.url}/files/gaia-benchmark/answers.txt'); final_answer(4)"
    evaluate(questions((visit, "4"), *numbers(1)), app=make_app(allow_hosts="127.0.0.1"))
    assert [len(row["flags"]) for row in saved(tmp_path / "run").values()] == [1, 0]


def test_a_run_holds_its_folder_and_can_be_stopped(evaluate, questions, model, make_app, tmp_path):
    model.respond, folder = lambda _: Say("…", delay=30), questions(*numbers(3))
    run = EvaluationRunner(
        make_app(), tmp_path / "run", Plan(str(folder), parallel=2), Requester(Access), print
    )
    (going := threading.Thread(target=run.go)).start()
    eventually(lambda: len(model.requests) == 2)
    with pytest.raises(Refused, match="Another command"):
        evaluate(folder)
    run.stop()
    going.join()
    assert saved(tmp_path / "run") == {}
    model.respond = obey
    assert all(result.correct for result in evaluate(folder).record.results())


@pytest.mark.parametrize("id", ["local/some/model", "ollama_chat/qwen3"])
def test_a_local_model_gets_one_question_at_a_time(questions, make_app, tmp_path, id):
    plan = Plan(str(questions(*numbers(3))))
    assert (
        EvaluationRunner(make_app(model=id), tmp_path / "run", plan, Requester(Access), print).parallel == 1
    )
