"""The disk's shares: what a guest and their address have stored, and what the disk must keep free."""

import shutil
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from cachetools import LRUCache

from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.options import Guest
from stepglass.core.settings import ADDRESS_SHARES, Settings
from stepglass.core.store import Store
from stepglass.sandbox.contract import MB

RESERVE = 0.1  # the share of the disk, up to 2 GB, that guests leave free


class NoRoom(Refused):
    pass


class DiskShares:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._sizes: LRUCache[str, tuple[int, int]] = LRUCache(100_000)  # at which seq, and how many bytes
        self._coming: Counter[Guest] = Counter()
        self._running: dict[str, tuple[Guest, Callable[[str], None]]] = {}
        self._lock = threading.Lock()

    @contextmanager
    def reserving(self, guest: Guest, size: int) -> Iterator[None]:
        """Around storing that many bytes, so that several messages cannot each count on the same room."""
        with self._lock:
            self._coming[guest] += size
        try:
            self.check(guest)
            yield
        finally:
            with self._lock:
                self._coming -= Counter({guest: size})

    def check(self, guest: Guest) -> None:
        with self._lock:
            coming = self._coming.copy()
        most = self._settings.visitor_disk_mb
        mine = sum(size for other, size in coming.items() if other.name == guest.name)
        if mine + self._stored([guest.name, *guest.owners]) > most * MB:
            raise NoRoom(f"Your files would take over {most:,} MB. Delete a conversation first.")
        near = sum(size for other, size in coming.items() if other.address == guest.address)
        most *= ADDRESS_SHARES
        if near + self._stored(self._store.owners_at(guest.address)) > most * MB:
            raise NoRoom(f"Your network's files would take over {most:,} MB. Delete a conversation first.")
        if coming.total() > self.room():
            raise NoRoom("This app's disk is nearly full. Delete a conversation, or come back later.")

    def room(self) -> float:
        """What all guests together may still store."""
        disk, wanted = shutil.disk_usage(self._settings.data), self._settings.free_disk_mb
        return disk.free - (wanted * MB if wanted else min(RESERVE * disk.total, 2**31))

    @contextmanager
    def watching(self, id: str, guest: Guest, halt: Callable[[str], None]) -> Iterator[None]:
        self._running[id] = guest, halt
        try:
            yield
        finally:
            del self._running[id]

    def enforce(self) -> None:
        """Ends the runs of guests who have passed a share since they began."""
        running = self._running.copy()
        with self._lock:
            for id in running:  # its files may grow while its log does not
                self._sizes.pop(id, None)
        for guest in {guest for guest, _ in running.values()}:
            try:
                self.check(guest)
            except NoRoom as refusal:
                for halt in (halt for whose, halt in running.values() if whose == guest):
                    halt(str(refusal))

    def _stored(self, owners: Sequence[str]) -> int:
        total = 0
        for id, seq in self._store.last_seqs(owners).items():
            with self._lock:
                measured_at, size = self._sizes.get(id, (-1, 0))
            if measured_at != seq:
                size = Files(self._settings.data, id).size() + self._store.log_size(id)
                with self._lock:
                    self._sizes[id] = seq, size
            total += size
        return total
