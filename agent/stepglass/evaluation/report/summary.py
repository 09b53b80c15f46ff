"""A run's figures as plain text, which the terminal, the report and the page each lay out."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stepglass.evaluation.attempt import Effort, summed
from stepglass.evaluation.record import EvaluationRecord
from stepglass.evaluation.results import QuestionResult
from stepglass_tools.base.text import one_line

Row = list[str]
QUESTION_COLUMNS = ["Task", "Result", "Answer", "Truth", "Steps", "Time", "Notes"]


@dataclass(frozen=True)
class Group:
    """The counts for one set of questions, such as a level."""

    name: str
    size: int
    answered: int
    known: int
    right: int

    @property
    def score(self) -> str:
        return share(self.right, self.known) if self.known else f"{self.answered} of {self.size} answered"


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "none"


def brief(text: str | None, most: int = 80) -> str:
    return one_line(text or "", most)


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


def price(effort: Effort) -> str:
    return "no price known" if effort.cost is None else f"${effort.cost:.4f}"


def title(record: EvaluationRecord) -> str:
    return f"{record.manifest.source} · {record.manifest.model} · {record.manifest.team}"


def breakdowns(results: Sequence[QuestionResult]) -> dict[str, list[Group]]:
    return {
        "Level": _grouped(results, lambda result: result.question.level or "none"),
        "File type": _grouped(results, lambda result: result.question.file_type),
    }


def _grouped(results: Sequence[QuestionResult], key: Callable[[QuestionResult], str]) -> list[Group]:
    groups: dict[str, list[QuestionResult]] = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return [_group(name, groups[name]) for name in sorted(groups)]


def _group(name: str, results: Sequence[QuestionResult]) -> Group:
    marks = [result.correct for result in results if result.correct is not None]
    return Group(name, len(results), sum(r.answer is not None for r in results), len(marks), sum(marks))


def score(results: Sequence[QuestionResult]) -> str:
    return _group("", results).score


def figures(record: EvaluationRecord, results: Sequence[QuestionResult]) -> dict[str, str]:
    whole, effort = _group("", results), summed(record.attempts())
    found = {"Score": "not scored: the truth is unknown"}
    if whole.known:
        strict = sum(bool(result.correct_strict) for result in results)
        left = sum(not result.finals for result in results)
        found = {
            "Score": f"{whole.score}, with {left} unfinished" if left else whole.score,
            "By the course's stricter rule": share(strict, whole.known),
        }
    others = Counter(result.status for result in results if result.answer is None)
    found["Answered"] = "; ".join(
        [f"{whole.answered} of {whole.size}", *(f"{status}: {count}" for status, count in others.items())]
    )
    if record.manifest.repeat > 1:
        found |= _steadiness(results, whole.known)
    if flagged := [result for result in results if result.flags]:
        found["Flagged: may have seen the answers"] = _named(flagged)
    times = [attempt.seconds for result in results for attempt in result.finals]
    causes = ", ".join(f"{cause} {count}" for cause, count in effort.failures.items())
    return found | {
        "Cost": price(effort),
        "Tokens": f"{effort.input_tokens:,} in, {effort.output_tokens:,} out",
        "Time": f"{duration(effort.seconds)} of work, median {duration(statistics.median(times or [0]))}",
        "Steps": f"{effort.steps:,}",
        "Failed steps": f"{share(sum(effort.failures.values()), effort.steps)}: {causes}"
        if causes
        else "none",
    }


def _steadiness(results: Sequence[QuestionResult], known: int) -> dict[str, str]:
    found = {"Questions that flip": _named([result for result in results if result.flipped]) or "none"}
    rounds: Counter[int] = Counter()
    for result in results:
        for attempt in result.finals:
            rounds[attempt.number] += bool(result.judge(attempt.answer))
    if known and (scores := [rounds[number] for number in sorted(rounds)]):
        spread = f"mean {statistics.mean(scores):.1f}, from {min(scores)} to {max(scores)} of {known}"
        found["Spread without the vote"] = f"{spread} (rounds: {', '.join(map(str, scores))})"
    return found


def _named(results: Sequence[QuestionResult]) -> str:
    ids = ", ".join(result.question.task_id for result in results)
    return f"{len(results)}: {brief(ids, 400)}" if results else ""


def question_row(result: QuestionResult) -> Row:
    notes = [f"Flagged: {flag}" for flag in result.flags]
    if result.error:
        notes.append(result.error)
    if result.correct and not result.correct_strict:
        notes.append("Wrong by the course's rule")
    if result.flipped:
        votes = [f"{brief(group[0], 30)} ×{len(group)}" for group in result.groups]
        silent = len(result.finals) - sum(map(len, result.groups))
        if silent:
            votes.append(f"no answer ×{silent}")
        notes.append(f"Flips: {' | '.join(votes)}")
    question, effort = result.question, result.effort
    return [
        question.task_id,
        result.verdict,
        brief(result.answer),
        brief(question.truth),
        str(effort.steps or ""),
        duration(effort.seconds) if effort.steps else "",
        brief("; ".join(notes), 300),
    ]
