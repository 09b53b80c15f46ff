"""Runs one function in a process of its own: how untrusted files are parsed."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from stepglass.sandbox.cpython.process import Process
from stepglass.sandbox.cpython.step import BROKEN, failure_of
from stepglass.sandbox.failures import OverLimit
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
        # Bytes follow the message. Inside it, they would have to be copied out again.
        raw = {place: one for place, one in enumerate(arguments) if type(one) is bytes}
        outline = [len(one) if place in raw else one for place, one in enumerate(arguments)]
        process.post(job, ["arguments", outline, list(raw)], raw=raw.values())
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
