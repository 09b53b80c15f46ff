"""The queue for what does one thing at a time: the embedded model, and SQLite's writer."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class QueueEntry:
    owner: object
    round: int
    first: threading.Event = field(default_factory=threading.Event)


class FairQueue:
    """First come, first served, but owners take turns: many requests from one hold up nobody else."""

    def __init__(self) -> None:
        self._places: list[QueueEntry] = []  # the first is being served
        self._lock = threading.Lock()

    @contextmanager
    def turn(self, owner: object, waiting: Callable[[int], None] = lambda _: None) -> Iterator[None]:
        """Until its turn, `waiting` is told often how many are ahead, and may raise to leave."""
        with self._lock:
            rounds = [other.round for other in self._places if other.owner == owner]
            first = self._places[0].round if self._places else 0
            place = QueueEntry(owner, max(rounds) + 1 if rounds else first)
            self._places.insert(sum(other.round <= place.round for other in self._places), place)
        try:
            while ahead := self._ahead_of(place):
                waiting(ahead)
                place.first.wait(0.1)
            yield
        finally:
            with self._lock:
                self._places.remove(place)
                following = self._places[:1]
            for other in following:
                other.first.set()

    def _ahead_of(self, place: QueueEntry) -> int:
        with self._lock:
            return self._places.index(place)
