"""The server's own time for step 2,000 of a run beside step 20, with an instant model in another process."""

import statistics
from itertools import count, pairwise
from typing import Any

import psutil

from benchmarks.rig import heading, met, row, serving
from tests.scripted import Scripted, code

STEPS, AROUND = 2000, 20


def measure(window: int) -> None:
    used: list[float] = []
    numbers = count(1)

    def respond(request: dict[str, Any]) -> str:
        used.append(sum(server.cpu_times()[:2]))
        model.requests.clear()
        return code("x = 1\nprint('row\\n' * 5)" if next(numbers) < STEPS + AROUND else "final_answer(1)")

    limits = {"max_steps": 3000, "run_steps": 3000, "run_tokens": 10**10, "window": window}
    with Scripted(respond=respond) as model, serving(model, **limits) as served:
        server = psutil.Process(served.process.pid)
        served.ask("Go on.")
    steps = [1000 * (after - before) for before, after in pairwise(used)]
    # The late mean is over many steps, so that it has its share of compactions.
    early, late = statistics.mean(steps[5 : 2 * AROUND]), statistics.mean(steps[-20 * AROUND :])
    row(f"{window:,}", f"{early:.1f} ms", f"{late:.1f} ms", f"{late / early:.1f}×", met(late / early <= 1.5))


if __name__ == "__main__":
    heading("Window", "Step 20", "Step 2,000", "Ratio", "Within 1.5×")
    measure(8192)
    measure(128_000)
