"""A tool runs in the server, so a file that it downloads or makes for the code is out of the code's reach."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from smolagents.agent_types import AgentText

from stepglass_tools.base.folder import WorkFolder

_written: ContextVar[list[str] | None] = ContextVar("written", default=None)


@contextmanager
def watching() -> Iterator[list[str]]:
    """Gathers the files that this thread writes anew, so that echoing a path gives no file away."""
    _listen()
    written: list[str] = []
    token = _written.set(written)
    try:
        yield written
    finally:
        _written.reset(token)


@cache
def _listen() -> None:
    def hear(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and (written := _written.get()) is not None:
            path, _, flags = details
            if flags & (os.O_TRUNC | os.O_EXCL) and not isinstance(path, int):
                written.append(os.fsdecode(path))

    sys.addaudithook(hear)


def handed_over(result: Any, written: list[str], folder: WorkFolder, names: set[str]) -> Any:
    """The result, speaking of the conversation's copies. Their names are added to `names`.

    A file is the agent's if the result is its path, or if it is temporary and the result mentions it:
    "Saved to orders.json" gives nobody the orders.
    """
    if not (type(result) in (str, AgentText) or isinstance(result, Path)):
        return result
    text = str(result)
    for given in dict.fromkeys(written):
        with suppress(OSError, ValueError):
            path = Path(given).resolve()
            mention = re.compile(rf"(?<![\w./-]){re.escape(given)}(?![\w/-]|\.\w)")
            is_whole = len(text) < 1000 and Path(text).resolve() == path
            is_mentioned = path.is_relative_to(Path(tempfile.gettempdir()).resolve()) and mention.search(text)
            if (is_whole or is_mentioned) and not path.is_relative_to(folder.root.resolve()):
                with path.open("rb") as file:
                    names.add(name := folder.add(path.name, file))
                text = name if is_whole else name.join(mention.split(text))
    return result if text == str(result) else Path(text) if isinstance(result, Path) else text
