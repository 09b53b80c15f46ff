"""What a running step does to the server, in either kind of sandbox: output, tool calls and files."""

import codecs
import time
from collections.abc import Callable
from typing import Any

from stepglass.sandbox.contract import Step
from stepglass.sandbox.failures import CAUSES
from stepglass_tools.base.errors import ToolError

WRITE_SECONDS = 1 / 30
SHOWN_BYTES = 16 * 1024  # the least that a picture or table counts as
TRANSFER = "transfer_to_agent"


class OutputBuffer:
    """Passes printed text on: the first at once, then at most 30 times a second."""

    def __init__(self, write: Callable[[str], None], most_bytes: float) -> None:
        self.room = most_bytes
        self._write = write
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._waiting: list[str] = []
        self._due = 0.0

    def add(self, data: bytes) -> None:
        if data and self.room > 0:
            self._waiting.append(self._decoder.decode(data[: int(self.room)]))
        self.room -= len(data)
        if time.monotonic() >= self._due:
            self.flush()

    def count(self, size: int) -> bool:
        """Charges for a picture or table, and says whether there was room."""
        self.room -= max(size, SHOWN_BYTES)
        return self.room >= 0

    def flush(self) -> None:
        text, self._waiting = "".join(self._waiting), []
        if text:
            self._due = time.monotonic() + WRITE_SECONDS
            self._write(text)


def call_tool(
    step: Step, name: str, args: list[Any], kwargs: dict[str, Any], cwd: str = ""
) -> tuple[str | None, Any]:
    """The kind of error and its message, or None and the result."""
    if name not in step.signatures and name not in ("_tables_of", "_install"):
        return "ToolError", f"There is no tool {name} in this step."
    try:
        return None, step.call(name, tuple(args), kwargs, cwd)
    except TypeError as error:
        return "TypeError", str(error)
    except ToolError as error:
        causes = (cause.__name__ for cause in CAUSES if isinstance(error.__context__, cause))
        return next(causes, "ToolError"), str(error)
    except Exception as error:
        return "ToolError", f"{type(error).__name__}: {error}"


def transfer_target(args: list[Any], kwargs: dict[str, Any]) -> str:
    return str(next(iter([*args, *kwargs.values()]), ""))
