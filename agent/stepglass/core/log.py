"""One conversation's append-only log: it numbers events, stores them and tells its followers."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar, cast

from stepglass.core import events as ev
from stepglass.core.events import Event
from stepglass.core.projections import is_running
from stepglass.core.store import Store, StoreError

E = TypeVar("E", bound=ev.Base)


class Feed:
    """Events in order, for any number of followers."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events  # the stored ones: events[n].seq == n + 1
        self._lock = threading.RLock()
        self._followers: list[Callable[[Event], object]] = []
        # What a late follower needs of the unstored events of open steps.
        self._passing: dict[tuple[int, str], list[Event]] = {}

    def publish(self, event: Event) -> None:
        with self._lock:
            if isinstance(event, ev.Delta) and not event.restart:
                self._passing.setdefault((event.step, event.type), []).append(event)
            elif isinstance(event, ev.Delta | ev.Status | ev.Tail):
                self._passing[event.step, event.type] = [event]
            else:
                self.events.append(event)
                if isinstance(event, ev.Reply | ev.StepEnded):
                    self._passing = {k: kept for k, kept in self._passing.items() if k[0] != event.step}
                elif isinstance(event, ev.RunEnd):
                    self._passing = {}
            for follower in self._followers:
                follower(event)

    def _next_seq(self, event: ev.Base) -> int:
        return len(self.events) + 1 if event.stored else len(self.events)

    def watch(self, follower: Callable[[Event], object]) -> None:
        """Gives `follower` every new event for as long as this feed lives."""
        self._followers.append(follower)

    def catch_up(self, events: Iterable[Event]) -> None:
        """For a copy of a log, which may be told the same event twice."""
        with self._lock:
            for event in events:
                if event.seq == self._next_seq(event):
                    self.publish(event)

    @contextmanager
    def following(
        self, after: int, follower: Callable[[Event], object]
    ) -> Iterator[tuple[list[Event], bool]]:
        """Gives the events so far and whether a run is on; `follower`, which must be quick, gets the rest."""
        with self._lock:
            so_far = self.events[after:] + [event for kept in self._passing.values() for event in kept]
            running = is_running(self.events)
            self._followers.append(follower)
        try:
            yield so_far, running
        finally:
            with self._lock:
                self._followers.remove(follower)

    def follow(self, after: int = 0) -> Iterator[Event]:
        """The events after that seq, until the run that is on has ended."""
        inbox: queue.SimpleQueue[Event] = queue.SimpleQueue()
        with self.following(after, inbox.put) as (so_far, running):
            # A slow checkpoint may be logged after its run has ended.
            while not running and so_far and so_far[-1].type == "checkpoint":
                so_far.pop()
            yield from so_far
            while running:
                event = inbox.get()
                running = not isinstance(event, ev.RunEnd)
                yield event


class Log(Feed):
    def __init__(self, store: Store, id: str) -> None:
        super().__init__(store.load(id))
        self._store, self._id = store, id
        self._unsaved: list[Event] = []
        # The store may be slow, so it is never awaited under the lock that followers take.
        self._writing = threading.RLock()

    def add(self, event: E) -> E:
        with self._writing:
            # A lone surrogate would make every later request to the model fail.
            texts = {k: v.encode(errors="replace").decode() for k, v in vars(event).items() if type(v) is str}
            event = event.model_copy(update=texts | {"seq": self._next_seq(event), "time": time.time()})
            stamped = cast(Event, event)
            if isinstance(stamped, ev.Ended):
                # A run must be able to say that the disk is full; this is saved with the next event.
                self._unsaved.append(stamped)
                with suppress(StoreError):
                    self._save()
            elif event.stored:
                self._save(stamped)
            self.publish(stamped)
        return event

    def add_if(self, event: ev.Base, holds: Callable[[], bool]) -> bool:
        """No other event comes between the look and this one."""
        with self._writing:
            if held := holds():
                self.add(event)
        return held

    def news(self) -> list[Event]:
        """What another process has stored since this one last looked."""
        with self._writing:
            return self._store.load(self._id, len(self.events))

    def catch_up(self, events: Iterable[Event]) -> None:
        with self._writing:
            super().catch_up(events)

    def _save(self, *new: Event) -> None:
        self._store.append(self._id, [*self._unsaved, *new])
        self._unsaved = []
