"""`python -m benchmarks.own_agent`: one smolagents program, under stock's GradioUI and under ours."""

import re

from benchmarks.rig import Served, heading, median_of, respond, serving, tagged, task, timed
from benchmarks.speed import between_requests, compare
from tests.scripted import Scripted

RUNS = 3
LOOP = """import time
began, total = time.perf_counter(), 0
for n in range(300_000):
    total += n * n % 7
final_answer(f"Took {time.perf_counter() - began} s for {total}")"""


def loop(model: Scripted, served: Served) -> float:
    model.say(tagged(LOOP))
    seconds, total = re.findall(r"Took ([\d.]+) s for (\d+)", served.ask("Add them up."))[-1]
    assert int(total) == sum(n * n % 7 for n in range(300_000))
    return float(seconds)


def measure(model: Scripted, kind: str, ui: str) -> tuple[float, float, float]:
    with serving(model, stock=kind, ui=ui) as served:
        served.ask(task())
        return (
            median_of(RUNS, lambda: between_requests(model, served)),
            median_of(RUNS, lambda: loop(model, served)),
            timed(lambda: served.ask(task(tokens=2000))),
        )


def main() -> None:
    heading("", "Stock", "Stepglass", "Ratio", "Goal", "Met")
    rows = (
        ("Between two model requests", 3),
        ("A loop of 300,000 rounds", 50),
        ("A 2,000-token reply", 2),
    )
    with Scripted(respond=respond) as model:
        for kind in ("OpenAIModel", "LiteLLMModel"):
            stock, ours = (measure(model, kind, ui) for ui in ("smolagents", "stepglass"))
            for (name, goal), before, after in zip(rows, stock, ours, strict=True):
                compare(f"{name}, `{kind}`", before, after, goal)


if __name__ == "__main__":
    main()
