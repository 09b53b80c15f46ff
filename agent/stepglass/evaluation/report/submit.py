"""Sending a run's saved answers to the Agents Course, and GAIA's own submission file."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from stepglass.core.errors import Refused
from stepglass.evaluation.questions.remote import Course
from stepglass.evaluation.record import EvaluationRecord, json_lines
from stepglass.evaluation.report.summary import brief
from stepglass_tools.remote.hub import space_id


@dataclass(frozen=True)
class Submission:
    username: str
    agent_code: str
    answers: dict[str, str]
    notes: tuple[str, ...]  # to be shown before asking


def submission(record: EvaluationRecord, username: str, space: str) -> Submission:
    if record.manifest.source != "course":
        raise Refused(
            f"The course takes only a run on its own questions, and this is on: {record.manifest.source}."
        )
    if not re.fullmatch(r"\w[\w.-]{0,95}", username := username.strip().removeprefix("@")):
        raise Refused("The username must be your name on Hugging Face, as in the address of your profile.")
    if not (id := space_id(space)):
        raise Refused("The Space must be given as OWNER/NAME.")
    results = record.results()
    answers = {one.question.task_id: one.answer for one in results if one.answer is not None}
    if not answers:
        raise Refused("This run has no answers to send.")
    code, notes = f"https://huggingface.co/spaces/{id}/tree/main", []
    if missing := len(results) - len(answers):
        notes.append(f"{missing} of {len(results)} questions have no answer, and are not sent.")
    repeat = record.manifest.repeat
    if early := sum(one.answer is not None and len(one.finals) < repeat for one in results):
        notes.append(f"{early} of these answers come from a vote of fewer than {repeat} attempts.")
    notes += [f"{one.question.task_id} is flagged: it {one.flags[0]}." for one in results if one.flags]
    notes.append(f"The leaderboard is public. It will show the name {username}, the score and {code}.")
    return Submission(username, code, answers, tuple(notes))


def send(record: EvaluationRecord, what: Submission, course_url: str) -> str:
    """Returns the course's verdict in words."""
    payload: dict[str, Any] = {"username": what.username, "agent_code": what.agent_code}
    payload["answers"] = [{"task_id": id, "submitted_answer": text} for id, text in what.answers.items()]
    reply = Course(course_url).submit(payload)
    # The verdict matters more than its copy.
    with suppress(OSError), (record.folder / "submissions.jsonl").open("a", encoding="utf-8") as file:
        file.write(json_lines([{"sent": payload, "reply": reply}]))
    return _verdict(reply)


def last_verdict(record: EvaluationRecord) -> str:
    with suppress(OSError, ValueError, LookupError):
        lines = (record.folder / "submissions.jsonl").read_text("utf-8").splitlines()
        return _verdict(json.loads(lines[-1])["reply"])
    return ""


def _verdict(reply: dict[str, Any]) -> str:
    if "score" not in reply:
        return f"The course answered: {brief(json.dumps(reply), 500)}"
    counts = f"{reply.get('correct_count', '?')} right of {reply.get('total_attempted', '?')} attempted"
    return brief(f"The course's score: {reply['score']}% ({counts}). {reply.get('message') or ''}", 1000)


def gaia_file(record: EvaluationRecord) -> str:
    return json_lines(
        {"task_id": r.question.task_id, "model_answer": r.answer or ""} for r in record.results()
    )
