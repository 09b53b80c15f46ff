"""Evaluation in the terminal. Progress goes to stderr and results to stdout."""

import signal
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from huggingface_hub import get_token
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from stepglass.core.errors import Refused
from stepglass.core.options import Access
from stepglass.evaluation.orphans import delete_orphans, owner_for
from stepglass.evaluation.plan import Plan
from stepglass.evaluation.record import EvaluationRecord, explaining_files
from stepglass.evaluation.report import compare, summary
from stepglass.evaluation.report.page import write_report
from stepglass.evaluation.report.submit import send, submission
from stepglass.evaluation.runner import STOPPED, EvaluationRunner, Requester
from stepglass.render.terminal import inert
from stepglass.runtime.app import App

STYLES = {"right": "green", "gained": "green", "wrong": "red", "lost": "red", "fault": "yellow"}
PIPE_WIDTH = 200
LOG_SECONDS = 5  # between lines of progress, where stderr is no terminal


def _say(text: str) -> None:
    Console(stderr=True, soft_wrap=True).print(Text(inert(text), "yellow"))


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    console = Console()
    console.width = console.width if console.is_terminal else PIPE_WIDTH
    header = (Column(Text(name), overflow="fold") for name in columns)
    table = Table(*header, box=box.SIMPLE_HEAD, show_header=any(columns), show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(
            *(Text(inert(cell), STYLES.get(cell, "") if n == 1 else "") for n, cell in enumerate(row))
        )
    with console.capture() as drawn:
        console.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()), end="\n\n")


def run_evaluation(app: App, plan: Plan, out: Path) -> int:
    def admit() -> Access:
        app.workers.check(None)
        return Access()

    with closing(app):
        delete_orphans(app)
        try:
            run = EvaluationRunner(
                app, out, plan, Requester(admit, owner_for(out), hub_token=get_token()), _say
            )
        except Refused as refusal:
            raise Refused(inert(str(refusal))) from None
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: run.stop())
        finished = threading.Event()
        bar = threading.Thread(target=_show_progress, args=(run, finished))
        bar.start()
        try:
            run.go()
        finally:
            finished.set()
            bar.join()
    _show(run.record)
    attempts = [attempt for result in run.record.results() for attempt in result.attempts]
    if run.halted:
        _say(f"{run.halted} What is finished is saved, and will not be asked again.")
        return 130 if run.halted == STOPPED else 1
    if cut := sum(attempt.status in ("fault", "stopped") for attempt in attempts):
        repeat = run.record.manifest.repeat
        command = f"The same command with --repeat {repeat}" if repeat > plan.repeat else "The same command"
        _say(f"Attempts that a fault cut off: {cut}. {command} tries them again.")
    return int(cut == len(attempts))


def _show_progress(run: EvaluationRunner, finished: threading.Event) -> None:
    console = Console(stderr=True)
    words = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), words
    with Progress(*columns, console=console, auto_refresh=False) as progress:
        task, logged, logged_at = progress.add_task("", total=run.wanted), run.done, time.monotonic()
        while True:
            last = finished.wait(0.25)
            text = f"tokens: {run.budget.total}  {'' if last else inert(summary.brief(run.status, 60))}"
            progress.update(task, completed=run.done, description=text, refresh=True)
            if last:
                return
            if not console.is_terminal and run.done != logged and time.monotonic() - logged_at > LOG_SECONDS:
                logged, logged_at = run.done, time.monotonic()
                console.out(f"{run.done}/{run.wanted} {text}", highlight=False)


def _show(record: EvaluationRecord) -> None:
    results, path = record.results(), write_report(record)
    _table(summary.QUESTION_COLUMNS, map(summary.question_row, results))
    groups = [
        [f"{name}: {group.name}", group.score]
        for name, groups in summary.breakdowns(results).items()
        for group in groups
        if len(groups) > 1
    ]
    _table(
        ["", ""],
        [*groups, ["Run", summary.title(record)], *summary.figures(record, results).items()],
    )
    print(f"The report is {path}")


def _load(folder: Path) -> EvaluationRecord:
    with explaining_files():
        return EvaluationRecord.load(folder)


def show_report(folder: Path) -> int:
    _show(_load(folder))
    return 0


def show_comparison(a: Path, b: Path) -> int:
    comparison = compare.compare(_load(a), _load(b))
    _table(compare.COLUMNS, comparison.questions)
    _table(["", f"A: {a}", f"B: {b}"], comparison.figures)
    print(comparison.headline)
    return 0


def ask_and_submit(folder: Path, username: str, space: str, yes: bool, course_url: str) -> int:
    record = _load(folder)
    what = submission(record, username, space)
    _table(["Task", "Answer"], what.answers.items())
    print(inert("\n".join(what.notes)))
    try:
        agreed = yes or input(f"Send these {len(what.answers)} answers? [y/N] ").strip().lower() in (
            "y",
            "yes",
        )
    except EOFError:
        agreed = False
    if not agreed:
        raise Refused("Nothing was sent.")
    try:
        print(inert(send(record, what, course_url)))
    except Refused as refusal:
        raise Refused(inert(f"{str(refusal).rstrip('.')}. The answers are still saved.")) from None
    return 0
