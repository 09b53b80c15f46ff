"""The server's side of one step in a worker. Everything that the worker says is checked."""

import contextvars
import functools
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from stepglass.core.types import Failure, Variable
from stepglass.sandbox.contract import MB, Outcome, Step
from stepglass.sandbox.cpython.process import Process, cause_of_death
from stepglass.sandbox.disk import DiskUsage
from stepglass.sandbox.effects import TRANSFER, WRITE_SECONDS, OutputBuffer, call_tool, transfer_target
from stepglass.sandbox.failures import OverLimit, over
from stepglass.sandbox.protocol import wire
from stepglass.sandbox.protocol.views import checked, rendering_from, view_from
from stepglass.sandbox.watchdog import Watchdog
from stepglass.sandbox.worker.channel import OUT_OF_MEMORY

GRACE_SECONDS = 0.4  # for code to end when it is interrupted, before its process is killed
INTERRUPT_SECONDS = 0.05
BROKEN = (EOFError, wire.ProtocolError, OverLimit)


def failure_of(error: Exception, process: Process, limits: Mapping[str, Any]) -> Failure:
    """Ends a worker that broke off or broke the protocol, and says what happened."""
    status = process.end()
    if isinstance(error, OverLimit):
        return error.failure
    if isinstance(error, wire.ProtocolError):
        return Failure("Crash", "The Python process sent garbage and was replaced.")
    if status == OUT_OF_MEMORY:
        return over("MemoryLimit", limits)
    return Failure("Crash", f"The Python process {cause_of_death(status)}.")


class CPythonStep:
    def __init__(self, process: Process, step: Step, disk: DiskUsage, limits: Mapping[str, Any]) -> None:
        self.finished = False  # the worker came through, and is saving its state
        self._process, self._step, self._limits = process, step, limits
        self._log = OutputBuffer(step.write, limits["output_mb"] * MB)
        self._watchdog = Watchdog(process.pid, disk, limits, limits["step_seconds"])
        self._outcome = Outcome()
        self._accepted: str | None = None
        self._calls: set[int] = set()
        self._over = threading.Event()
        self._kill_at: float | None = None

    def follow(self) -> Outcome:
        try:
            self._loop()
        except BROKEN as error:
            self._log.add(self._process.printed())
            self._fail(failure_of(error, self._process, self._limits))
        finally:
            self._over.set()
        self._log.flush()
        outcome = self._outcome
        return (
            replace(outcome, failure=None, stopped=False)
            if outcome.rendering or outcome.transfer
            else outcome
        )

    def _fail(self, failure: Failure | None) -> None:
        if not self._outcome.failure and not self._outcome.stopped:
            self._outcome = replace(self._outcome, failure=failure)

    def _loop(self) -> None:
        interrupted = time.monotonic()
        while True:
            printed, message = self._process.poll(WRITE_SECONDS)
            self._log.add(printed)
            if message and self._handle(*message):
                return
            now = time.monotonic()
            if self._kill_at is None:
                self._kill_at = self._judge(now)
            if self._kill_at is not None:
                if now >= self._kill_at:
                    return
                if (
                    now - interrupted > INTERRUPT_SECONDS
                ):  # again, as the first may come before the code starts
                    interrupted = now
                    self._process.signal("SIGINT")

    def _judge(self, now: float) -> float | None:
        """When the worker must be killed, if the step has to end."""
        if self._step.stop.is_set():
            self._outcome = replace(self._outcome, stopped=True)
            return now + GRACE_SECONDS
        kind = "OutputLimit" if self._log.room < 0 else self._watchdog.passed()
        if not kind:
            return None
        self._fail(over(kind, self._limits))
        return now + GRACE_SECONDS if kind == "OutputLimit" else now

    def _handle(self, kind: str, *details: Any) -> bool:
        self._log.flush()
        if kind == "call":
            self._start_call(*checked(tuple[int, str, list[Any], dict[str, Any], str], details))
        elif kind == "answer" and len(details) == 2:
            if not self._outcome.rendering:
                self._outcome = replace(
                    self._outcome, rendering=rendering_from(details[0]), answer=details[1]
                )
        elif kind == "transfer" and self._accepted:
            self._outcome = replace(self._outcome, transfer=self._accepted)
        elif kind == "show" and len(details) == 2:
            if self._log.count(self._process.receiver.last_size):
                self._step.show(view_from(details[1]))
            self._process.post(["reply", checked(int, details[0]), None, None])
        elif kind == "done" and self._process.receiver.last_size < MB:
            self._finish(*checked(tuple[Failure | None, tuple[Variable, ...], bool], details))
            return True
        else:
            raise wire.ProtocolError("an unexpected message")
        return False

    def _finish(self, failure: Failure | None, variables: tuple[Variable, ...], spoiled: bool) -> None:
        if (
            kind := "OutputLimit"
            if self._log.room < 0
            else not failure and self._watchdog.disk_limit_at_end()
        ):
            self._fail(over(kind, self._limits))
        self._fail(failure)
        self._outcome = replace(self._outcome, variables=variables)
        self.finished = not spoiled

    def _start_call(self, number: int, *call: Any) -> None:
        if number in self._calls or len(self._calls) > self._limits["threads"]:
            raise OverLimit("ThreadLimit", self._limits)
        if self._kill_at is None:
            self._calls.add(number)
            work = functools.partial(contextvars.copy_context().run, self._call, number, *call)
            threading.Thread(target=work, daemon=True, name="sandbox-call").start()

    def _call(self, number: int, name: str, args: list[Any], kwargs: dict[str, Any], cwd: str) -> None:
        try:
            with self._watchdog.clock.paused():
                error, value = call_tool(self._step, name, args, kwargs, cwd)
            if name == TRANSFER and not error:
                self._accepted = transfer_target(args, kwargs)
            parts = wire.pack(["reply", number, error, value])
        except BaseException as error:
            if self._step.stop.is_set():
                return
            parts = wire.pack(["reply", number, "ToolError", f"{name} failed: {error!r}"])
        self._calls.discard(number)
        if not self._over.is_set():
            self._process.send(parts)
