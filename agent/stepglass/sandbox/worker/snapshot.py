"""Variables as bytes.

One pickler writes all variables in turn, so that what they share stays shared. Large pieces become blobs
named by their hash, which the server stores once.
"""

import functools
import pickle
import sys
from dataclasses import dataclass, field, replace
from typing import Any

import cloudpickle

from stepglass.core.blobs import digest
from stepglass.sandbox.contract import MB
from stepglass.sandbox.variables import CONTAINERS
from stepglass.sandbox.worker import process_state, shared_arrays
from stepglass.sandbox.worker.imports import Borrowed, Imports, Place, attributes
from stepglass.sandbox.worker.pickler import BLOB_BYTES, ExactPickler, TooLarge

LONG = 10_000
MODULE_NAMES = {"__builtins__", "__name__", "__doc__", "__package__", "__loader__", "__spec__"}
MODULE_NAMES |= {"__annotations__", "__warningregistry__"}
Piece = bytes | str  # the bytes themselves, or a blob's name
NO_MEMORY = "there was no memory left to save it"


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
        new_pickler = functools.partial(ExactPickler, modules, views)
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

    def _try(self, pickler: ExactPickler, name: str, value: Any, room: float, skipped: dict[str, str]) -> Any:
        try:
            return pickler.take(value, room)
        except TooLarge:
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
        pickler: ExactPickler,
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
