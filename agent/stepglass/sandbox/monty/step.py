"""One step in Monty: serves what the prelude asks of the server, and keeps the limits."""

import contextvars
import io
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from stepglass.sandbox.answer import render
from stepglass.sandbox.contract import MB, Outcome, Step
from stepglass.sandbox.cpython.step import GRACE_SECONDS
from stepglass.sandbox.disk import DiskUsage
from stepglass.sandbox.effects import TRANSFER, OutputBuffer, call_tool, transfer_target
from stepglass.sandbox.failures import OverLimit
from stepglass.sandbox.hints import NO_INPUT
from stepglass.sandbox.monty.convert import inward, outward
from stepglass.sandbox.show import shown
from stepglass.sandbox.watchdog import Watchdog
from stepglass_tools.base.document import Document

MOST_ITEMS = 10_000


class MontyStep:
    def __init__(
        self, step: Step, pid: int, folder: Path, disk: DiskUsage, limits: Mapping[str, Any]
    ) -> None:
        self.outcome = Outcome()
        self.tool_errors: set[str] = set()
        self.over: OverLimit | None = None
        self.watchdog = Watchdog(pid, disk, limits, limits["step_seconds"])
        self._step, self._folder, self._limits = step, folder, limits
        self._log = OutputBuffer(step.write, limits["output_mb"] * MB)
        self._logging = threading.Lock()
        self._context = contextvars.copy_context()
        self._ended_at: float | None = None

    def print(self, _stream: str, text: str) -> None:
        with self._logging:
            if self._ended_at is None or not text:
                self._log.add(text.encode(errors="replace"))

    def flush(self) -> None:
        with self._logging:
            self._log.flush()

    def end(self) -> None:
        """From now on the code has no effect on the server."""
        self._ended_at = self._ended_at or time.monotonic()
        self.flush()

    def limit_passed(self) -> str | None:
        self.print("stdout", "")
        if self._ended_at is not None and time.monotonic() - self._ended_at > GRACE_SECONDS:
            return "TimeLimit"
        return "OutputLimit" if self._log.room < 0 else self.watchdog.passed()

    def serve(self, request: str, *details: Any) -> Any:
        if self._ended_at is not None:
            raise SystemExit
        self.flush()
        try:
            return getattr(self, f"on_{request}")(*(outward(d, self._folder, self._limits) for d in details))
        except OverLimit as error:
            self.over = error
            raise ValueError(str(error)) from None

    def _call(self, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        if self._ended_at is not None:
            raise SystemExit
        with self.watchdog.clock.paused():
            error, value = self._context.copy().run(call_tool, self._step, name, list(args), kwargs)
        if error == "TypeError":
            raise TypeError(value)
        if error:
            self.tool_errors.add(value)
            raise RuntimeError(value)
        if name == TRANSFER:
            self._finish(transfer=transfer_target(args, kwargs))
        return value

    def _finish(self, **fields: Any) -> NoReturn:
        self.outcome = replace(self.outcome, **fields)
        self.end()
        raise SystemExit

    def on_call(self, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        return inward(self._call(name, args, kwargs), self._folder)

    def on_parallel(self, name: str, items: list[Any]) -> Any:
        if len(items) > MOST_ITEMS:
            raise ValueError(f"parallel takes at most {MOST_ITEMS:,} items here.")
        pool = ThreadPoolExecutor(self._limits["parallel"], "sandbox-call")
        try:
            return inward(list(pool.map(lambda item: self._call(name, [item], {}), items)), self._folder)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def on_answer(self, value: Any) -> NoReturn:
        self._finish(
            rendering=render(value, self._folder, self._folder, self._step.taken_names), answer=value
        )

    def on_show(self, image: Any) -> None:
        if view := shown(image):
            self._log.count(len(getattr(view, "data", b"")))
            self._step.show(view)

    def on_find(self, text: str, links: dict[str, str], *asked: Any) -> list[str]:
        return Document("", text, [], links=links).find(*asked)

    def on_encode(self, image: Any, name: str) -> bytes:
        file = io.BytesIO()
        jpeg = name.lower().endswith((".jpg", ".jpeg"))
        (image.convert("RGB") if jpeg else image).save(file, "JPEG" if jpeg else "PNG")
        return file.getvalue()

    def on_input(self) -> NoReturn:
        raise RuntimeError(NO_INPUT)
