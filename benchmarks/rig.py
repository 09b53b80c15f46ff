"""What the benchmarks share: a scripted model that both products understand, and a server of each."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

from tests.scripted import Say, Scripted, text_of
from tests.serving import ROOT, SOURCES, environment, free_port

DIRECT, THROUGH_LITELLM = "openai/scripted", "azure/scripted"
_thread = threading.local()


def task(steps: int = 1, delay: float = 0, tokens: int = 0, answer: object = 42) -> str:
    return f"Job {json.dumps([steps, delay, tokens, answer])} please."


def tagged(source: str, thought: str = "Next.") -> str:
    return f"Thought: {thought}\n<code>\n{source}\n</code>"


def respond(request: dict[str, Any]) -> Say:
    """Does what `task` asked for. The answer passes through a variable, so that a mix-up would show."""
    said = "\n".join(text_of(message) for message in request["messages"][1:])
    if not (jobs := re.findall(r"Job (\[.*?\]) please", said)):
        return Say("The request has no task.", status=400)
    steps, delay, tokens, answer = json.loads(jobs[-1])
    step = 1 + max(map(int, re.findall(r"step_(\d+) = ", said)), default=0)
    source = f"kept = {answer!r}\n" * (step == 1) + f"step_{step} = {step}\n"
    source += "final_answer(kept)" if step >= steps else f"print(step_{step})"
    return Say(tagged(source, "Next." + "".join(f" {n % 1000:03}" for n in range(tokens))), delay=delay)


@dataclass
class Served:
    url: str
    endpoint: str
    process: subprocess.Popen[bytes]
    began: float
    folder: Path

    @property
    def http(self) -> httpx.Client:
        """One for each thread: httpx's pool mixes up sockets under hundreds."""
        if not hasattr(_thread, "clients"):
            _thread.clients = {}
        if self.url not in _thread.clients:
            fresh = httpx.Limits(max_keepalive_connections=0)
            _thread.clients[self.url] = httpx.Client(
                base_url=self.url, timeout=600, limits=fresh, verify=False
            )
        return _thread.clients[self.url]

    def ask(self, text: str) -> str:
        """Through Gradio's queue, as its clients call."""
        data = [text, None] if self.endpoint == "ask" else [text]
        call = f"gradio_api/call/{self.endpoint}"
        event = self.http.post(call, json={"data": data}).raise_for_status().json()["event_id"]
        stream = self.http.get(f"{call}/{event}").text
        assert "event: complete" in stream, stream[-500:]
        return stream.rpartition("data: ")[2].strip()

    def wait(self) -> None:
        while True:
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with suppress(httpx.TransportError):
                # Gradio makes this call itself last, to start its queue.
                if self.http.get("gradio_api/startup-events").is_success:
                    return
            time.sleep(0.02)

    def family(self) -> list[psutil.Process]:
        server = psutil.Process(self.process.pid)
        return [server, *server.children(recursive=True)]

    def megabytes(self) -> float:
        """Of all its processes, with shared pages counted once."""
        total = 0
        for process in self.family():
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total / 1e6


@contextmanager
def serving(
    model: Scripted, id: str = DIRECT, stock: str = "", ui: str = "smolagents", **settings: object
) -> Iterator[Served]:
    """Stepglass as users get it or, given the name of a model class, a stock agent in `ui`'s page."""
    endpoint = model.url if id == DIRECT else model.url.removesuffix("/v1")
    command = [ROOT / "app.py"]
    if stock:
        command = [
            ROOT / "benchmarks/stock.py",
            ui,
            stock,
            id if stock == "LiteLLMModel" else "scripted",
            endpoint,
        ]
    with tempfile.TemporaryDirectory() as name, Path(name, "log").open("w") as log:
        folder, port = Path(name), free_port()
        offline = {"GRADIO_ANALYTICS_ENABLED": "False", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        variables = environment(
            model, folder, GRADIO_SERVER_PORT=port, api_base=endpoint, **offline, **settings
        )
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *command],
            env=variables | {"STEPGLASS_MODEL": id} | ({"PYTHONPATH": SOURCES} if stock else {}),
            cwd=folder,
            stdout=log,
            stderr=log,
        )
        try:
            served = Served(
                f"http://127.0.0.1:{port}/",
                "_stream_response" if stock and ui == "smolagents" else "ask",
                process,
                began,
                folder,
            )
            served.wait()
            yield served
        finally:
            process.terminate()
            process.wait()


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_of(runs: int, measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(runs))


def grows(name: str, usual: int, measure: Callable[[int], float]) -> None:
    """A row for a job at its usual size and at ten times that."""
    measure(usual)
    small, large = median_of(3, lambda: measure(usual)), median_of(3, lambda: measure(usual * 10))
    row(name.format(usual), f"{small:.2g} s", f"{large:.2g} s", f"{large / small:.1f}×")


def heading(*columns: str) -> None:
    print(f"\n{os.cpu_count()} cores, Python {sys.version.split()[0]}, load {os.getloadavg()[0]:.1f}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def met(holds: bool) -> str:
    return "yes" if holds else "NO"
