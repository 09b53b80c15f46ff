"""All that happens before a model is called: the folder is checked, and the questions are made ready."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from stepglass.core.errors import Refused
from stepglass.core.options import Access, Options
from stepglass.evaluation.attempt import Attempt
from stepglass.evaluation.plan import Plan
from stepglass.evaluation.questions.question import Question
from stepglass.evaluation.questions.sources import QuestionSource
from stepglass.evaluation.record import EvaluationRecord, Manifest
from stepglass.runtime.app import App

MOST_NAMED = 20


def models_of(app: App, options: Options, access: Access) -> dict[str, str]:
    agents = app.registry.team(options.team).agents
    return {
        name: app.model_policy.for_agent(name, one, options.model, access).id for name, one in agents.items()
    }


def open_record(app: App, out: Path, plan: Plan, options: Options, access: Access) -> EvaluationRecord:
    """The run in that folder, which must be by the same model and team; or else a new one."""
    models, team = models_of(app, options, access), app.registry.team(options.team)
    agents = {name: member.model_dump(exclude={"model"}) for name, member in team.agents.items()}
    makeup = json.dumps(
        [team.root, agents, team.spaces, sorted(team.mcp_servers)], sort_keys=True, default=str
    )
    several = ", ".join(f"{name}: {id}" for name, id in sorted(models.items()))
    wanted = Manifest(
        source=plan.kind,
        model=models[team.root] if len(set(models.values())) == 1 else several,
        team=Path(options.team or app.settings.team).stem,
        team_digest=hashlib.sha256(makeup.encode()).hexdigest()[:16],
    )
    if not (out / "run.json").exists():
        if taken := [name for name in ("results.jsonl", "attempts.jsonl") if (out / name).exists()]:
            raise Refused(
                f"{out} has a {taken[0]} but no run.json to say whose it is. Choose another folder."
            )
        return EvaluationRecord(out, wanted)
    record = EvaluationRecord.load(out)
    # A first try that only met faults, for a mistyped model perhaps, has nothing to mix.
    if all(attempt.status == "fault" and not attempt.tokens for attempt in record.attempts()):
        return EvaluationRecord(out, wanted)
    saved = record.manifest
    for what, was, now, same in (
        ("source", saved.source, wanted.source, saved.source == wanted.source),
        ("team", saved.team, wanted.team, saved.team_digest == wanted.team_digest),
        ("model", saved.model, wanted.model, saved.model == wanted.model),
    ):
        if not same:
            other = f"{was} before its file was changed" if was == now else f"{was}, not {now}"
            raise Refused(
                f"This run has results of another {what} ({other}), and they are not mixed. "
                "Start a new run, in another --out folder."
            )
    return record


def prepare(
    record: EvaluationRecord, source: QuestionSource, plan: Plan, say: Callable[[str], object]
) -> list[Question]:
    """Saves the run's questions, and returns those that can be asked now."""
    saved = {question.task_id: question for question in record.manifest.questions}
    texts = {question.text for question in saved.values()}
    ids = {question.task_id for question in source.questions}
    if saved and ids.isdisjoint(saved) and texts.isdisjoint(question.text for question in source.questions):
        raise Refused("This run has results for other questions. Start a new run, in another --out folder.")
    chosen = source.chosen(record.folder / "attachments")
    if troubled := [question for question in chosen if question.problem]:
        lines = "".join(f"\n  {one.task_id}: {one.problem}." for one in troubled[:MOST_NAMED])
        trouble = f"{len(troubled)} of {len(chosen)} questions cannot be asked:{lines}"
        if plan.kind != "folder" and not plan.skip_missing:
            raise Refused(
                f"{trouble}\nNo model was called. Give a token, or the files themselves (--files FOLDER), "
                "or leave these questions for later (--skip-missing)."
            )
        say(f"{trouble}\nThey are left out, and cost nothing. Mend that, and resume to have them asked.")
    changed = []
    for question in chosen:
        if (was := saved.get(question.task_id)) and was.digest:
            if not question.digest and question.text == was.text:  # its file has gone, but its answers stay
                question = question.model_copy(update={"digest": was.digest})
            if question.digest != was.digest:
                changed.append(question)
        saved[question.task_id] = question
    questions = tuple(saved[question.task_id] for question in source.questions if question.task_id in saved)
    repeat = max(plan.repeat, record.manifest.repeat)
    record.save(record.manifest.model_copy(update={"questions": questions, "repeat": repeat}))
    _follow_new_ids(record)
    if again := sum(not record.result(question).attempts for question in changed):
        say(f"Questions that are new or have changed since they were saved are asked: {again}.")
    return [question for question in chosen if not question.problem]


def _follow_new_ids(record: EvaluationRecord) -> None:
    """A question keeps its answers under another id, as when a row is put above it in a file without ids."""
    digests = {question.task_id: question.digest for question in record.manifest.questions}
    strays: dict[str, dict[str, list[Attempt]]] = defaultdict(lambda: defaultdict(list))
    for attempt in record.attempts():
        if attempt.digest != digests.get(attempt.task_id):
            strays[attempt.digest][attempt.task_id].append(attempt)
    for question in record.manifest.questions:
        if strays[question.digest] and not record.result(question).attempts:
            for attempt in strays[question.digest].popitem()[1]:
                record.add(attempt.model_copy(update={"task_id": question.task_id}))
