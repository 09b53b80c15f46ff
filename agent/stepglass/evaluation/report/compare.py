"""Two runs, question by question."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from operator import attrgetter

from stepglass.core.errors import Refused
from stepglass.evaluation.questions.question import Question
from stepglass.evaluation.record import EvaluationRecord
from stepglass.evaluation.report.summary import Row, brief, figures, title
from stepglass.evaluation.results import QuestionResult
from stepglass.evaluation.scoring.match import vote

CHANGES = ("gained", "lost", "differs", "unfinished", "only in A", "only in B", "same")
COLUMNS = ["Task", "Change", "A", "B", "Truth"]
# Tried in order. An id alone proves nothing, since it may be a row's number. The last finds a rewording.
LIKENESSES = (attrgetter("task_id", "text"), attrgetter("text", "file_name"), attrgetter("task_id", "truth"))


@dataclass(frozen=True)
class Comparison:
    headline: str
    figures: list[Row]  # a name, then A and B
    questions: list[Row]  # under COLUMNS, the changes first
    texts: list[str]  # of those questions


def compare(a: EvaluationRecord, b: EvaluationRecord) -> Comparison:
    first, second = a.results(), b.results()
    pairs = _paired(first, second)
    if not any(all(pair) for pair in pairs):
        raise Refused("These two runs have no question in common.")
    rows, texts = [], []
    for pair in sorted(pairs, key=lambda pair: CHANGES.index(_change(*pair))):
        question = [result.question for result in pair if result][-1]
        rows.append([question.task_id, _change(*pair), *map(_cell, pair), brief(question.truth)])
        texts.append(question.text)
    counts = ", ".join(f"{change}: {count}" for change, count in Counter(row[1] for row in rows).items())
    left, right = figures(a, first), figures(b, second)
    both = [[name, left.get(name, ""), right.get(name, "")] for name in left | right]
    return Comparison(f"From A to B, {counts}.", [["Run", title(a), title(b)], *both], rows, texts)


def _paired(
    first: list[QuestionResult], second: list[QuestionResult]
) -> list[tuple[QuestionResult | None, QuestionResult | None]]:
    partners: dict[str, QuestionResult] = {}
    left = {result.question.task_id: result for result in second}
    for likeness in LIKENESSES:
        alike = defaultdict(list)
        for result in reversed(left.values()):
            alike[likeness(result.question)].append(result.question.task_id)
        for question in (result.question for result in first):
            ids = alike[likeness(question)]
            if question.task_id not in partners and ids and _may_be_one(question, left[ids[-1]].question):
                partners[question.task_id] = left.pop(ids.pop())
    pairs = ((result, partners.get(result.question.task_id)) for result in first)
    return [*pairs, *((None, result) for result in left.values())]


def _may_be_one(a: Question, b: Question) -> bool:
    """Two rows of one number may have one truth by chance, so they must also share most of their words."""
    if a.text == b.text or not a.task_id.isdigit():
        return True
    one, other = (set(re.findall(r"\w+", question.text.casefold())) for question in (a, b))
    return len(one & other) >= 0.75 * min(len(one), len(other))


def _change(a: QuestionResult | None, b: QuestionResult | None) -> str:
    if not a or not b:
        return "only in A" if a else "only in B"
    if not a.finals or not b.finals:
        return "unfinished"
    if None not in (a.correct, b.correct) and a.correct != b.correct:
        return "gained" if b.correct else "lost"
    return "same" if len(vote([a.answer or "", b.answer or ""])) == 1 else "differs"


def _cell(result: QuestionResult | None) -> str:
    return (
        ""
        if not result
        else result.verdict
        if result.answer is None
        else f"{result.verdict}: {brief(result.answer)}"
    )
