"""Accuracy and time per task of the embedded model, through the product, and of stock smolagents.

python -m benchmarks.embedded [--model ID] [--tasks N] [--stock N]
"""

import argparse
import math
import re
import signal
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import yaml

from stepglass.models.embedded.model import DEFAULT

SUITE = yaml.safe_load(Path(__file__).with_name("embedded_tasks.yaml").read_bytes())
MAX_STEPS = 3
STOCK_SECONDS = 240
Ask = Callable[[str, list[Path]], str]
Results = list[tuple[bool, float]]


def is_right(answer: str, expected: str | float) -> bool:
    if isinstance(expected, str):
        # Case counts; the brackets of a list and the midnight of a date do not.
        return re.findall(r"\w+", answer.removesuffix(" 00:00:00")) == re.findall(r"\w+", expected)
    numbers = re.findall(r"-?\d+(?:\.\d+)?", answer)
    return len(numbers) == 1 and math.isclose(float(numbers[0]), expected, abs_tol=0.005)


def measure(ask: Ask, count: int, folder: Path) -> Results:
    for name, text in SUITE["files"].items():
        (folder / name).write_text(text)
    results = []
    for task in SUITE["tasks"][:count]:
        start = time.perf_counter()
        answer = ask(task["text"], [folder / task["file"]] if "file" in task else [])
        right, seconds = is_right(answer, task["answer"]), time.perf_counter() - start
        print(
            f"{'right' if right else 'WRONG'} {seconds:6.1f} s  {task['text']}  {answer[:60]!r}", flush=True
        )
        results.append((right, seconds))
    return results


def stepglass(model: str, count: int, folder: Path) -> Results:
    from stepglass.core.settings import Settings
    from stepglass.runtime.app import App

    start = time.perf_counter()
    app = App(Settings(data=folder / "data", max_steps=MAX_STEPS, model=model))

    def ask(text: str, files: list[Path]) -> str:
        conversation = app.create(owner="local")
        *_, last = conversation.follow(after=conversation.ask(text, files=files))
        return last.text if last.type == "answer" else "(no answer)"

    ask("Hello", [])
    print(f"From a cold start to the first answer: {time.perf_counter() - start:.0f} s")
    return measure(ask, count, folder)


def stock(model: str, count: int, folder: Path) -> Results:
    """smolagents with its defaults, less the time to load."""
    from smolagents import CodeAgent, TransformersModel

    loaded = TransformersModel(model.removeprefix("local/"))

    def ask(text: str, files: list[Path]) -> str:
        agent = CodeAgent(
            [], loaded, max_steps=MAX_STEPS, additional_authorized_imports=["pandas"], verbosity_level=-1
        )
        signal.alarm(STOCK_SECONDS)
        try:
            return str(agent.run(text + "".join(f"\nAttached: {file.name}" for file in files)))
        except KeyboardInterrupt:
            return "(given up: its time is a lower bound)"
        finally:
            signal.alarm(0)

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with chdir(folder):
        return measure(ask, count, folder)


def apart(side: Callable[..., Results], *arguments: Any) -> Results:
    """In a process of its own, so that one model is in memory at a time."""
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        results = pool.submit(side, *arguments, Path(folder)).result()
    median = statistics.median(seconds for _, seconds in results)
    right = sum(right for right, _ in results)
    print(f"{side.__name__}: {right} of {len(results)} right, median {median:.1f} s")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT)
    parser.add_argument(
        "--tasks", type=int, default=len(SUITE["tasks"]), metavar="N", help="the first N only"
    )
    parser.add_argument(
        "--stock", type=int, default=0, metavar="N", help="run stock on the first N: minutes each"
    )
    options = parser.parse_args()
    ours = apart(stepglass, options.model, max(options.tasks, options.stock, 1))
    if options.stock:
        theirs = apart(stock, options.model, options.stock)
        ratio = sum(seconds for _, seconds in theirs) / sum(seconds for _, seconds in ours[: len(theirs)])
        print(f"On the same {len(theirs)} tasks, stock takes at least {ratio:.1f} times as long")


if __name__ == "__main__":
    main()
