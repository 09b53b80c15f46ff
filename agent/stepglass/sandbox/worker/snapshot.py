"""Variables as bytes.

One pickler writes all variables in turn, so that what they share stays shared. Large pieces become blobs
named by their hash, which the server stores once.
"""

import contextlib
import functools
import importlib.util
import io
import linecache
import marshal
import pickle
import sys
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from stepglass.core.blobs import digest
from stepglass.sandbox.contract import MB
from stepglass.sandbox.variables import CONTAINERS
from stepglass.sandbox.worker import cell, process_state, shared_arrays
from stepglass.sandbox.worker.imports import Borrowed, Imports, Place, attributes

BLOB_BYTES = 32 * 1024
LONG = 10_000
FUNCTION_FIELDS = ("defaults", "kwdefaults", "dict", "annotations", "name", "qualname", "doc", "module")
MODULE_NAMES = {"__builtins__", "__name__", "__doc__", "__package__", "__loader__", "__spec__"}
MODULE_NAMES |= {"__annotations__", "__warningregistry__"}
CachedFunction = type(functools.cache(len))
Piece = bytes | str  # the bytes themselves, or a blob's name
NO_MEMORY = "there was no memory left to save it"


class _TooLarge(BaseException):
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


def _cell() -> CellType:
    return CellType()


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _closed_file(name: object) -> io.StringIO:
    file = io.StringIO()
    vars(file)["name"] = name
    file.close()
    return file


class _Pickler(cloudpickle.Pickler):
    """Collects what it writes. The code's functions keep the live namespace, not a copy of it."""

    def __init__(self, own: Collection[str], views: dict[int, tuple[Any, ...]]) -> None:
        self._homes = {id(vars(sys.modules[name])): name for name in ("__main__", *own)}
        self._views = views
        self.chunks: list[Any] = []
        self.buffers: list[memoryview] = []
        self.room = 0.0
        self.sources: dict[str, str] = {}
        super().__init__(self, protocol=5, buffer_callback=self._buffer)

    def _count(self, size: int) -> None:
        self.room -= size
        if self.room < 0:
            raise _TooLarge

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


@dataclass
class Snapshot:
    index: bytes = b""
    blobs: dict[str, list[Any]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # name: why


def _mark(value: Any) -> tuple[int, int] | None:
    """Identifies a long container, which is slow to measure."""
    return (id(value), len(value)) if type(value) in CONTAINERS and len(value) > LONG else None


class Saver:
    def __init__(self, value_bytes: float, all_bytes: float) -> None:
        self._value_bytes, self._all_bytes = value_bytes, all_bytes
        self._large: list[str] = []
        self._refused: set[str] = set()
        self._marks: dict[str, tuple[int, int] | None] = {}
        self._too_large = f"too large to save; the cap is {value_bytes / MB:g} MB"
        self._too_many = f"all variables together pass the cap of {all_bytes / MB:g} MB"

    def save(
        self,
        namespace: dict[str, Any],
        imports: Imports,
        borrowed: Borrowed,
        modules: dict[str, Place],
        folder: str,
    ) -> Snapshot:
        variables = {name: value for name, value in list(namespace.items()) if name not in MODULE_NAMES}
        extras = list(variables), replace(imports, modules=set()), borrowed, modules, folder
        settings, unreadable = process_state.current()
        own = attributes(modules) | {name: value for name, value in variables.items() if name not in borrowed}
        views = shared_arrays.views_among(own.values())
        own |= imports.patches(namespace, borrowed, modules) | settings
        for name in modules:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        new_pickler = functools.partial(_Pickler, modules, views)
        # A pickle's bytes depend on what went before it, so large values go first and keep their order.
        order = dict.fromkeys([*(name for name in self._large if name in own), *own])
        # Finding again that a value is too large takes as long as saving the largest.
        skipped = unreadable | {
            name: self._too_large
            for name, mark in self._marks.items()
            if mark and _mark(own.get(name)) == mark
        }
        # A failure spoils the shared pickler, so those that failed before are first tried alone.
        suspects = self._refused & own.keys() - skipped.keys()
        for attempt in range(len(own) + 1):
            for name in suspects:
                self._try(new_pickler(), name, own[name], self._value_bytes, skipped)
            snapshot = self._together(
                {name: own[name] for name in order if name not in skipped},
                skipped,
                extras,
                new_pickler(),
                imports.modules,
            )
            if snapshot:
                break
            suspects = own.keys() - skipped.keys() if attempt == 1 else set()
        assert snapshot
        self._refused = set(skipped)
        self._marks = {name: _mark(own[name]) for name, why in skipped.items() if why == self._too_large}
        return snapshot

    def _try(self, pickler: _Pickler, name: str, value: Any, room: float, skipped: dict[str, str]) -> Any:
        try:
            return pickler.take(value, room)
        except _TooLarge:
            skipped[name] = self._too_large if room >= self._value_bytes else self._too_many
        except MemoryError:
            skipped[name] = NO_MEMORY
        except BaseException:
            skipped[name] = type(value).__name__
        return None

    def _together(
        self,
        values: dict[str, Any],
        skipped: dict[str, str],
        extras: tuple[Any, ...],
        pickler: _Pickler,
        libraries: set[str],
    ) -> Snapshot | None:
        snapshot = Snapshot(skipped=skipped)
        left = self._all_bytes

        def piece(chunks: list[Any]) -> Piece:
            if _size(chunks) < BLOB_BYTES:
                return b"".join(chunks)
            snapshot.blobs[name := digest(chunks)] = chunks
            return name

        entries: list[tuple[str | None, Piece, list[Piece]]] = []
        for name, value in values.items():
            taken = self._try(pickler, name, value, min(self._value_bytes, left), skipped)
            if not taken:
                return None
            chunks, buffers = taken
            left -= _size(chunks) + _size(buffers)
            entries.append((name, stream := piece(chunks), [piece([buffer]) for buffer in buffers]))
            if isinstance(stream, str):
                entries.append((None, pickler.mark(), []))
        self._large = [name for name, stream, _ in entries if name and isinstance(stream, str)]
        # The libraries may be thousands, and seldom change.
        imported = piece(["\n".join(sorted(libraries)).encode()])
        snapshot.index = pickle.dumps((entries, pickler.sources, *extras, imported))
        return snapshot


def _size(chunks: list[Any]) -> int:
    return sum(memoryview(chunk).nbytes for chunk in chunks)
