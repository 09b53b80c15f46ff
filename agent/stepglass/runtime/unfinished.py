"""A conversation's folder and its row cannot change in one move. A mark says that one is under way."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from stepglass.core.files import Files
from stepglass.core.store import Store, StoreFull


@contextmanager
def changing(data: Path, store: Store, id: str) -> Iterator[None]:
    """Around making or deleting one. However that ends, the folder stays only if the row is there."""
    with FileLock(data / "unfinished" / id):
        try:
            yield
        finally:
            _settle(data, store, id)


def delete(data: Path, store: Store, id: str) -> None:
    try:
        with changing(data, store, id):
            store.delete(id)
    except (StoreFull, OSError):
        # Deleting needs room too, so on a full disk the files go first.
        Files(data, id).delete()
        store.delete_with_no_room(id)


def sweep(data: Path, store: Store) -> None:
    """Settles what a killed process left. A folder with no mark is never touched."""
    for mark in (data / "unfinished").glob("*"):
        with suppress(Timeout), FileLock(mark, timeout=0):
            _settle(data, store, mark.name)


def _settle(data: Path, store: Store, id: str) -> None:
    if not store.record(id):
        Files(data, id).delete()
    with suppress(OSError):
        (data / "unfinished" / id).unlink()
