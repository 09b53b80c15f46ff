"""Runs one function in a process of its own: how untrusted files are parsed."""

import io
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stepglass.sandbox.cpython.process import Process
from stepglass.sandbox.cpython.step import BROKEN, failure_of
from stepglass.sandbox.failures import OverLimit
from stepglass.sandbox.protocol import wire
from stepglass.sandbox.watchdog import Watchdog
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.stop import Stop

TICK = 0.05


def run_isolated(
    process: Process,
    limits: Mapping[str, Any],
    confined: bool,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    stop: Stop | None,
    reads: list[str],
) -> Any:
    # A file's tables are often larger than the file, and have to fit in a worker's memory twice.
    limits = process.receiver.limits = {
        **limits,
        "value_mb": max(limits["value_mb"], limits["memory_mb"] / 2),
    }
    watchdog = Watchdog(process.pid, None, limits, limits["parse_seconds"])
    try:
        file = getattr(sys.modules[function.__module__], "__file__", None)
        job = ["isolate", dict(limits), confined, function.__module__, file, function.__name__, reads]
        _hand_over(process, job, arguments)
        while not (message := process.poll(TICK)[1]):
            if stop:
                stop.check()
            if kind := watchdog.passed():
                raise OverLimit("ParseLimit" if kind == "TimeLimit" else kind, limits)
    except BROKEN as error:
        raise ToolError(f"It could not be read. {failure_of(error, process, limits).message}") from None
    finally:
        process.end_soon()
    if message[0] != "result":
        raise ToolError(str(message[-1])[:2000])
    return message[-1]


def _hand_over(process: Process, job: list[Any], arguments: Sequence[Any]) -> None:
    """Bytes follow the message, so that they need not be copied out of it. An open file goes as it is."""
    files = {place: one for place, one in enumerate(arguments) if isinstance(one, io.BufferedReader)}
    raw = {place: one for place, one in enumerate(arguments) if type(one) is bytes}
    if os.name != "posix":
        for place, file in files.items():
            file.seek(0)
            raw[place] = file.read()
        files = {}
    outline = [len(raw[n]) if n in raw else None if n in files else one for n, one in enumerate(arguments)]
    process.send(wire.pack([*job, list(files)]), [file.fileno() for file in files.values()])
    process.post(["arguments", outline, list(raw)], raw=raw.values())
