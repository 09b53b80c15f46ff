"""The arguments of `eval`, `report`, `compare` and `submit`. Their work is imported when it is asked for."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from stepglass.cli.shared import app_from, settings_from
from stepglass.evaluation import plan


def _between(kind: Callable[[str], float], most: float = 1e12) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"must be above 0 and at most {most:,.0f}")
        return value

    return number


def add_commands(commands: Any, shared: argparse.ArgumentParser) -> None:
    def evaluate(given: argparse.Namespace) -> int:
        # A user's agent has its own working directory.
        given.out, given.files = given.out.absolute(), given.files and given.files.absolute()
        if given.source not in plan.NAMED_SOURCES:
            given.source = str(Path(given.source).expanduser().absolute())
        app = app_from(given)
        from stepglass.cli.evaluation import run_evaluation

        wanted = plan.Plan(**{field.name: getattr(given, field.name) for field in fields(plan.Plan)})
        return run_evaluation(app, wanted, given.out)

    def report(given: argparse.Namespace) -> int:
        from stepglass.cli.evaluation import show_report

        return show_report(given.dir)

    def compare(given: argparse.Namespace) -> int:
        from stepglass.cli.evaluation import show_comparison

        return show_comparison(given.a, given.b)

    def submit(given: argparse.Namespace) -> int:
        from stepglass.cli.evaluation import ask_and_submit

        return ask_and_submit(
            given.dir, given.username, given.space, given.yes, settings_from(given).course_url
        )

    parser = commands.add_parser(
        "eval", parents=[shared], help="run and score questions; run it again to resume"
    )
    parser.set_defaults(command=evaluate)
    add = parser.add_argument
    add("source", metavar="SOURCE", help="practice, course, gaia, or a folder with a metadata file")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for this run")
    add("--split", choices=plan.SPLITS, default=plan.SPLITS[0], help="of gaia (default: %(default)s)")
    add("--level", default="", metavar="N", help="only the questions of this level")
    add("--first", type=_between(int), metavar="N", help="only the first N questions")
    add("--files", type=Path, metavar="FOLDER", help="where to find attachments that the server lacks")
    add("--skip-missing", action="store_true", help="leave questions whose attachment is missing for later")
    add(
        "--repeat",
        type=_between(int, plan.MOST_REPEATS),
        default=1,
        metavar="N",
        help="answer N times and vote",
    )
    at_once = f"questions at once (default: {plan.USUAL_PARALLEL}, and 1 for a local model)"
    add("--parallel", type=_between(int), metavar="N", help=at_once)
    each = "for each question (default: %(default)s)"
    add("--time-limit", type=_between(float, 1e6), default=plan.USUAL_SECONDS, metavar="SECONDS", help=each)
    whole = f"for the whole run (default: {plan.USUAL_DOLLARS})"
    add("--max-cost", type=_between(float), metavar="DOLLARS", help=whole)
    add("--max-tokens", type=_between(int), metavar="N", help="for the whole run, where no price is known")

    parser = commands.add_parser("report", help="show a run's results and write its report, calling no model")
    parser.set_defaults(command=report)
    parser.add_argument("dir", type=Path, metavar="DIR")

    parser = commands.add_parser("compare", help="compare two runs question by question")
    parser.set_defaults(command=compare)
    parser.add_argument("a", type=Path, metavar="DIR_A")
    parser.add_argument("b", type=Path, metavar="DIR_B")

    parser = commands.add_parser("submit", help="send a run's answers to the Agents Course")
    parser.set_defaults(command=submit)
    parser.add_argument("dir", type=Path, metavar="DIR")
    parser.add_argument("--username", required=True, metavar="NAME", help="your name on Hugging Face")
    parser.add_argument(
        "--space", required=True, metavar="OWNER/NAME", help="the Space with your agent's code"
    )
    parser.add_argument("--yes", action="store_true", help="send without asking")
