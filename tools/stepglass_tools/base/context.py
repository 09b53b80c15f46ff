"""What a tool may know of the call that it serves."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from stepglass_tools.base.folder import WorkFolder
from stepglass_tools.base.options import ToolOptions
from stepglass_tools.base.stop import Stop


@dataclass(frozen=True)
class ToolContext:
    folder: WorkFolder
    options: ToolOptions
    stop: Stop
    # Shows a passing line in the step: a queue position, a download.
    progress: Callable[[str], None]
    # isolate(function, *arguments) runs a module-level function in a confined, limited process.
    # A file opened with "rb" arrives as its bytes, or as a read-only mmap of them.
    isolate: Callable[..., Any]
    # ask(prompt, pictures) is a plain model call. With pictures (PNG or JPEG), a vision model answers.
    ask: Callable[[str, Sequence[bytes]], str]
    # note(text, about="") tells the model and the user something in this step, once, whatever is printed.
    note: Callable[..., None] = lambda text, about="": None


_current: ContextVar[ToolContext] = ContextVar("tool_context")


def current() -> ToolContext:
    return _current.get()


@contextmanager
def using(context: ToolContext) -> Iterator[None]:
    token = _current.set(context)
    try:
        yield
    finally:
        _current.reset(token)
