"""Loads what snapshot.py saved. Only a worker ever does."""

import io
import pickle
import pickletools
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType
from typing import Any

from stepglass.sandbox.worker import cell
from stepglass.sandbox.worker.imports import Imports
from stepglass.sandbox.worker.old_names import current_name


class _Memo(dict[int, Any]):
    """An unpickler numbers objects by its memo's length, which here can skip those of a failed variable."""

    count = 0

    def __len__(self) -> int:
        return self.count

    def __setitem__(self, number: int, value: Any) -> None:
        super().__setitem__(number, value)
        self.count = number + 1


def _unpickler(base: Any, version: int, data: Any, buffers: Any = None) -> Any:
    class Renaming(base):
        def find_class(self, module: str, name: str) -> Any:
            return super().find_class(*current_name(version, module, name))

    return Renaming(io.BytesIO(data), buffers=buffers)


Entry = tuple[str, Any, list[Any]]


def _buffers(buffers: list[Any], blobs: dict[str, bytearray], used: set[str]) -> Iterator[bytearray]:
    for name in buffers:
        # Equal arrays have one blob, but each needs memory of its own.
        yield bytearray(blobs[name]) if name in used else blobs[name]
        used.add(name)


def _load_all(
    entries: list[Entry], version: int, blobs: dict[str, bytearray], namespace: dict[str, Any]
) -> None:
    data = b"".join(stream for _, stream, _ in entries)
    wanted = [name for _, _, buffers in entries for name in buffers]
    unpickler = _unpickler(pickle.Unpickler, version, data, _buffers(wanted, blobs, set()))
    for name, _, _ in entries:
        namespace[name] = unpickler.load()


def _whole(value: Any) -> bool:
    """Whether later variables may use this part of one that failed: it cannot be half built."""
    library = isinstance(value, type | FunctionType | BuiltinFunctionType) and value.__module__ != "__main__"
    return library or type(value) in (str, bytes)


def _load_each(
    entries: list[Entry], version: int, blobs: dict[str, bytearray], namespace: dict[str, Any]
) -> list[str]:
    """The slow way, which goes on past a variable that does not load."""
    memo, lost = _Memo(), []
    for name, stream, buffers in entries:
        start = memo.count
        unpickler = _unpickler(pickle._Unpickler, version, stream, _buffers(buffers, blobs, set(blobs)))
        vars(unpickler)["memo"] = memo
        try:
            namespace[name] = unpickler.load()
        except BaseException as error:
            lost.append(f"{name} ({type(error).__name__} on loading)")
            namespace.pop(name, None)
            for number in range(start, memo.count):
                if not _whole(memo[number]):
                    del memo[number]
            memo.count = start + sum(op.name == "MEMOIZE" for op, _, _ in pickletools.genops(bytes(stream)))
    return lost


def restore(
    index: bytes, version: int, blobs: dict[str, bytearray], namespace: dict[str, Any]
) -> tuple[Imports, list[str]]:
    """Fills the namespace, and names what did not load."""
    entries, sources, names, imports, borrowed = _unpickler(pickle.Unpickler, version, index).load()
    for filename, code in sources.items():
        cell.remember(filename, code)
    lost = imports.repeat(borrowed, namespace)
    entries = [
        (name, blobs[stream] if isinstance(stream, str) else stream, rest) for name, stream, rest in entries
    ]
    try:
        _load_all(entries, version, blobs, namespace)
    except BaseException:
        lost += _load_each(entries, version, blobs, namespace)
    namespace.update({name: namespace.pop(name) for name in names if name in namespace})
    return imports, lost
