"""The sandbox that is real CPython in a worker process."""

import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from pickle import PickleBuffer
from typing import Any

from stepglass.core.blobs import CHUNK
from stepglass.sandbox.base import TICK, BaseSandbox, Lost, Unloadable
from stepglass.sandbox.checkpoints import BLOCK, Checkpoint
from stepglass.sandbox.contract import MB, Journal, Outcome, Preview, Step, Window
from stepglass.sandbox.cpython.process import Process
from stepglass.sandbox.cpython.step import BROKEN, CPythonStep
from stepglass.sandbox.protocol import wire
from stepglass.sandbox.protocol.views import checked, view_from
from stepglass_tools.base.stop import Stop

PREVIEW_SECONDS = 10
HOUSEKEEPING_SECONDS = 30  # for saving or restoring, where a step's own limit is shorter
MALFORMED = (*BROKEN, TimeoutError, TypeError, AttributeError, IndexError)


class CPythonSandbox(BaseSandbox):
    kind = "cpython"
    _process: Process

    def __init__(
        self,
        start: Callable[[], Process],
        folder: Path,
        states: Path,
        journal: Journal | None,
        limits: Mapping[str, Any],
    ) -> None:
        super().__init__(folder, states, journal, limits)
        self._start = start
        self._patience = max(limits["step_seconds"], HOUSEKEEPING_SECONDS)
        self._ender: weakref.finalize[[], CPythonSandbox] | None = None
        self._stored: list[str] = []  # the blobs that the worker need not send again

    @property
    def has_worker(self) -> bool:
        return bool(self._ender and self._ender.alive)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self.has_worker else None

    def _messages(self, seconds: float, stop: Stop) -> Iterator[list[Any]]:
        """What the worker says outside a step."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            stop.check()
            if message := self._process.poll(TICK)[1]:
                yield message
        raise TimeoutError

    def _wake(self) -> bool:
        if not self._ender or not self._process.alive():
            return False
        self._process.signal("SIGCONT")
        return True

    def _end(self) -> None:
        if self._ender:
            self._ender()

    def _begin(self, checkpoint: Checkpoint, stop: Stop) -> Lost:
        process = self._process = self._start()
        self._ender = weakref.finalize(self, process.end_soon)
        self._ender.atexit = False
        self._stored = []
        if not checkpoint.index:
            return {}
        threading.Thread(target=self._send, args=(process, checkpoint, self._stored), daemon=True).start()
        try:
            return _lost(next(self._messages(self._patience, stop))[1])
        except MALFORMED as error:
            raise Unloadable from error

    def _send(self, process: Process, checkpoint: Checkpoint, intact: list[str]) -> None:
        """The worker gets each blob as it is read, and then the names of those whose hash was right."""
        blobs = self._checkpoints.blobs
        for name in checkpoint.blobs:
            with suppress(OSError):
                size = blobs.path(name).stat().st_size
                for number, chunk in enumerate(blobs.read(name)):
                    process.send(wire.pack(["blob", name, size, number * CHUNK, PickleBuffer(chunk)]))
                intact.append(name)
        process.send(wire.pack(["restore", checkpoint.index, checkpoint.version, intact]))

    def _execute(self, step: Step, values: dict[str, Any]) -> tuple[Outcome, bool]:
        running = CPythonStep(self._process, step, self._disk, self._limits)
        wanted = step.taken_names, step.wants_value
        self._process.post(["run", step.key, step.code, dict(step.signatures), *wanted, values, self._stored])
        return running.follow(), running.finished

    def _look(self, name: str, window: Window | None) -> list[Preview]:
        self._process.post(["preview", name, window and vars(window)])
        try:
            data = next(self._messages(PREVIEW_SECONDS, self._closing))[1]
            self._process.signal("SIGSTOP")
            return [view_from(data, Preview)]
        except MALFORMED as error:
            raise OSError from error

    def _collect(self, listing: list[list[str]]) -> tuple[Checkpoint, int]:
        ending: list[Any] = []
        received = 0

        def chunks() -> Iterator[list[Any]]:
            nonlocal received
            for message in self._messages(self._patience, Stop()):
                if message[0] != "blob":
                    return ending.extend(message)
                received += max(len(message[2]), BLOCK)
                if received > 2 * self._limits["saved_states_mb"] * MB:
                    raise wire.ProtocolError("too much to save")
                yield message

        trouble: OSError | None = None  # a full disk is no reason to lose the worker, so hear it out
        try:
            for _, messages in groupby(chunks(), itemgetter(1)):
                try:
                    if not trouble:
                        self._checkpoints.blobs.write(message[2] for message in messages)
                except TimeoutError:
                    raise
                except OSError as error:
                    trouble = error
            self._process.signal("SIGSTOP")  # no code runs between steps
            index, blobs, skipped = ending[1].tobytes(), checked(list[str], ending[2]), _lost(ending[3])
        except MALFORMED as error:
            self._process.end()
            raise OSError("the Python process failed while saving") from error
        if trouble:
            raise trouble
        self._stored = list(dict.fromkeys(blobs))
        return Checkpoint(self.kind, index, self._stored, skipped, listing), received

    def _forget_stored(self) -> None:
        super()._forget_stored()
        self._stored = []


def _lost(data: Any) -> Lost:
    return {name[:100]: why[:100] for name, why in checked(dict[str, str], data).items()}
