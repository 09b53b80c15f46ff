import json

import pytest

from stepglass.core.errors import Refused
from tests.stepglass.evaluation.conftest import obey, saved
from tests.stepglass.evaluation.course import DATASET, TOKEN, gaia_rows, solve


def test_a_missing_attachment_is_named_before_any_model_is_called(evaluate, model, tmp_path):
    with pytest.raises(Refused, match=r"gated: memo.txt cannot be had.*404.*HF_TOKEN"):
        evaluate("course")
    with pytest.raises(Refused, match=r"403.*accepted the terms"):
        evaluate("course", token="hf_other")
    assert not model.requests

    model.respond = solve
    evaluate("course", skip_missing=True)
    assert (saved(tmp_path / "run")["gated"]["status"], len(model.requests)) == ("skipped", 4)

    (tmp_path / "memo.txt").write_text("egret")
    evaluate("course", files=tmp_path)
    assert (saved(tmp_path / "run")["gated"]["answer"], len(model.requests)) == ("egret", 5)


def test_only_the_missing_file_comes_from_the_hub_and_only_the_hub_gets_the_token(evaluate, model, service):
    model.respond = solve
    service.first = [(429, {}, {"retry-after": 0})]
    results = evaluate("course", token=TOKEN).record.results()
    assert [result.answer for result in results] == ["3", "red, blue", "otter", "heron", "Lyon"]
    assert {result.correct for result in results} == {None}
    assert [path for path, key in service.seen if key] == [f"{DATASET}validation/memo.txt"]


def test_gaia_by_level_and_split(evaluate, model, service):
    model.respond = solve
    results = evaluate("gaia", token=TOKEN, level="2").record.results()
    assert [(one.question.task_id, one.correct) for one in results] == [("served", True), ("gated", True)]

    del service.dataset["test/metadata.parquet"]
    service.dataset["test/metadata.jsonl"] = "\n".join(map(json.dumps, gaia_rows(hidden=True))).encode()
    (result,) = evaluate("gaia", "test", TOKEN, split="test", first=1).record.results()
    assert (result.answer, result.correct, result.correct_strict) == ("3", None, None)
    with pytest.raises(Refused, match="levels are: 1, 2"):
        evaluate("gaia", "none", TOKEN, level="3")


def test_a_server_that_is_asleep_is_named(evaluate, service):
    service.first = [(200, b"<html>Starting</html>", {"content-type": "text/html"})]
    with pytest.raises(Refused, match="asleep"):
        evaluate("course")


@pytest.mark.parametrize("name", ["../../out.txt", "..\\out.txt", "..", "metadata.parquet"])
def test_the_server_cannot_name_a_path_or_the_answers(evaluate, service, name):
    service.questions = [{"task_id": "served", "question": "What?", "file_name": name}]
    with pytest.raises(Refused, match=r"not a plain file name|may hold the answers"):
        evaluate("course", token=TOKEN)
    assert [path for path, _ in service.seen] == ["/questions"]


def test_a_folders_attachments_stay_inside_it(evaluate, questions, model, said, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("private")
    names = ["../outside.txt", str(outside), "link.txt", "metadata.jsonl", "gone.txt", "sub\\in.txt"]
    folder = questions(*[("final_answer(open('in.txt').read())", "inside", name) for name in names])
    (folder / "link.txt").symlink_to(outside)
    (folder / "sub").mkdir()
    (folder / "sub/in.txt").write_text("inside")
    model.respond = obey
    evaluate(folder)
    assert [row["status"] for row in saved(tmp_path / "run").values()] == ["skipped"] * 5 + ["answered"]
    assert len(model.requests) == 1 and said[0].count("leads outside") == 3 and "gone.txt" in said[0]
