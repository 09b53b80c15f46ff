"""One of Monty's errors as a Failure."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_monty import MontyError

from stepglass.core.types import Failure
from stepglass.sandbox import hints
from stepglass.sandbox.contract import Step
from stepglass.sandbox.failures import over
from stepglass.sandbox.monty.step import MontyStep
from stepglass.sandbox.worker.explain import MESSAGE_CHARACTERS, format_frames
from stepglass_tools.base.folder import WorkFolder
from stepglass_tools.base.text import clip

SUBSET = "This Python is a subset with few modules and no network. Use plain lists, dicts and your tools."
PRELUDE = "<python-input-0>"


def explain(
    error: MontyError,
    step: Step,
    running: MontyStep,
    scope_of: Callable[[list[str]], dict[str, Any]],
    folder: Path,
    limits: Mapping[str, Any],
) -> Failure:
    cause = error.exception()
    kind, message = (
        type(cause).__name__,
        clip(str(error).partition(": ")[2] or str(error), MESSAGE_CHARACTERS),
    )
    own = [frame for frame in getattr(error, "traceback", list)() if frame.filename != PRELUDE]
    lines = dict(enumerate(step.code.split("\n"), 1))
    frames, line = [], None
    for frame in own:
        here = frame.filename == own[0].filename
        line = frame.line if here else line
        text = lines.get(frame.line, "") if here else frame.source_line or ""
        frames.append(
            (
                f"<step {step.key}>" if here else "<earlier step>",
                frame.line,
                frame.function_name or "<module>",
                text,
            )
        )
    failure = Failure(kind, message, line, format_frames(frames))
    passed = None
    if kind == "MemoryError":
        passed = over("MemoryLimit", limits)
    elif kind == "OSError" and "limit" in message:
        passed = over("DiskLimit", limits)
    elif running.over and message == str(running.over):
        passed = running.over.failure
    if passed:
        return replace(passed, line=line, traceback=failure.traceback)
    if message in running.tool_errors:
        kind = "ToolError"
    source = frames[-1][3] if frames else ""
    site = hints.ErrorSite(kind, message, source, scope_of(hints.names_in(source)), step.signatures)
    mend = SUBSET if kind in ("ModuleNotFoundError", "NotImplementedError") else ""
    if kind == "PermissionError":
        mend = hints.OUTSIDE
    if kind == "FileNotFoundError":
        mend = hints.missing_file(re.split("[/']", message.rstrip("'"))[-1], WorkFolder(folder).names())
    hint = re.sub(
        r"Add: \w+ (pandas|numpy|matplotlib|scipy|sympy|PIL|fractions).*", SUBSET, hints.hint(site, mend)
    )
    # Monty has no `del`.
    hint = re.sub(
        r", and run: del (\w+)",
        lambda m: f", and run: {m[1]} = _Tool({m[1]!r})" if m[1] in step.signatures else "",
        hint,
    )
    return replace(failure, kind=kind, hint=hint)
