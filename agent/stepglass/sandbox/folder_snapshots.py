"""The working folder as part of a checkpoint: a listing of names and blobs. Only what changed is read."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import NamedTuple

import msgpack

from stepglass.core.blobs import Blobs, Damaged
from stepglass.core.types import FileVersion

FOLDER = "/"
MOST_REPLACED = 1000  # earlier versions that one step's event names
# A file that changes again within one tick of the disk's clock would look the same.
TICK_NS, COARSE_TICK_NS = 20_000_000, 2_000_000_000


class Entry(NamedTuple):
    """One file or folder in a snapshot."""

    blob: str  # FOLDER for a folder; empty for a file that could not be kept
    size: int = 0
    modified: int = 0
    changed: int = 0  # its ctime, which code cannot set; 0 where it must be read again


Listing = dict[str, Entry]


@dataclass(frozen=True)
class FolderSnapshot:
    listing: str  # the blob
    replaced: list[FileVersion]
    size: int  # of all its files
    added: int  # bytes that may be new to the store


def scan(folder: Path, most_entries: float) -> dict[str, os.stat_result]:
    """Everything below it, by its name from there. Raises OSError where it is nested too deep to be read."""
    found: dict[str, os.stat_result] = {}
    prefixes = [""]
    while prefixes and len(found) <= most_entries:
        prefix = prefixes.pop()
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder / prefix) as entries:
            for entry in entries:
                try:
                    status = found[prefix + entry.name] = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                if S_ISDIR(status.st_mode):
                    prefixes.append(f"{prefix}{entry.name}/")
    return found


def read_listing(blobs: Blobs, name: str) -> Listing:
    rows = msgpack.unpackb(b"".join(blobs.read(name)), unicode_errors="surrogateescape")
    return {file: Entry(*row) for file, row in rows.items()}


def write_out(listing: Listing, blobs: Blobs, folder: Path) -> list[str]:
    """Fills an empty folder, and names the files that cannot be had."""
    missing = []
    for name, entry in listing.items():
        path = folder / name
        if entry.blob == FOLDER:
            path.mkdir(parents=True, exist_ok=True)
            continue
        try:
            with path.open("wb") as file:
                file.writelines(blobs.read(entry.blob))
            os.utime(path, ns=(entry.modified, entry.modified))
        except Damaged:
            path.unlink()
            missing.append(name)
    return missing


class FolderSnapshots:
    def __init__(self, folder: Path, blobs: Blobs, most_bytes: float) -> None:
        self._folder, self._blobs, self._most = folder, blobs, most_bytes
        self._name = ""
        self._listing: Listing = {}

    def follow(self, listing: str | None) -> None:
        """The next snapshot is compared with this one."""
        self._name, self._listing = "", {}
        if listing:
            with suppress(Damaged):
                self._name, self._listing = listing, read_listing(self._blobs, listing)

    def gone(self) -> list[str]:
        """Files of the snapshot that is followed which the folder lacks now."""
        shown = (name for name, entry in self._listing.items() if entry.blob != FOLDER and name[0] != ".")
        return [name for name in shown if not os.path.lexists(self._folder / name)]

    def take(self, found: Mapping[str, os.stat_result], read_all: bool) -> FolderSnapshot:
        before, listing, fresh = self._listing, {}, []
        size = added = 0
        for name, status in found.items():
            entry = before.get(name)
            if not S_ISREG(status.st_mode):
                listing[name] = Entry(FOLDER if S_ISDIR(status.st_mode) else "")
                continue
            if read_all or not entry or entry[1:] != (status.st_size, status.st_mtime_ns, status.st_ctime_ns):
                blob = self._store(name) if size + status.st_size <= self._most else ""
                added += 0 if entry and entry.blob == blob else status.st_size
                entry = Entry(blob, status.st_size, status.st_mtime_ns, status.st_ctime_ns if blob else 0)
                fresh.append(name)
            listing[name] = entry
            size += entry.size if entry.blob else 0
        now = time.time_ns()
        for name in fresh:
            changed = listing[name].changed
            if now - changed < (TICK_NS if changed % 10**9 else COARSE_TICK_NS):
                listing[name] = listing[name]._replace(changed=0)
        if listing == before and self._name:
            return FolderSnapshot(self._name, [], size, 0)
        packed = msgpack.packb(listing, unicode_errors="surrogateescape")
        self._name, self._listing = self._blobs.add(packed), listing
        return FolderSnapshot(self._name, _replaced(before, listing), size, added + len(packed))

    def _store(self, name: str) -> str:
        flags = getattr(os, "O_NOFOLLOW", 0)
        try:
            file = open(self._folder / name, "rb", opener=lambda path, mode: os.open(path, mode | flags))  # noqa: SIM115
        except (FileNotFoundError, PermissionError):
            return ""
        with file:
            return self._blobs.add(file)


def _replaced(before: Listing, after: Listing) -> list[FileVersion]:
    return [
        FileVersion(name.encode(errors="replace").decode(), entry.blob, entry.size)
        for name, entry in before.items()
        if entry.blob not in ("", FOLDER, after.get(name, Entry("")).blob) and not name.startswith(".")
    ][:MOST_REPLACED]
