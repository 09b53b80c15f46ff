"""The queue for a model that does one thing at a time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class QueueEntry:
    owner: object
    round: int


class FairQueue:
    """First come, first served, but owners take turns: many requests from one hold up nobody else."""

    def __init__(self) -> None:
        self._places: list[QueueEntry] = []  # the first is being served
        self._changed = threading.Condition()

    @contextmanager
    def turn(self, owner: object, waiting: Callable[[int], None]) -> Iterator[None]:
        """Until its turn, `waiting` is told often how many are ahead, and may raise to leave."""
        with self._changed:
            rounds = [other.round for other in self._places if other.owner is owner]
            first = self._places[0].round if self._places else 0
            place = QueueEntry(owner, max(rounds) + 1 if rounds else first)
            self._places.insert(sum(other.round <= place.round for other in self._places), place)
        try:
            with self._changed:
                while ahead := self._places.index(place):
                    waiting(ahead)
                    self._changed.wait(0.1)
            yield
        finally:
            with self._changed:
                self._places.remove(place)
                self._changed.notify_all()
