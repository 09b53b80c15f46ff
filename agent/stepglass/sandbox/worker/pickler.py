"""A pickler that brings values back as they were, where pickle and cloudpickle would not.

Saved checkpoints name the functions here: see old_names.py before moving one.
"""

import contextlib
import functools
import gc
import importlib
import importlib.util
import io
import linecache
import marshal
import pickle
import sys
from collections import defaultdict
from collections.abc import Collection
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from stepglass.sandbox.worker import cell, shared_arrays

BLOB_BYTES = 32 * 1024
FUNCTION_FIELDS = ("defaults", "kwdefaults", "dict", "annotations", "name", "qualname", "doc", "module")
CachedFunction = type(functools.cache(len))
PICKLING = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__", "__new__"}
DICT_VIEWS = {type(getattr({}, name)()): name for name in ("keys", "values", "items")}
# Objects of which the process has one, such as the generator behind random.choice.
SINGLETONS = (("random", "_inst"), ("numpy.random.mtrand", "_rand"), ("sys", "stdout"))


class TooLarge(BaseException):
    pass


def _function(code: Any, closure: Any, module: str = "__main__") -> FunctionType:
    return FunctionType(code, vars(sys.modules[module]), closure=closure)


def _module(name: str) -> ModuleType:
    return sys.modules[name]


def _code(version: bytes, data: bytes) -> CodeType:
    if version != importlib.util.MAGIC_NUMBER:
        raise ValueError("compiled by another version of Python")
    return marshal.loads(data)


def _set_fields(target: Any, fields: dict[str, Any]) -> None:
    for name, value in fields.items():
        setattr(target, name, value)


def _blank(kind: Any) -> Any:
    return kind.__new__(kind)


def _singleton(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _dict_view(owner: dict[Any, Any], name: str) -> Any:
    return getattr(dict, name)(owner)


def _fill(target: Any, state: tuple[dict[str, Any], Any]) -> None:
    """Past the class's own methods, which have done their work once already."""
    fields, content = state
    vars(target).update(fields)
    if isinstance(target, BaseException):
        target.args = content
    elif isinstance(target, dict):
        dict.update(target, content)
    else:
        list.extend(target, content)


def _plain_content(value: Any) -> Any:
    """Of a class that leaves pickling to dict, list or Exception, which call its methods again. Else None."""
    kind = type(value)
    own = (base for base in kind.__mro__ if base.__module__ != "builtins")
    if any(vars(base).keys() & PICKLING for base in own):
        return None
    if isinstance(value, Exception):
        return value.args if kind.__reduce__ is BaseException.__reduce__ else None
    return (
        dict(dict.items(value))
        if isinstance(value, dict)
        else list.copy(value)
        if isinstance(value, list)
        else None
    )


def _cell() -> CellType:
    return CellType()


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _closed_file(name: object) -> io.StringIO:
    file = io.StringIO()
    vars(file)["name"] = name
    file.close()
    return file


class ExactPickler(cloudpickle.Pickler):
    """Collects what it writes. The code's functions keep the live namespace, not a copy of it."""

    def __init__(self, own: Collection[str], views: dict[int, tuple[Any, ...]]) -> None:
        self._homes = {id(vars(sys.modules[name])): name for name in ("__main__", *own)}
        self._views = views
        self._singletons = {id(_singleton(*place)): place for place in SINGLETONS if place[0] in sys.modules}
        self.chunks: list[Any] = []
        self.buffers: list[memoryview] = []
        self.room = 0.0
        self.sources: dict[str, str] = {}
        super().__init__(self, protocol=5, buffer_callback=self._buffer)

    def _count(self, size: int) -> None:
        self.room -= size
        if self.room < 0:
            raise TooLarge

    def write(self, chunk: Any) -> None:
        self._count(memoryview(chunk).nbytes)
        self.chunks.append(chunk)

    def _buffer(self, buffer: pickle.PickleBuffer) -> bool:
        raw = buffer.raw()
        if len(raw) >= BLOB_BYTES:
            self._count(len(raw))
            self.buffers.append(raw)
        return len(raw) < BLOB_BYTES

    def take(self, value: Any, room: float) -> tuple[list[Any], list[memoryview]]:
        self.chunks, self.buffers, self.room = [], [], room
        self.dump(value)
        return self.chunks, self.buffers

    def mark(self) -> bytes:
        """A pickle that ends by fetching the newest number of the memo, for a reader that has lost count."""
        fresh: list[None] = []
        return b"".join(self.take([fresh, fresh], BLOB_BYTES)[0])

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if id(value) in self._views:
            return shared_arrays.view, self._views[id(value)]
        if shared_arrays.copies_on_write(value):
            return _blank, (kind,), value.__getstate__(), None, None, shared_arrays.set_frame
        if id(value) in self._singletons:
            return _singleton, self._singletons[id(value)]
        if kind in DICT_VIEWS:
            return _dict_view, (gc.get_referents(value)[0], DICT_VIEWS[kind])
        is_own_container = (
            isinstance(value, dict | list | Exception) and kind.__module__ in self._homes.values()
        )
        if is_own_container and (content := _plain_content(value)) is not None:
            return _blank, (kind,), (vars(value), content), None, None, _fill
        if kind is ModuleType and id(vars(value)) in self._homes:
            return _module, (self._homes[id(vars(value))],)
        if kind.__name__ == "memmap":  # it would come back cut off from its file
            raise TypeError("a mapped file")
        if kind is FunctionType and (home := self._homes.get(id(value.__globals__))):
            filename = value.__code__.co_filename
            if filename.startswith(cell.PREFIX):
                self.sources[filename] = "".join(linecache.getlines(filename))[:-1]
            fields = {f"__{name}__": getattr(value, f"__{name}__") for name in FUNCTION_FIELDS}
            return _function, (value.__code__, value.__closure__, home), fields, None, None, _set_fields
        if kind is CodeType:  # cloudpickle would drop the file name, by which tracebacks know the step
            return _code, (importlib.util.MAGIC_NUMBER, marshal.dumps(value))
        if kind is CellType:
            with contextlib.suppress(ValueError):  # it is empty
                return _cell, (), {"cell_contents": value.cell_contents}, None, None, _set_fields
            return _cell, ()
        if kind is CachedFunction and value.__module__ in self._homes.values():
            return _cached, (value.__wrapped__, value.cache_parameters())
        if kind.__reduce__ is defaultdict.__reduce__ and kind is not defaultdict:
            # Its own way drops a subclass's attributes, which breaks an openpyxl sheet.
            fields = {**getattr(value, "__dict__", {}), "default_factory": value.default_factory}
            return _blank, (kind,), fields, None, iter(value.items()), _set_fields
        if issubclass(kind, io.IOBase):
            if value.closed:
                return _closed_file, (getattr(value, "name", None),)
            if kind is io.TextIOWrapper:  # cloudpickle would read it to its end
                raise TypeError("an open file")
        return super().reducer_override(value)
