"""`python -m benchmarks.own_agent`: one smolagents program, under stock's GradioUI and under ours."""

import re
import statistics

from benchmarks.rig import Served, heading, respond, serving, tagged, task, timed
from benchmarks.speed import between_requests, compare
from tests.scripted import Scripted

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


def long_reply(model: Scripted, served: Served) -> float:
    return timed(lambda: served.ask(task(tokens=2000)))


ROWS = (
    ("Between two model requests", between_requests, 15, 3),
    ("A loop of 300,000 rounds", loop, 3, 50),
    ("A 2,000-token reply", long_reply, 1, 2),
)


def main() -> None:
    heading("", "Stock", "Stepglass", "Ratio", "Goal", "Met")
    for kind in ("OpenAIModel", "InferenceClientModel", "LiteLLMModel"):
        with (
            Scripted(respond=respond) as model,
            serving(model, stock=kind) as stock,
            serving(model, stock=kind, ui="stepglass") as ours,
        ):
            for served in (stock, ours):
                served.ask(task())
            for name, measure, runs, goal in ROWS:
                # In turns, so that other load on the machine falls on both.
                pairs = [(measure(model, stock), measure(model, ours)) for _ in range(runs)]
                before, after = map(statistics.median, zip(*pairs, strict=True))
                compare(f"{name}, `{kind}`", before, after, goal)


if __name__ == "__main__":
    main()
