"""The whole course flow, through the real command in processes of its own."""

import json
import subprocess
import sys
import threading
from collections import Counter

import pytest

from stepglass.cli.main import main
from tests.scripted import code
from tests.serving import environment
from tests.stepglass.evaluation.conftest import obey, saved
from tests.stepglass.evaluation.course import TOKEN, solve, task_of
from tests.talk import eventually

SUBMIT = ["--username", "ada", "--space", "ada/agent"]


def test_the_course_from_questions_to_submission(model, service, tmp_path):
    out, killed, asked = tmp_path / "run", threading.Event(), Counter()

    def respond(request):
        asked[task := task_of(request)] += 1
        if task == "city":
            killed.wait(100)
        return code("final_answer(4)") if (task, asked[task]) == ("sum", 1) else solve(request)

    def start(*arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "agent", *map(str, arguments)],
            env=environment(model, tmp_path, HF_TOKEN=TOKEN),
            cwd=tmp_path,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    model.respond, command = respond, ("eval", "course", "--out", out, "--repeat", "3")
    with start(*command) as first:
        try:
            eventually(
                lambda: asked["city"] == 3 and (out / "results.jsonl").read_text().count("\n") == 4, 90
            )
        finally:
            first.kill()
            killed.set()
    assert saved(out)["gated"]["answer"] == "heron"

    with start(*command) as second:
        table = second.communicate()[0]
    assert second.returncode == 0 and "not scored" in table and "Flips: 3 ×2 | 4 ×1" in table
    assert asked == {"sum": 3, "list": 3, "served": 3, "gated": 3, "city": 6}
    assert not service.submissions
    assert TOKEN not in "".join(path.read_text() for path in out.rglob("*") if path.is_file())
    lines = (out / "gaia-submission.jsonl").read_text().splitlines()
    assert json.loads(lines[1]) == {"task_id": "list", "model_answer": "red, blue"}

    with start("submit", out, *SUBMIT) as submit:
        shown = submit.communicate("y\n")[0]
    assert shown.index("red, blue") < shown.index("leaderboard is public") < shown.index("100.0%")
    assert service.submissions == [
        {
            "username": "ada",
            "agent_code": "https://huggingface.co/spaces/ada/agent/tree/main",
            "answers": [{"task_id": id, "submitted_answer": row["answer"]} for id, row in saved(out).items()],
        }
    ]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    def run(*arguments, typed=""):
        monkeypatch.setattr("builtins.input", lambda _: typed)
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        return ended.value.code, capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run


def test_nothing_is_sent_without_a_yes_and_a_failure_is_not_retried(evaluate, command, model, service):
    model.respond = solve
    evaluate("course", skip_missing=True)
    status, shown = command("submit", "run", *SUBMIT)
    assert status == "Nothing was sent." and "1 of 5 questions have no answer" in shown
    assert "OWNER/NAME" in command("submit", "run", *SUBMIT[:3], "agent", typed="y")[0]
    assert "holds no run" in command("submit", "elsewhere", *SUBMIT, typed="y")[0]
    assert not service.submissions

    service.first = [(503, {"detail": "Restarting"})]
    assert "503 (Restarting)" in command("submit", "run", *SUBMIT, "--yes")[0]
    assert [len(sent["answers"]) for sent in service.submissions] == [4]


def test_report_and_compare_keep_answers_inert(evaluate, command, questions, model):
    model.respond = obey
    evaluate(questions((r"final_answer('\x1b[2J[bold]x')", "y")), "a")
    evaluate(questions(("final_answer('y')", "y")), "b")
    for arguments, word in ((("report", "a"), "0 of 1"), (("compare", "a", "b"), "gained: 1")):
        status, shown = command(*arguments)
        assert status == 0 and word in shown and r"\x1b[2J[bold]x" in shown
    assert "its own questions" in command("submit", "a", *SUBMIT, "--yes")[0]
