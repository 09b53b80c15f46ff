"""An exception as a Failure that speaks of the agent's code only."""

import errno
import linecache
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from stepglass.core.types import Failure
from stepglass.sandbox import hints
from stepglass.sandbox.failures import OverLimit, over
from stepglass.sandbox.libraries import importable
from stepglass.sandbox.worker.cell import PREFIX
from stepglass_tools.base.folder import WorkFolder
from stepglass_tools.base.text import clip

MESSAGE_CHARACTERS = 4000
FRAMES = 8
NETWORK = {"socket", "urllib", "http", "requests", "httpx", "urllib3", "aiohttp"}
PROGRAMS = {"subprocess", "multiprocessing", "pty"}


def format_frames(frames: list[tuple[str, int, str, str]]) -> str:
    """Each frame is a file name, a line number, a function and the line's text."""
    lines = [
        f'  File "{filename}", line {number}, in {function}\n    {clip(text.strip(), 300)}'
        for filename, number, function, text in frames
    ]
    if len(lines) > FRAMES:
        lines[FRAMES // 2 : -FRAMES // 2] = [f"  … {len(lines) - FRAMES} more calls …"]
    return "\n".join(["Traceback (most recent call last):", *lines]) if lines else ""


def explain(
    error: BaseException,
    filename: str,
    signatures: Mapping[str, str],
    limits: Mapping[str, Any],
    confined: bool,
) -> Failure:
    kind = type(error).__name__
    if isinstance(error, SyntaxError) and error.filename == filename:
        return syntax_failure(error, linecache.getline(filename, error.lineno or 0))
    own = [
        (frame, number)
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename.startswith(PREFIX)
    ]
    frames = [
        (
            frame.f_code.co_filename,
            number,
            frame.f_code.co_name,
            linecache.getline(frame.f_code.co_filename, number),
        )
        for frame, number in own
    ]
    line = next((number for name, number, _, _ in reversed(frames) if name == filename), None)
    if limit := _limit_passed(error, limits):
        return replace(limit, line=line, traceback=format_frames(frames))
    try:
        message = clip(str(error), MESSAGE_CHARACTERS)
    except Exception:
        message = ""
    scope: dict[str, Any] = {}
    for frame, _ in own[-2:]:  # a comprehension has a frame of its own
        scope |= frame.f_globals | dict(frame.f_locals)
    source = frames[-1][3] if frames else ""
    site = hints.ErrorSite(kind, message, source, scope, signatures)
    try:
        mend = (confined and _refusal(error, site)) or _mend(error)
    except Exception:
        mend = ""
    return Failure(kind, message, line, format_frames(frames), hints.hint(site, mend))


def syntax_failure(error: SyntaxError, text: str) -> Failure:
    place = f"  line {error.lineno}\n    {clip(text.rstrip(), 300)}"
    if error.offset and error.offset < 300:
        place += f"\n    {' ' * (error.offset - 1)}^"
    hint = "None of the step ran."
    if text.lstrip().startswith(("!", "%", "pip ")):
        hint = f"This is plain Python, with no shell commands or magics. {hint}"
    return Failure(type(error).__name__, error.msg, error.lineno, place, hint)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _limit_passed(error: BaseException, limits: Mapping[str, Any]) -> Failure | None:
    if isinstance(error, OverLimit):
        return error.failure
    code = error.errno if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or code == errno.ENOMEM:
        return over("MemoryLimit", limits)
    return over("DiskLimit", limits) if code == errno.EFBIG else None


def _refusal(error: BaseException, site: hints.ErrorSite) -> str:
    for cause in _chain(error):
        if not isinstance(cause, OSError):
            continue
        frames = traceback.walk_tb(cause.__traceback__)
        modules = {str(frame.f_globals.get("__name__")).partition(".")[0] for frame, _ in frames}
        if modules & PROGRAMS:
            return hints.NO_PROGRAMS
        if modules & NETWORK or "socket" in site.source:
            return hints.no_network(site.signatures)
        if isinstance(cause, PermissionError) or cause.errno == errno.EXDEV:
            if cause.errno == errno.EPERM and (cause.filename2 or "fifo" in site.source):
                return "The sandbox cannot make links or pipes. Copy the file."
            return hints.OUTSIDE if cause.filename and "spawn" not in site.source else hints.NO_PROGRAMS
    return ""


def _mend(error: BaseException) -> str:
    if isinstance(error, FileNotFoundError):
        return hints.missing_file(error.filename, WorkFolder(Path.cwd()).names())
    if isinstance(error, ModuleNotFoundError):
        return f'There are {", ".join(importable())}. install("name") adds a package. Tools need no import.'
    if isinstance(error, AttributeError) and error.name:
        names = [name for name in dir(error.obj) if not name.startswith("_")]
        if isinstance(error.obj, dict) and error.name in error.obj:
            return f"It is a dict: write [{error.name!r}]."
        return hints.closest(error.name, names)
    if isinstance(error, UnicodeDecodeError):
        return "The file is not in that encoding. Open it with another, or in binary mode."
    return next((advice for words, advice in hints.DEAD_ENDS.items() if words in str(error)), "")
