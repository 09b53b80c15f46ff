"""How long a visitor waits while another takes all that they can. All of it is on loopback."""

import hashlib
import os
import secrets
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import httpx
import psutil

from stepglass.core import events as ev
from stepglass.core.options import Options
from stepglass.core.settings import Settings
from stepglass.core.store import Store
from tests.scripted import Say, Scripted, code, text_of
from tests.serving import Server

ROUNDS, PASSWORD = 10, "open sesame"
JOBS = {
    "answer": "final_answer(42)",
    "wait": "import time\nprint('begun')\ntime.sleep(60)",
    "tokens": "from concurrent.futures import ThreadPoolExecutor\n"
    "list(ThreadPoolExecutor(100).map(ask_model, ['word ' * 20000] * 100))",
    "repr": "import time\nclass Slow:\n    def __repr__(self): return str(time.sleep(2))\n"
    "slow = Slow()\nfinal_answer(1)",
    "memory": "import time\nbig = b'x' * 2**30\ntime.sleep(60)",
    "disk": "open('a.bin', 'wb').write(bytes(50 * 2**20))\nfinal_answer(['a.bin'] * 50)",
}
STORED = [*((job, False, ROUNDS) for job in JOBS), ("answer", True, ROUNDS)]


def respond(request: dict[str, Any]) -> Say:
    said = "".join(text_of(message) for message in request["messages"][1:])
    job = next((source for name, source in JOBS.items() if f"Job {name}." in said), None)
    return Say(code(job), chunk=1000) if job else Say("Yes.", delay=1)


class Browser:
    def __init__(self, server: Server, address: str) -> None:
        token = secrets.token_hex(16)
        owner = f"browser:{hashlib.sha256(token.encode()).hexdigest()}"
        # Stored now, since the server would have to wait for another process that writes to its store.
        self._chats = {(job, ask): [secrets.token_hex(16) for _ in range(n)] for job, ask, n in STORED}
        with closing(Store(Settings(data=server.folder / "data"))) as store:
            for (job, approve), ids in self._chats.items():
                log = ev.Message(seq=1, text=f"Job {job}."), ev.Ended(seq=2, reason="stopped")
                for id in ids:
                    store.create(id, owner, Options(approve=approve), log=log)
        self._url, self._headers = server.url, {"x-forwarded-for": address}
        with self.client() as http:
            login = http.post("login", data={"username": "a", "password": PASSWORD})
        self._headers["cookie"] = "; ".join(map("=".join, [("stepglass", token), *login.cookies.items()]))

    def client(self) -> httpx.Client:
        return httpx.Client(base_url=self._url, headers=self._headers, timeout=60, verify=False)

    def start(self, http: httpx.Client, job: str, approve: bool = False) -> tuple[str, httpx.Response]:
        """Presses Continue in the next conversation with that task."""
        ids = self._chats[job, approve]
        ids.append(id := ids.pop(0))
        return f"stepglass/{id}", http.post(f"stepglass/{id}/act", json={"do": "continue"})


def waits(visitor: Browser) -> str:
    times: dict[str, list[float]] = {"message": [], "Stop": []}
    with visitor.client() as http:
        for _ in range(ROUNDS):
            began = time.perf_counter()
            assert http.post("gradio_api/run/ask", json={"data": ["Job answer.", None]}).json()["data"] == [
                "42"
            ]
            times["message"].append(time.perf_counter() - began)
            chat, _ = visitor.start(http, "wait")
            with http.stream("GET", f"{chat}/events") as stream:
                lines = stream.iter_lines()
                next(line for line in lines if "begun" in line)
                time.sleep(0.3)
                began = time.perf_counter()
                http.post(f"{chat}/act", json={"do": "stop"}).raise_for_status()
                assert "Stopped" in "".join(lines)
            times["Stop"].append(time.perf_counter() - began)
    return "; ".join(
        f"{k}: median {statistics.median(v):.2f} s, worst {max(v):.2f} s" for k, v in times.items()
    )


def flood(greedy: Browser, begun: threading.Event, done: threading.Event) -> Counter[str]:
    os.nice(10)  # a real visitor's client uses none of the server's CPU
    replies: Counter[str] = Counter()
    over = threading.Event()

    def repeat(name: str, threads: int, request: Callable[[httpx.Client], httpx.Response]) -> None:
        def loop() -> None:
            with greedy.client() as http:
                while not over.wait(0.5):
                    with suppress(httpx.TransportError):  # a refused upload may be hung up on
                        replies[f"{name} {request(http).status_code}"] += 1

        for _ in range(threads):
            threading.Thread(target=loop, daemon=True).start()

    with greedy.client() as http:
        slow, _ = greedy.start(http, "repr")
        http.get(f"{slow}/events")
        for job, approve in [*[("answer", True)] * 6, *[("memory", False)] * 3, ("disk", False)]:
            greedy.start(http, job, approve)[1].raise_for_status()
    file, wrong = bytes(15 * 2**20), {"username": "a", "password": "wrong"}
    repeat("preview", 80, lambda http: http.get(f"{slow}/preview/variable?name=slow"))
    repeat(
        "upload",
        10,
        lambda http: http.post("gradio_api/upload", files={"files": (secrets.token_hex(8), file)}),
    )
    repeat("password", 10, lambda http: http.post("login", data=wrong))
    repeat("run", 2, lambda http: greedy.start(http, "tokens")[1])
    begun.set()
    done.wait()
    over.set()
    return replies.copy()


def cpu_of_others() -> float:
    """Seconds that the machine has spent on anything but this benchmark, from an arbitrary start."""
    ours, whole = 0.0, psutil.cpu_times()
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            ours += sum(process.cpu_times()[:4])  # with its children that have ended
    return float(whole.user + whole.nice + whole.system - ours)


def main() -> None:
    settings = {"proxy_host": "127.0.0.1", "password": PASSWORD, "visitor_disk_mb": 200}
    with (
        tempfile.TemporaryDirectory() as folder,
        Scripted(respond=respond) as model,
        Server(model, Path(folder), **settings) as server,
        # So that the one who waits, the flood and the model share no interpreter.
        ProcessPoolExecutor(1, get_context("spawn")) as apart,
        ProcessPoolExecutor(1, get_context("spawn")) as flooding,
        get_context("spawn").Manager() as manager,
    ):
        first, greedy, second = (Browser(server, f"203.0.113.{n}") for n in (1, 2, 3))
        with first.client() as http:
            http.get(f"{first.start(http, 'answer')[0]}/events")  # until the sandbox is ready
        print("Alone:", apart.submit(waits, first).result())
        begun, done = manager.Event(), manager.Event()
        replies = flooding.submit(flood, greedy, begun, done)
        try:
            assert begun.wait(60), replies.result(0)
            began, others = time.perf_counter(), cpu_of_others()
            print("Beside the flood:", apart.submit(waits, second).result())
            print(f"Other work used {(cpu_of_others() - others) / (time.perf_counter() - began):.1f} cores")
        finally:
            done.set()
        print("The flood's replies:", dict(sorted(replies.result().items())))
        sent = sum(len(text_of(m)) for request in model.requests for m in request["messages"]) // 4
        print(f"Tokens sent for all three: {sent:,}")


if __name__ == "__main__":
    main()
