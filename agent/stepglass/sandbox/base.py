"""What both kinds of sandbox share: a worker that comes and goes, and variables that last."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from stepglass.core.types import Failure, Text
from stepglass.sandbox.contract import Outcome, Step, View
from stepglass.sandbox.failures import lost_notice, rollback_notice
from stepglass.sandbox.protocol.wire import ProtocolError
from stepglass.sandbox.states import State, States
from stepglass_tools.base.stop import Stop, Stopped

TICK = 0.05
Listing = list[list[str]]


class Unloadable(Exception):
    """A saved state did not load."""


class BaseSandbox(ABC):
    kind: ClassVar[str]

    def __init__(self, folder: Path, states: States, limits: Mapping[str, Any]) -> None:
        self._folder, self._states, self._limits = folder, states, limits
        self._lock = threading.Lock()
        self._closing = Stop()
        self._saving: threading.Thread | None = None
        self._state = State(self.kind)  # the newest, once a worker has started
        self._unsaved = ""  # why that is older than the last step
        self._values: dict[str, Any] = {}
        self._notice = ""

    @abstractmethod
    def _wake(self) -> bool:
        """Whether a worker is there and ready."""

    @abstractmethod
    def _begin(self, state: State, stop: Stop) -> list[str]:
        """Starts a worker from the state, and names what did not load."""

    @abstractmethod
    def _execute(self, step: Step, values: dict[str, Any]) -> tuple[Outcome, bool]:
        """Also says whether the worker came through."""

    @abstractmethod
    def _collect(self, key: int, listing: Listing) -> State:
        """Stores the worker's state. Raises OSError if it cannot."""

    @abstractmethod
    def _look(self, name: str) -> list[View]: ...

    @abstractmethod
    def _end(self) -> None: ...

    def put(self, values: Mapping[str, Any]) -> None:
        self._values.update(values)

    def run(self, step: Step) -> Outcome:
        stop = Stop()
        with step.stop.calling(stop.set), self._closing.calling(stop.set):
            try:
                with self._turn(stop):
                    try:
                        self._ready(stop)
                    except OSError as error:
                        return Outcome(Failure("Crash", f"The Python process could not be started: {error}"))
                    return self._run(replace(step, stop=stop))
            except Stopped:
                return Outcome(stopped=True, variables=self._state.listing())

    def preview(self, name: str) -> list[View]:
        if not self._lock.acquire(timeout=1):
            return [Text("A step is running. Look again when it has ended.", "notice")]
        try:
            self._ready(self._closing)
            return self._look(name)
        except (OSError, Stopped):
            self._end()
            return [Text(f"{name} cannot be shown.", "notice")]
        finally:
            self._lock.release()

    def release(self) -> None:
        with self._lock:
            self._await_save(Stop())
            self._end()

    def close(self) -> None:
        """Releases for good, and stops a step that is running."""
        self._closing.set()
        self.release()

    @contextlib.contextmanager
    def _turn(self, stop: Stop) -> Iterator[None]:
        while not self._lock.acquire(timeout=TICK):
            stop.check()
        try:
            yield
        finally:
            self._lock.release()

    def _await_save(self, stop: Stop) -> None:
        while self._saving and self._saving.is_alive():
            stop.check()
            self._saving.join(TICK)

    def _ready(self, stop: Stop) -> None:
        stop.check()
        self._await_save(stop)
        if self._wake():
            return
        state = self._states.newest() or State(self.kind)
        if state.kind != self.kind:
            state = replace(state.given_up("saved by another kind of sandbox"), kind=self.kind)
        try:
            self._resume(state, stop)
        except Unloadable:
            self._resume(state.given_up("loading failed"), stop)

    def _resume(self, state: State, stop: Stop) -> None:
        self._end()
        self._state = state
        try:
            lost = self._begin(state, stop)
        except BaseException:
            self._end()
            raise
        self._notice = f"{self._unsaved} {lost_notice(state.lost() + lost)}".strip()

    def _run(self, step: Step) -> Outcome:
        values, self._values = self._values, {}
        sound = False
        try:
            outcome, sound = self._execute(step, values)
        finally:
            if not sound:
                self._values = values | self._values
                self._end()
        notice, self._notice = self._notice, ""
        if sound:
            listing = [[variable.name, variable.type, variable.size] for variable in outcome.variables]
            self._saving = threading.Thread(target=self._save, args=(step.key, listing), name="sandbox-save")
            self._saving.start()
            return replace(outcome, notice=notice)
        if not self._unsaved:
            with contextlib.suppress(OSError, ProtocolError):
                self._states.write(step.key, self._state)
        notice = f"{rollback_notice(self._state.lost())} {self._unsaved}".strip()
        return replace(outcome, variables=self._state.listing(), notice=notice)

    def _save(self, key: int, listing: Listing) -> None:
        try:
            self._state, self._unsaved = self._collect(key, listing), ""
        except OSError as error:
            self._states.discard()
            why = error.strerror or error
            self._unsaved = f"The latest changes could not be saved ({why}), so variables have older values."
