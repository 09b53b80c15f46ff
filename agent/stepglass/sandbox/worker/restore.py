"""Loads what snapshot.py saved. Only a worker ever does."""

import io
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from stepglass.sandbox.worker import cell, process_state
from stepglass.sandbox.worker.imports import Imports, make_empty
from stepglass.sandbox.worker.old_names import current_name
from stepglass.sandbox.worker.tolerant import DAMAGED, TolerantLoader

Entry = tuple[str | None, Any, list[Any]]  # a name, its pickle or None if that is damaged, and its buffers
Blobs = dict[str, bytearray]
ID_CHARS = 32


def restore(
    index: bytes, version: int, blobs: Blobs, namespace: dict[str, Any], folder: str
) -> tuple[Imports, dict[str, str]]:
    """Fills the namespace and the process, and says what did not load."""
    fast, slow = (_renaming(base, version) for base in (pickle.Unpickler, pickle._Unpickler))
    saved = fast(io.BytesIO(index)).load()
    entries, sources, names, imports, borrowed, modules, old_folder, libraries = (
        saved if version > 1 else (*saved, {}, folder, b"")
    )
    imports = Imports(**vars(imports))
    imports.modules.update(_content(libraries, blobs, b"").decode().split())
    for filename, code in sources.items():
        cell.remember(filename, code)
    make_empty({name: _moved(place, old_folder, folder) for name, place in modules.items()})
    lost = imports.repeat(borrowed, namespace)
    entries = [(name, _content(stream, blobs), buffers) for name, stream, buffers in entries]
    entries = _relocated(entries, old_folder, folder, lost)
    later: dict[str, Any] = {}

    def home(name: str) -> tuple[dict[str, Any], str]:
        module, is_in_module, attribute = name.partition(":")
        if is_in_module:
            return vars(sys.modules[module]), attribute
        return (later if name in process_state.SETTINGS or "." in name else namespace), name

    try:
        _load_all(fast, entries, blobs, home)
    except BaseException:
        lost |= _load_each(TolerantLoader(slow), entries, blobs, home)
    namespace.update({name: namespace.pop(name) for name in names if name in namespace})
    for name, value in later.items():
        try:
            _set(name, value, namespace)
        except Exception as error:
            lost[name] = type(error).__name__
    return imports, lost


def _renaming(base: Any, version: int) -> Any:
    class Renaming(base):
        def find_class(self, module: str, name: str) -> Any:
            return super().find_class(*current_name(version, module, name))

    return Renaming


def _content(piece: bytes | str, blobs: Blobs, damaged: Any = None) -> Any:
    return blobs.get(piece, damaged) if isinstance(piece, str) else piece


def _moved(place: Any, old: str, new: str) -> Any:
    if isinstance(place, tuple | list):
        return [_moved(one, old, new) for one in place]
    return place and place.replace(old, new, 1)


def _relocated(entries: list[Entry], old_folder: str, folder: str, lost: dict[str, str]) -> list[Entry]:
    """A branch has another working folder, and paths that the code holds must lead into it."""
    if old_folder == folder:
        return entries
    # Only the conversation's id differs, and a Path is pickled in its parts. The length stays the same.
    old, new = (Path(one).parent.name.encode(errors="replace") for one in (old_folder, folder))
    if len(old) != ID_CHARS or len(new) != ID_CHARS:
        return entries
    if Path(old_folder).parents[1] == Path(folder).parents[1]:
        wide = [one.decode().encode("utf-32-le") for one in (old, new)]  # as in numpy's text
        return [(name, data and data.replace(old, new).replace(*wide), rest) for name, data, rest in entries]
    holding = (name for name, stream, _ in entries if name and stream and old in stream)
    lost |= {
        name: "it holds a path from before the data folder was moved" for name in holding if " " not in name
    }
    return entries


def _buffers(names: list[Any], blobs: Blobs, used: set[str], damaged: Callable[[], Any]) -> Iterator[Any]:
    for name in names:
        if name not in blobs:
            yield damaged()
            continue
        # Equal arrays have one blob, but each needs memory of its own.
        yield bytearray(blobs[name]) if name in used else blobs[name]
        used.add(name)


def _load_all(unpickler: Any, entries: list[Entry], blobs: Blobs, home: Callable[[str], Any]) -> None:
    wanted = [name for _, _, buffers in entries for name in buffers]
    if not blobs.keys() >= set(wanted):
        raise ValueError(DAMAGED)
    file = io.BytesIO(b"".join(stream for _, stream, _ in entries))
    loader = unpickler(file, buffers=_buffers(wanted, blobs, set(), bytes))
    for name, _, _ in entries:
        value = loader.load()
        if name:
            place, key = home(name)
            place[key] = value


def _load_each(
    loader: TolerantLoader, entries: list[Entry], blobs: Blobs, home: Callable[[str], Any]
) -> dict[str, str]:
    """The slow way, for when one of them does not load."""
    values, used = {}, set[str]()
    for name, stream, buffers in entries:
        if name is None:
            loader.count_from(stream)
            continue
        values[name] = loader.broken(DAMAGED)
        with suppress(Exception):
            if stream is not None:
                values[name] = loader.load(
                    stream, _buffers(buffers, blobs, used, lambda: loader.broken(DAMAGED))
                )
        place, key = home(name)
        place[key] = values[name]
    failures = loader.failures()
    lost = {name: failures[id(value)] for name, value in values.items() if id(value) in failures}
    for place, key in map(home, lost):
        del place[key]
    return lost


def _set(name: str, value: Any, namespace: dict[str, Any]) -> None:
    if name in process_state.SETTINGS:
        return process_state.apply(name, value)
    first, *middle, last = name.split(".")
    setattr(reduce(getattr, middle, namespace[first]), last, value)
