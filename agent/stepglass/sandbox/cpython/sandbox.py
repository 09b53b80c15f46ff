"""The sandbox that is real CPython in a worker process."""

import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from pickle import PickleBuffer
from typing import Any

from stepglass.sandbox.base import TICK, BaseSandbox, Listing, Unloadable
from stepglass.sandbox.contract import MB, Outcome, Step, View
from stepglass.sandbox.cpython.process import Process
from stepglass.sandbox.cpython.step import BROKEN, CPythonStep
from stepglass.sandbox.protocol import wire
from stepglass.sandbox.protocol.views import checked, view_from
from stepglass.sandbox.states import State, States
from stepglass_tools.base.stop import Stop

PREVIEW_SECONDS = 10
HOUSEKEEPING_SECONDS = 30  # for saving or restoring, where a step's own limit is shorter
MALFORMED = (*BROKEN, TimeoutError, TypeError, AttributeError, IndexError)


class CPythonSandbox(BaseSandbox):
    kind = "cpython"
    _process: Process

    def __init__(
        self, start: Callable[[], Process], folder: Path, states: States, limits: Mapping[str, Any]
    ) -> None:
        super().__init__(folder, states, limits)
        self._start = start
        self._patience = max(limits["step_seconds"], HOUSEKEEPING_SECONDS)
        self._ender: weakref.finalize[[], CPythonSandbox] | None = None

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

    def _begin(self, state: State, stop: Stop) -> list[str]:
        process = self._process = self._start()
        self._ender = weakref.finalize(self, process.end_soon)
        self._ender.atexit = False
        if not state.index:
            return []
        threading.Thread(target=self._send_state, args=(process, state), daemon=True).start()
        try:
            return [name[:200] for name in checked(list[str], next(self._messages(self._patience, stop))[1])]
        except MALFORMED as error:
            raise Unloadable from error

    def _send_state(self, process: Process, state: State) -> None:
        try:
            for name in state.blobs:
                size = (path := self._states.blob(name)).stat().st_size
                with path.open("rb") as file:
                    for offset in range(0, size, MB):
                        process.send(wire.pack(["blob", name, size, offset, PickleBuffer(file.read(MB))]))
            process.send(wire.pack(["restore", state.index, state.version]))
        except OSError:
            process.signal("SIGKILL")

    def _execute(self, step: Step, values: dict[str, Any]) -> tuple[Outcome, bool]:
        running = CPythonStep(self._process, step, self._folder, self._limits)
        self._process.post(
            ["run", step.key, step.code, dict(step.signatures), step.taken_names, values, self._state.blobs]
        )
        return running.follow(), running.finished

    def _look(self, name: str) -> list[View]:
        self._process.post(["preview", name])
        try:
            data = next(self._messages(PREVIEW_SECONDS, self._closing))[1]
            self._process.signal("SIGSTOP")
            return [view_from(data)]
        except MALFORMED as error:
            raise OSError from error

    def _collect(self, key: int, listing: Listing) -> State:
        trouble: OSError | None = None  # a full disk is no reason to lose the worker, so hear it out
        try:
            messages = self._messages(self._patience, Stop())
            while (message := next(messages))[0] == "blob":
                try:
                    if not trouble:
                        self._states.add_chunk(*message[1:])
                except OSError as error:
                    trouble = error
            self._process.signal("SIGSTOP")  # no code runs between steps
            if trouble:
                raise trouble
            blobs, skipped = checked(tuple[list[str], dict[str, str]], message[2:])
            skipped = {name[:100]: why[:100] for name, why in skipped.items()}
            state = State(self.kind, message[1].tobytes(), list(dict.fromkeys(blobs)), skipped, listing)
            self._states.write(key, state)
        except MALFORMED as error:
            self._process.end()
            raise OSError("the Python process failed while saving") from error
        return state
