"""The sandbox beside an ipykernel, bare CPython and smolagents' interpreter: python -m benchmarks.sandbox"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from stepglass.core.limits import Limits
from stepglass.sandbox.contract import MB, Step
from stepglass.sandbox.manager import SandboxManager
from stepglass_tools.base.stop import Stop
from stepglass_tools.formats.parse import parse

READY = "import numpy, pandas, matplotlib.pyplot"
LOOPS = {
    "Loop at the top level": "total = 0\nfor i in range(200_000):\n    total += i * i % 7",
    "Loop in a function": "def f():\n total = 0\n for i in range(200_000):\n  total += i * i % 7\nf()",
}
BIG_FRAME = "import numpy as np, pandas as pd\ndf = pd.DataFrame(np.random.rand({rows}, 10))"
WORKERS = 200


class Conversation:
    def __init__(self, host: SandboxManager, root: str) -> None:
        place = Path(tempfile.mkdtemp(dir=root))
        (place / "files").mkdir()
        self.sandbox, self.key = host.open(place / "files", place / "states"), 0

    def run(self, code: str, stop: Stop | None = None) -> Any:
        self.key += 1
        write = (lambda _: stop.set()) if stop else (lambda _: None)
        step = Step(
            self.key, code, {"echo": "(x)"}, lambda _, args, *__: args[0], write, print, stop or Stop()
        )
        outcome = self.sandbox.run(step)
        assert not outcome.failure, outcome.failure
        return outcome.answer


def timed(work: Callable[[], object], times: int = 1, pause: float = 0) -> float:
    seconds = []
    for _ in range(times):
        time.sleep(pause)
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def report(name: str, seconds: float, remark: str = "") -> None:
    print(f"{name:<62}{seconds * 1000:>10.1f} ms  {remark}", flush=True)


def kernel_start() -> float:
    from jupyter_client.manager import start_new_kernel

    start = time.perf_counter()
    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
    client.execute_interactive(READY)
    seconds = time.perf_counter() - start
    client.stop_channels()
    manager.shutdown_kernel(now=True)
    return seconds


def starting(host: SandboxManager, root: str) -> None:
    kernel = statistics.median(kernel_start() for _ in range(3))
    talks = [Conversation(host, root) for _ in range(WORKERS)]
    waiting = iter(talks)
    ours = timed(lambda: next(waiting).run(READY), 20, pause=0.1)
    in_a_row = timed(lambda: next(waiting).run(READY), WORKERS - 20)
    report("ipykernel ready with pandas", kernel)
    report("Confined worker ready with pandas", ours, f"1/{kernel / ours:.0f} of it")
    report("  many in a row, with no spare one ready", in_a_row, f"1/{kernel / in_a_row:.0f} of it")
    memory = [
        psutil.Process(talk.run("import os\nfinal_answer(os.getpid())")).memory_full_info() for talk in talks
    ]
    private, total = statistics.median(one.uss for one in memory), sum(one.pss for one in memory)
    print(f"Idle worker: {private / MB:.1f} MB private; {WORKERS} of them: {total / MB:.0f} MB in all")
    for talk in talks:
        talk.sandbox.release()


def loop(talk: Conversation, name: str, code: str) -> None:
    """In processor time, the best of 15."""
    from smolagents.local_python_executor import LocalPythonExecutor

    clocked = (
        f"from time import process_time\nstart = process_time()\n{code}\nseconds = process_time() - start"
    )
    command = [sys.executable, "-c", f"{clocked}\nprint(seconds)"]
    pairs = [
        (float(subprocess.check_output(command)), talk.run(f"{clocked}\nfinal_answer(seconds)"))
        for _ in range(15)
    ]
    bare, ours = map(min, zip(*pairs, strict=True))
    stock = LocalPythonExecutor([])
    stock.send_tools({})
    start = time.process_time()
    stock(code)
    theirs = time.process_time() - start
    report(f"{name}, bare CPython", bare)
    report("  in the sandbox", ours, f"{ours / bare:.2f} times as long")
    report("  in smolagents' LocalPythonExecutor", theirs, f"{theirs / ours:.0f} times the sandbox's")


def steps(talk: Conversation) -> None:
    report("Small step, straight after another", timed(lambda: talk.run("x = 1\nprint(x)"), 200))
    report("1,000 tool calls", timed(lambda: talk.run("for i in range(1000): echo(i)"), 3))
    for lines in (100_000, 1_000_000):
        report(f"{lines:,} printed lines", timed(partial(talk.run, f"for i in range({lines}): print(i)")))
    report("Stop inside C code", timed(lambda: talk.run("print('go')\nsum(range(10**13))", Stop())))
    for rows in (250_000, 2_500_000):
        size = f"{rows * 80 // 10**6} MB DataFrame"
        talk.run(BIG_FRAME.format(rows=rows))
        report(f"Step straight after making a {size}", timed(lambda: talk.run("x = 1")))
        report("  straight after later steps", timed(lambda: talk.run("x = df.shape"), 5))
        report("  0.3 s after later steps", timed(lambda: talk.run("x = df.shape"), 3, pause=0.3))
        report("  passing it to a tool and back", timed(lambda: talk.run("echo(df).shape"), 3, pause=0.3))
        talk.sandbox.release()
        report("  resuming in a new worker", timed(lambda: talk.run("df.shape")))
    talk.run("del df\nrows = [{'id': i, 'name': str(i)} for i in range(500_000)]")
    report("Step straight after others, with 500,000 dicts", timed(lambda: talk.run("x = len(rows)"), 5))


def main() -> None:
    host = SandboxManager(Limits(), public=False)
    print(host.reason)
    host.preload()
    with tempfile.TemporaryDirectory() as root:
        for library in ("sklearn.ensemble", "seaborn"):
            first = partial(Conversation(host, root).run, f"import {library}")
            report(f"A conversation's first step, which imports {library}", timed(first, pause=0.1))
        starting(host, root)
        talk = Conversation(host, root)
        for name, code in LOOPS.items():
            loop(talk, name, code)
        steps(talk)
        talk.sandbox.release()
        page = b"<title>A</title><p>Text</p><table><tr><th>a<th>b<tr><td>1<td>2<tr><td>3<td>4</table>"
        report("Parsing a small page, isolated", timed(lambda: host.isolate(parse, page, "a.html"), 30, 0.05))
        report("  in the same process", timed(lambda: parse(page, "a.html"), 30))
        host.close()


if __name__ == "__main__":
    main()
