"""Tool calls from the sandbox: each runs in the server, and shows in its step."""

import reprlib
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from itertools import accumulate
from typing import Any

from stepglass.core import events as ev
from stepglass.core.redaction import without_secrets
from stepglass.loop.install import install
from stepglass.loop.span import OpenStep
from stepglass_tools.base.context import ToolContext, using
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.function import Function
from stepglass_tools.base.stop import Stop, Stopped
from stepglass_tools.formats.reading import tables_of

# For helper agents, which nest their steps in the one that called them.
calling_step: ContextVar[OpenStep] = ContextVar("calling_step")


def describe(value: Any) -> str:
    if isinstance(getattr(value, "shape", None), tuple) and value.shape:
        return f"<{type(value).__name__} {' × '.join(map(str, value.shape))}>"
    if hasattr(value, "getbands"):
        return f"<image {value.width} × {value.height}>"
    short = reprlib.Repr()
    short.maxstring = short.maxother = 300
    return short.repr(value)


class ToolDispatcher:
    """Serves one step. Whatever is still running when the step ends is stopped."""

    def __init__(self, step: OpenStep, tools: Mapping[str, Function]) -> None:
        self._step, self.tools = step, tools
        self.stop = Stop()
        self._notes: dict[str, str] = {}  # each as it is told, and its own words
        # Tools run in the server, where a visitor's hundred threads would crowd out everyone else's few.
        settings = step.span.run.settings
        self._turn = threading.Semaphore(settings.parallel) if settings.public else nullcontext()

    def notes(self, output: str, room: int) -> str:
        """What the tools have to tell, once each, less what the code has printed itself."""
        new = [note for note, text in list(self._notes.items()) if text not in output]
        fitting = sum(size <= room for size in accumulate(len(note) + 1 for note in new))
        more = [f"… and {len(new) - fitting:,} more notes from tools."] if fitting < len(new) else []
        return "\n".join(new[:fitting] + more)

    def __call__(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], cwd: str = "") -> Any:
        with self._turn:
            if self.stop.is_set():
                raise ToolError("Stopped.")
            return self._step.span.run.context.copy().run(self._call, name, args, kwargs, cwd)

    def _call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], cwd: str) -> Any:
        step = self._step
        tool: Callable[..., Any]
        if name == "_tables_of":
            name, tool = "tables", tables_of
        elif name == "_install":
            name, tool = "install", partial(install, step)
        elif name in self.tools:
            tool = self.tools[name]
        else:
            raise ToolError(f"You have no tool {name}. Yours are: {', '.join(self.tools) or 'none'}.")
        given = [describe(value) for value in args] + [f"{key}={describe(v)}" for key, v in kwargs.items()]
        call = step.emit(ev.ToolCalled(name=name, arguments=", ".join(given)[:2000])).seq
        began, problem = time.monotonic(), ""
        calling_step.set(step)
        try:
            with using(self.context(cwd)):
                return tool(*args, **kwargs)
        except Stopped:
            problem = "Stopped."
            raise ToolError(problem) from None
        except BaseException as error:  # a tool's sys.exit() too
            named = "" if isinstance(error, ToolError | TypeError) else f"{type(error).__name__}: "
            # A user's own tool may let a key slip into an error, in a URL for example.
            problem = without_secrets(f"{named}{error}")[:4000] or type(error).__name__
            raise (TypeError if isinstance(error, TypeError) else ToolError)(problem) from None
        finally:
            step.emit(ev.ToolReturned(call=call, seconds=time.monotonic() - began, error=problem))

    def context(self, cwd: str = "") -> ToolContext:
        run = self._step.span.run
        return ToolContext(
            folder=run.files.work.seen_from(cwd),
            options=run.settings,
            stop=self.stop,
            progress=self._step.status,
            isolate=partial(run.sandboxes.isolate, stop=self.stop),
            ask=partial(self._step.ask, stop=self.stop),
            note=self._note,
        )

    def _note(self, text: str, about: str = "") -> None:
        self._notes[without_secrets(f"{about}: {text}" if about else text)] = text
