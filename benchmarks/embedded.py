"""Accuracy, time and memory of the embedded model, through the product, and of stock smolagents.

python -m benchmarks.embedded [--suite report|tune|small] [--model ID] [--tasks N] [--stock N]
"""

import argparse
import math
import re
import resource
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

MAX_STEPS = 4
STOCK_SECONDS = 240
Task = dict[str, Any]
Ask = Callable[[Task], str]
Results = list[tuple[bool, float]]


def tasks_of(suite: str, folder: Path) -> list[Task]:
    if suite != "small":
        from benchmarks import tables  # not in the process whose memory is measured

        return list(tables.tasks(suite, folder))
    small = yaml.safe_load(Path(__file__).with_name("embedded_tasks.yaml").read_bytes())
    for name, text in small["files"].items():
        (folder / name).write_text(text)
    return small["tasks"]


def is_right(answer: str, expected: str | float) -> bool:
    if isinstance(expected, str):
        # Case counts; the brackets of a list and the midnight of a date do not.
        return re.findall(r"\w+", answer.removesuffix(" 00:00:00")) == re.findall(r"\w+", expected)
    numbers = re.findall(r"-?\d+(?:\.\d+)?", answer)
    return len(numbers) == 1 and math.isclose(float(numbers[0]), expected, abs_tol=0.005001)


def measure(ask: Ask, tasks: list[Task]) -> Results:
    results = []
    for task in tasks:
        start = time.perf_counter()
        answer = ask(task)
        right, seconds = is_right(answer, task["answer"]), time.perf_counter() - start
        print(
            f"{'right' if right else 'WRONG'} {seconds:6.1f} s  {task['text']}  {answer[:60]!r}", flush=True
        )
        results.append((right, seconds))
    return results


def stepglass(model: str, tasks: list[Task], folder: Path) -> Results:
    start = time.perf_counter()
    from stepglass import App, load_settings

    app = App(load_settings(data=folder / "data", max_steps=MAX_STEPS, model=model))
    conversation = None

    def ask(task: Task) -> str:
        nonlocal conversation
        if not (conversation and task.get("follows")):
            conversation = app.create(owner="local")
        files = [folder / task["file"]] if "file" in task else []
        *_, last = conversation.follow(after=conversation.ask(task["text"], files=files))
        return last.text if last.type == "answer" else "(no answer)"

    ask({"text": "What is 6 times 7?"})
    print(f"From a cold start to the first answer: {time.perf_counter() - start:.0f} s", flush=True)
    results = measure(ask, tasks)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB")
    app.close()
    return results


def stock(model: str, tasks: list[Task], folder: Path) -> Results:
    """smolagents with its defaults, less the time to load."""
    from smolagents import CodeAgent, TransformersModel

    from stepglass.models.embedded.default import default_model

    loaded = TransformersModel((model or default_model().id).removeprefix("local/"))

    def ask(task: Task) -> str:
        agent = CodeAgent(
            [], loaded, max_steps=MAX_STEPS, additional_authorized_imports=["pandas"], verbosity_level=-1
        )
        signal.alarm(STOCK_SECONDS)
        try:
            return str(agent.run(task["text"] + (f"\nAttached: {task['file']}" if "file" in task else "")))
        except KeyboardInterrupt:
            return "(given up: its time is a lower bound)"
        finally:
            signal.alarm(0)

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with chdir(folder):
        return measure(ask, tasks)


def apart(side: Callable[..., Results], *arguments: Any) -> Results:
    """In a process of its own, so that one model is in memory at a time."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        results = pool.submit(side, *arguments).result()
    median = statistics.median(seconds for _, seconds in results)
    right = sum(right for right, _ in results)
    print(f"{side.__name__}: {right} of {len(results)} right, median {median:.1f} s")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=("report", "tune", "small"), default="report")
    parser.add_argument("--model", default="")
    parser.add_argument("--tasks", type=int, metavar="N", help="the first N only")
    parser.add_argument(
        "--stock", type=int, default=0, metavar="N", help="run stock on the first N: minutes each"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tasks = tasks_of(options.suite, Path(folder))[: options.tasks]
        ours = apart(stepglass, options.model, tasks, Path(folder))
        theirs = apart(stock, options.model, tasks[: options.stock], Path(folder)) if options.stock else []
    if theirs:
        ratio = sum(seconds for _, seconds in theirs) / sum(seconds for _, seconds in ours[: len(theirs)])
        print(f"On the same {len(theirs)} tasks, stock takes at least {ratio:.1f} times as long")


if __name__ == "__main__":
    main()
