import json

import pytest

from stepglass.core.options import Access
from stepglass.evaluation.plan import Plan
from stepglass.evaluation.runner import EvaluationRunner, Requester
from tests.scripted import code, text_of


@pytest.fixture
def said():
    return []


@pytest.fixture
def evaluate(make_app, service, said, tmp_path):
    def run(source, out="run", token=None, app=None, **plan):
        requester = Requester(Access, hub_token=token)
        run = EvaluationRunner(
            app or make_app(), tmp_path / out, Plan(str(source), **plan), requester, said.append
        )
        run.go()
        return run

    return run


@pytest.fixture
def questions(tmp_path):
    """Writes a folder of questions, each given as (text, truth) or (text, truth, file_name)."""

    def write(*rows):
        folder = tmp_path / "questions"
        folder.mkdir(exist_ok=True)
        names = ("Question", "Final answer", "file_name")
        lines = ({"task_id": f"q{n}"} | dict(zip(names, row, strict=False)) for n, row in enumerate(rows, 1))
        (folder / "metadata.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return folder

    return write


def saved(folder):
    rows = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    assert len({row["task_id"] for row in rows}) == len(rows)
    return {row["task_id"]: row for row in rows}


def obey(request):
    """A model that runs the question's first line as its code."""
    return code(text_of(request["messages"][:2][-1]).splitlines()[0])
