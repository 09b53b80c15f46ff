"""5,000 conversations through the page's own requests, with Stops, crashes and closed tabs mixed in."""

import secrets
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.rig import Served, heading, row, serving
from tests.scripted import Say, Scripted, code, text_of

IDLE_SECONDS = 5
SETTLE_SECONDS = 80  # idle connections to the model are kept for a minute
KINDS = ("answer", "stop code", "answer", "crash", "closed tab", "stop model", "answer", "plot")


def respond(request: dict[str, Any]) -> str | Say:
    kind, _, number = text_of(request["messages"][1]).rpartition(" ")
    if len(request["messages"]) > 2:
        return code(f"final_answer({number})")
    return {
        "stop code": code("print('up')\nimport time\ntime.sleep(60)"),
        "stop model": Say("up " * 500, pace=0.05),
        "crash": code("import os\nos._exit(3)"),
        "closed tab": code("print('up')\nimport time\ntime.sleep(0.3)"),
        "plot": code("import matplotlib.pyplot as plt\nplt.plot([1, 2])"),
    }.get(kind, code("x = list(range(1000))"))


def converse(served: Served, number: int) -> bool:
    kind, cookie = KINDS[number % len(KINDS)], {"cookie": f"stepglass={secrets.token_hex(20)}"}
    message = {"text": f"{kind} {number}", "token": secrets.token_hex(8)}
    id = served.http.post("stepglass/send", json=message, headers=cookie).json()
    seen, acted = "", False
    with served.http.stream("GET", f"stepglass/{id}/events", headers=cookie) as stream:
        for line in stream.iter_lines():
            seen += line
            if '"up' in line and kind == "closed tab":
                return True
            if '"up' in line and not acted:
                acted = served.http.post(
                    f"stepglass/{id}/act", json={"do": "stop"}, headers=cookie
                ).is_success
    return "Stopped." in seen if kind.startswith("stop") else f">{number}</div>" in seen


def report(served: Served, when: str) -> None:
    server, *others = served.family()
    row(when, f"{served.megabytes():.0f} MB", server.num_threads(), server.num_fds(), 1 + len(others))


def main(count: int) -> None:
    with Scripted(respond=respond) as model, serving(model, idle_seconds=IDLE_SECONDS) as served:
        heading("After", "Memory", "Threads", "Descriptors", "Processes")
        done = 0
        for size in (100, count // 2, count // 2):
            with ThreadPoolExecutor(12) as pool:
                right = sum(pool.map(lambda number: converse(served, number), range(done, done + size)))
            done += size
            model.requests.clear()
            time.sleep(SETTLE_SECONDS)
            report(served, f"{done:,} conversations ({size - right} wrong)")
        print((served.folder / "log").read_text().count("Traceback"), "tracebacks in the server's log")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5000)
