"""`make bench`: Stepglass beside stock smolagents, on one scripted model server, in one run."""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import pairwise

from benchmarks import page
from benchmarks.rig import (
    DIRECT,
    THROUGH_LITELLM,
    Served,
    heading,
    median_of,
    met,
    respond,
    row,
    serving,
    task,
    timed,
)
from tests.scripted import Scripted

RUNS = 5


def compare(name: str, stock: float, ours: float, reach: float | None) -> None:
    goal = (f"{reach:g}×", met(stock / ours >= reach)) if reach else ("", "")
    row(name, f"{stock:.3g} s", f"{ours:.3g} s", f"{stock / ours:.1f}×", *goal)


def first_answer(model: Scripted, stock: str = "") -> float:
    with serving(model, stock=stock) as served:
        assert "42" in served.ask(task())
        return time.perf_counter() - served.began


def between_requests(model: Scripted, served: Served) -> float:
    model.requests.clear()
    served.ask(task(steps=10))
    return statistics.median(later["at"] - earlier["at"] for earlier, later in pairwise(model.requests))


def visitors(served: Served, count: int) -> tuple[float, int, float, float]:
    """Seconds for all, how many were right, the most megabytes, and the page's slowest answer meanwhile."""
    memory, slowest, began = 0.0, 0.0, time.perf_counter()

    def visit(number: int) -> tuple[bool, float]:
        answer, said = f"visitor-{number}.", ""
        with suppress(AssertionError):  # stock's visitors share one agent, and can wipe each other's memory
            said = served.ask(task(3, 1, answer=answer))
        return answer in said, time.perf_counter()

    with ThreadPoolExecutor(count) as pool:
        jobs = [pool.submit(visit, number) for number in range(count)]
        while wait(jobs, timeout=1).not_done and count > 40:
            slowest = max(slowest, timed(lambda: served.http.get("/").raise_for_status()))
            memory = max(memory, served.megabytes())
    results = [job.result() for job in jobs]
    return max(end for _, end in results) - began, sum(right for right, _ in results), memory, slowest


def steps_and_replies(model: Scripted, id: str, label: str, reaches: tuple[int, int]) -> None:
    found = []
    for stock in ("LiteLLMModel", ""):
        with serving(model, id, stock) as served:
            served.ask(task())
            gap = median_of(RUNS, lambda: between_requests(model, served))
            reply = median_of(3 if stock else RUNS, lambda: timed(lambda: served.ask(task(tokens=2000))))
            found.append((gap, reply))
    for index, name in enumerate(("Between two model requests", "A 2,000-token reply")):
        compare(name + label, found[0][index], found[1][index], reaches[index])


def crowds(model: Scripted) -> None:
    with serving(model, stock="LiteLLMModel") as served:
        served.ask(task())
        stock, stock_right, _, _ = visitors(served, 40)
    with serving(model, stock="LiteLLMModel", GRADIO_DEFAULT_CONCURRENCY_LIMIT="none") as served:
        served.ask(task())
        lifted, lifted_right, _, _ = visitors(served, 40)
    with serving(model) as served:
        served.ask(task())
        seconds, right, _, _ = sorted(visitors(served, 40) for _ in range(3))[1]
        cells = (
            f"{stock:.0f} s, {stock_right} right",
            f"{seconds:.1f} s, {right} right",
            f"{stock / seconds:.0f}×",
        )
        name = "40 visitors, three steps of 1 s; stock serves one at a time, by Gradio's default"
        row(name, *cells, "5.5 s", met(right == 40 and seconds <= 5.5))
        row("The same, with that limit lifted", f"{lifted:.1f} s, {lifted_right} right", "", "", "", "")
        seconds, right, memory, slowest = visitors(served, 200)
        found = f"{seconds:.1f} s, {right} right, {memory:,.0f} MB, page within {slowest:.1f} s"
        row(
            "200 such visitors",
            "",
            found,
            "",
            "7 s, 3 GB, 0.5 s",
            met(right == 200 and seconds <= 7 and memory < 3000 and slowest <= 0.5),
        )


def main() -> None:
    heading("", "Stock", "Stepglass", "Ratio", "Goal", "Met")
    with Scripted(respond=respond) as model:
        starts = [
            [first_answer(model, stock) for stock in ("LiteLLMModel", "OpenAIModel", "")] for _ in range(RUNS)
        ]
        through_litellm, through_openai, ours = map(statistics.median, zip(*starts, strict=True))
        compare("Process start to first answer", through_litellm, ours, 1.5)
        compare("The same, with stock on its `OpenAIModel`", through_openai, ours, None)
        steps_and_replies(model, DIRECT, "", (10, 30))
        steps_and_replies(model, THROUGH_LITELLM, ", through LiteLLM", (2, 8))
        crowds(model)
    page.measure()
    command = [sys.executable, "-m", "agent", "--help"]
    seconds = median_of(RUNS, lambda: timed(lambda: subprocess.run(command, capture_output=True, check=True)))
    row("`stepglass --help`", "", f"{seconds:.2f} s", "", "0.3 s", met(seconds < 0.3))


if __name__ == "__main__":
    main()
