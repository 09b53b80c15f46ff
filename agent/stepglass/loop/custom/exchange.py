"""What passes between code and the user's tools, which under smolagents share a process."""

import dataclasses
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from types import GeneratorType, SimpleNamespace
from typing import Any

from pydantic import BaseModel
from smolagents import MultiStepAgent

from stepglass.loop.custom.written_files import handed_over, watching
from stepglass.sandbox.contract import Handle, Opaque
from stepglass.sandbox.protocol import values
from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.folder import WorkFolder

MOST_HELD = 10_000
MOST_LISTED = 100_000
DEEPEST = 20
LAZY = (GeneratorType, map, filter, zip, enumerate, range)
SIMPLE = frozenset({str, int, float, bool, type(None)})


class Exchange:
    """One for each conversation."""

    def __init__(self) -> None:
        self._held: dict[str, Any] = {}  # objects that cannot cross, by the key of their stand-in
        self._lock = threading.Lock()
        self._handed_over: set[str] = set()

    def for_code(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            result = self.with_files(function, *self.originals(args), **self.originals(kwargs))
            return self.stand_ins(_listed(result) if isinstance(result, LAZY) else result)

        return call

    def with_files(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        folder = current().folder
        args = tuple(self._found(value, folder) for value in args)
        kwargs = {key: self._found(value, folder) for key, value in kwargs.items()}
        with watching() as written:
            result = function(*args, **kwargs)
        return handed_over(result, written, folder, self._handed_over)

    def _found(self, value: Any, folder: WorkFolder) -> Any:
        if type(value) is not str:
            return value
        if value in self._handed_over:
            return str(folder.root.resolve() / folder.cwd / value)
        # A branch remembers full paths that lead to the conversation which it came from.
        own = folder.root.resolve().parent
        if value.startswith(str(own.parent)) and not Path(value).is_relative_to(own):
            raise ToolError(f"That is another conversation's file. Give its name alone: {Path(value).name}")
        return value

    def stand_ins(self, value: Any, depth: int = 0) -> Any:
        """With a Handle in place of each object that is not data."""
        if type(value) in SIMPLE or isinstance(value, Opaque | Handle):
            return value
        if depth < DEEPEST and type(value) in (list, tuple, dict):
            return _mapped(value, lambda item: self.stand_ins(item, depth + 1))
        if isinstance(value, Sequence) and hasattr(value, "_fields") and not isinstance(value, tuple):
            return self.stand_ins(tuple(value), depth)  # a database's row
        return self._hold(value, depth) if values.flatten(value)[0] == "opaque" else value

    def _hold(self, value: Any, depth: int) -> Handle:
        with self._lock:
            self._held[key := uuid.uuid4().hex] = value
            if len(self._held) > MOST_HELD:
                del self._held[next(iter(self._held))]
        fields = _fields(value) if depth < DEEPEST else {}
        return Handle(key, Opaque(*values.opaque(value)[1:]), self.stand_ins(fields, depth + 1))

    def originals(self, value: Any) -> Any:
        if isinstance(value, Handle):
            try:
                return self._held[value._key]
            except KeyError:
                raise ToolError(
                    "That object is no longer in the server. Get it from its tool again."
                ) from None
        return _mapped(value, self.originals) if type(value) in (list, tuple, dict) else value


def exchange_of(agent: MultiStepAgent) -> Exchange:
    exchange: Exchange = agent.stepglass_exchange
    return exchange


def _listed(items: Iterable[Any]) -> list[Any]:
    listed = list(islice(items, MOST_LISTED + 1))
    if len(listed) > MOST_LISTED:
        raise ToolError(f"The tool yields over {MOST_LISTED:,} items. Ask it for fewer.")
    return listed


def _mapped(items: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(items, Mapping):
        return {key: change(item) for key, item in items.items()}
    return type(items)(map(change, items))


def _fields(value: Any) -> dict[str, Any]:
    """Only a record's, and only those that its text shows: another object's attributes may hold a key."""
    if isinstance(value, BaseModel):
        names = [name for name, field in type(value).model_fields.items() if field.repr]
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value) if field.repr]
    else:
        names = list(vars(value)) if isinstance(value, SimpleNamespace) else []
    return {name: getattr(value, name, None) for name in names if not name.startswith("_")}
