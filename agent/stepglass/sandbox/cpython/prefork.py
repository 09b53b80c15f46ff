"""Keeps one process of a kind ready, so that nobody waits for a fork and its first page faults."""

import contextlib
import threading
from collections.abc import Callable

from stepglass.sandbox.cpython.process import Process
from stepglass.sandbox.protocol import wire


class Prefork:
    def __init__(self, start: Callable[[str], Process], job: str) -> None:
        self._start, self._job = start, job
        self._ready: list[Process] = []
        self._filling = threading.Lock()
        self._closed = False

    def take(self) -> Process:
        process = self._pop()
        if process and not process.alive():
            process.end_soon()
            process = None
        process = process or self._start(self._job)
        threading.Thread(target=self.fill, daemon=True, name="sandbox-spare").start()
        return process

    def _pop(self) -> Process | None:
        with contextlib.suppress(IndexError):
            return self._ready.pop()
        return None

    def fill(self) -> None:
        if self._filling.acquire(blocking=False):
            try:
                if not self._ready and not self._closed:
                    with contextlib.suppress(OSError):  # the next taker meets it again, and reports it
                        process = self._start(self._job)
                        process.send(wire.pack(["warm_up", self._job]))
                        self._ready.append(process)
            finally:
                self._filling.release()

    def renew(self) -> None:
        with self._filling:
            if process := self._pop():
                process.end_soon()
        self.fill()

    def close(self) -> None:
        with self._filling:
            self._closed = True
            if process := self._pop():
                process.end()
