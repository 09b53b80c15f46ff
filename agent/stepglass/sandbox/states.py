"""A conversation's saved variables on the server's disk. The server stores these bytes and never loads them.

`<key>.state` is the state after one step. Large values are `<hash>.blob` files that states share.
"""

import contextlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import msgpack

from stepglass.core.types import Variable
from stepglass.sandbox.protocol.wire import ProtocolError

BLOCK = 4096
VERSION = 2  # of the pickles inside, which name our modules


@dataclass(frozen=True)
class State:
    kind: str  # which sort of sandbox can load it
    index: bytes = b""
    blobs: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # name: why
    variables: list[list[str]] = field(default_factory=list)

    version: int = VERSION

    def lost(self) -> list[str]:
        return [f"{name} ({why})" for name, why in self.skipped.items()]

    def listing(self) -> tuple[Variable, ...]:
        return tuple(Variable(*row) for row in self.variables if row[0] not in self.skipped)

    def given_up(self, why: str) -> "State":
        return State(self.kind, skipped={row[0]: why for row in self.variables} | self.skipped)


def _keys(folder: Path) -> list[int]:
    return sorted(int(path.stem) for path in folder.glob("*.state"))


def _read(folder: Path, key: int) -> State | None:
    """None for one that a power cut or a removed file has damaged."""
    try:
        state = State(**{"version": 1} | msgpack.unpackb((folder / f"{key}.state").read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return state if all((folder / f"{name}.blob").exists() for name in state.blobs) else None


class States:
    def __init__(self, folder: Path, most_bytes: float) -> None:
        self.folder, self._most = folder, most_bytes
        self._used: float | None = None
        self._received = 0
        self._part: tuple[str, BinaryIO] | None = None

    def newest(self) -> State | None:
        return next(filter(None, (_read(self.folder, key) for key in reversed(_keys(self.folder)))), None)

    def blob(self, name: str) -> Path:
        if not re.fullmatch("[0-9a-f]{32}", name):
            raise ProtocolError("not a blob's name")
        return self.folder / f"{name}.blob"

    def _open_part(self) -> BinaryIO:
        self.folder.mkdir(parents=True, exist_ok=True)
        return (self.folder / "part").open("wb")

    def add_chunk(self, name: str, data: bytes | memoryview) -> None:
        """A blob's chunks come in order, and one blob after another."""
        self._received += max(len(data), BLOCK)
        if self._received > 2 * self._most:
            raise ProtocolError("too much to save")
        if not self._part or self._part[0] != name:
            self._finish_blob()
            self._part = name, self._open_part()
        self._part[1].write(data)

    def _finish_blob(self) -> None:
        if self._part:
            (name, file), self._part = self._part, None
            file.close()
            (self.folder / "part").replace(self.blob(name))

    def discard(self) -> None:
        """Forgets a save that did not finish."""
        with contextlib.suppress(OSError):
            if self._part:
                self._part[1].close()
        self._part, self._received = None, 0
        with contextlib.suppress(OSError):
            self._prune()

    def write(self, key: int, state: State) -> None:
        self._finish_blob()
        if not all(self.blob(name).exists() for name in state.blobs):
            raise ProtocolError("a blob is missing")
        with self._open_part() as file:
            size = file.write(msgpack.packb(vars(state)))
        (self.folder / "part").replace(self.folder / f"{key}.state")
        added, self._received = self._received + max(size, BLOCK), 0
        if self._used is None or self._used + added > self._most:
            self._prune()
        else:
            self._used += added

    def _prune(self) -> None:
        """Drops the oldest states until the rest fit, with room to spare so that this is seldom needed."""
        (self.folder / "part").unlink(missing_ok=True)
        sizes = {path.name: max(path.stat().st_size, BLOCK) for path in self.folder.iterdir()}
        files = {key: list(_files(self.folder, key)) for key in _keys(self.folder)}
        uses = Counter(name for names in files.values() for name in names)
        used = sum(sizes[name] for name in uses)
        if used > self._most:
            for key in list(files)[:-1]:
                if used <= 0.9 * self._most:
                    break
                uses.subtract(files[key])
                used -= sum(sizes[name] for name in files[key] if not uses[name])
        for name in sorted(sizes, key=lambda name: name.endswith(".blob")):
            if not uses[name] and name.endswith((".state", ".blob")):
                (self.folder / name).unlink()
        self._used = used


def _files(folder: Path, key: int) -> Iterator[str]:
    """A whole state's files, its own last."""
    if state := _read(folder, key):
        yield from {f"{name}.blob" for name in state.blobs}
        yield f"{key}.state"


def branch(states: Path, key: int, target: Path) -> bool:
    """Gives `target` the states up to `key`, and says whether the one after exactly that step is there."""
    target.mkdir(parents=True, exist_ok=True)
    for older in _keys(states):
        with contextlib.suppress(FileNotFoundError):  # pruned meanwhile
            for name in _files(states, older) if older <= key else ():
                _share(states / name, target / name)
    return _read(target, key) is not None


def _share(source: Path, target: Path) -> None:
    if not target.exists():
        try:
            os.link(source, target)  # safe, as no file here is ever changed in place
        except OSError:
            Path(shutil.copyfile(source, target.with_name("part"))).replace(target)
