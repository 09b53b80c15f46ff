"""What the Evaluate tab shows of a run, as HTML in which questions and answers stay text."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from stepglass.core.errors import Refused
from stepglass.evaluation.record import EvaluationRecord
from stepglass.evaluation.report import compare, summary
from stepglass.evaluation.report.submit import Submission, last_verdict
from stepglass.evaluation.results import QuestionResult
from stepglass.evaluation.runner import EvaluationRunner
from stepglass.web.evaluate.runs import Evaluations

MOST_ROWS = 500
LINKS = {
    "report.html": "Open the report",
    "results.jsonl": "Results",
    "gaia-submission.jsonl": "GAIA's submission file",
}


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]], style: str) -> str:
    """The cells are HTML already."""
    head = "".join(f"<th>{name}</th>" for name in columns)
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f'<div class="{style}" tabindex="0"><table>{head and f"<tr>{head}</tr>"}{body}</table></div>'


def _texts(rows: Iterable[Sequence[str]]) -> list[list[str]]:
    return [list(map(escape, row)) for row in rows]


def _notes(notes: Iterable[str]) -> str:
    return "".join(f'<div class="sg-note warning">{escape(note)}</div>' for note in notes)


def _row(result: QuestionResult) -> list[str]:
    id, verdict, *rest = map(escape, summary.question_row(result))
    links = " ".join(
        f'<a href="?c={escape(one.conversation)}">{"Steps" if one.number == 1 else one.number}</a>'
        for one in result.attempts
    )
    asked = f"{escape(summary.brief(result.question.text, 90))}<small>{id} {links}</small>"
    return [asked, f'<b class="{verdict}">{verdict}</b>', *rest]


def of_run(evaluations: Evaluations, folder: Path, run: EvaluationRunner | None, other: Path | None) -> str:
    record = run.record if run else evaluations.record(folder)
    order = evaluations.order(folder)
    results, notes, state = record.results(), list(order.notes), order.label
    if run:
        state = f"{run.done} of {run.wanted} done · tokens: {run.budget.total} {run.halted or run.status}"
    elif left := sum(len(result.finals) < record.manifest.repeat for result in results):
        notes.append(f"Questions that are not finished: {left}. Resume asks only those.")
    bar = f'<progress max="{run.wanted or 1}" value="{run.done}"></progress>' if run else ""
    links = "".join(
        f'<a class="sg-file" target="_blank" href="stepglass/evaluations/{folder.name}/{name}">{label}</a>'
        for name, label in LINKS.items()
    )
    if other:
        body = _comparison(evaluations.record(other), record, [evaluations.order(other).label, order.label])
    else:
        body = _table([], _texts(summary.figures(record, results).items()), "figures")
        columns = ["Question", *summary.QUESTION_COLUMNS[1:]]
        body += _table(columns, map(_row, results[:MOST_ROWS]), "questions")
    more = _notes([f"The first {MOST_ROWS} questions are shown."]) if len(results) > MOST_ROWS else ""
    heading = f'<div class="state" role="status">{bar}{escape(state)}</div>'
    if verdict := last_verdict(record):
        heading += f'<div class="sg-answer">{escape(verdict)}</div>'
    return f'{heading}{_notes(notes)}<div class="sg-items">{links}</div>{body}{more}'


def _comparison(a: EvaluationRecord, b: EvaluationRecord, labels: Sequence[str]) -> str:
    try:
        comparison = compare.compare(a, b)
    except Refused as refusal:
        return _notes([str(refusal)])
    figures = [["Run", *labels], *comparison.figures[1:]]
    rows = (
        [f"{escape(summary.brief(text, 90))}<small>{escape(id)}</small>", *map(escape, rest)]
        for text, (id, *rest) in zip(comparison.texts[:MOST_ROWS], comparison.questions, strict=False)
    )
    more = [f"The first {MOST_ROWS} questions are shown."] if len(comparison.questions) > MOST_ROWS else []
    return (
        f'<div class="state">{escape(comparison.headline)}</div>'
        + _table(["Figure", "A: the other run", "B: this run"], _texts(figures), "figures")
        + _table(["Question", *compare.COLUMNS[1:]], rows, "questions")
        + _notes(more)
    )


def of_submission(what: Submission) -> str:
    answers = _table(["Task", "Answer"], _texts(what.answers.items()), "sent")
    return answers + _notes(what.notes)
