"""The places for workers: a total, a share for each guest, and the memory that they hold."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from stepglass.core import machine
from stepglass.core.errors import OverQuota
from stepglass.core.options import Guest
from stepglass.core.settings import Settings
from stepglass.models.embedded.memory import free_memory
from stepglass.sandbox.contract import MB, Sandbox
from stepglass.sandbox.watchdog import PRELOADED

MEMORY_SHARE = 0.75  # of the machine's, for all workers
RESERVE = 0.1  # the share of the machine's memory, up to 1 GB, that workers leave free
SHARED_SECONDS = 10  # between looks at how much of its memory a busy worker shares
MOST_FROZEN = 256  # each is still a process, which the server watches
GAVE_WAY = (
    "Too many runs were waiting for a decision in the middle of a step, so this one ended. Continue it."
)


class NoPlace(OverQuota):
    pass


@dataclass(eq=False)
class Place:
    """The right of one sandbox to a worker. With no users it is idle, and gives way to who needs it."""

    sandbox: Sandbox
    close_tools: Callable[[], None] = lambda: None
    guest: Guest | None = None
    users: int = 0
    since: float = 0  # when its last user came or left
    halt: Callable[[str], None] | None = None  # ends the run that it serves, also one that waits
    blocked: int = 0  # how many decisions its step is waiting for
    frozen: bool = False  # it gave way in mid-step, where nothing can be saved, and keeps only its memory
    _shared: tuple[int, float, int] = (0, 0, 0)  # of which process, measured when, and how many bytes
    _suspended: psutil.Process | None = None

    def freeze(self) -> None:
        self.frozen = True
        with suppress(psutil.Error):
            # One that its sandbox has suspended is not ours to resume.
            if (pid := self.sandbox.pid) and (
                process := psutil.Process(pid)
            ).status() != psutil.STATUS_STOPPED:
                process.suspend()
                self._suspended = process

    def thaw(self) -> None:
        process, self._suspended, self.frozen = self._suspended, None, False
        with suppress(psutil.Error):
            if process:
                process.resume()

    def resident(self) -> int:
        """Quick to get, and too high: it counts the libraries that all workers share."""
        with suppress(psutil.Error):
            if pid := self.sandbox.pid:
                return int(psutil.Process(pid).memory_info().rss)
        return 0

    def memory(self) -> int:
        """Its own. Finding what it shares means a walk through all its pages, so that is seldom done."""
        (known, measured, shared), now = self._shared, time.monotonic()
        stale = now - measured > SHARED_SECONDS if self.users else measured < self.since
        if (pid := self.sandbox.pid) and (pid != known or stale):
            shared = 0
            with suppress(psutil.Error):
                info = psutil.Process(pid).memory_full_info()
                shared = min(max(info.rss - info.uss, 0), PRELOADED)
            self._shared = pid, now, shared
        return max(self.resident() - shared, 0)


class WorkerPool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._places: set[Place] = set()
        self._lock = threading.Lock()
        self._shares = settings.shares(settings.workers, 2, 3)  # at least an agent and a helper
        self._frozen_shares = settings.shares(MOST_FROZEN, 1, 1)
        whole = machine.memory_mb() * MB
        self._memory = (settings.total_memory_mb or 0) * MB or int(MEMORY_SHARE * whole)
        self._reserve = min(RESERVE * whole, 2**30)

    def most_for(self, guest: Guest | None) -> int:
        return min(self._settings.workers, *self._shares) if guest else self._settings.workers

    def check(self, guest: Guest | None) -> None:
        """Refuses whom `take` would refuse now."""
        with self._lock:
            self._giving_way(guest, set(self._places))

    def take(self, place: Place, guest: Guest | None) -> None:
        with self._lock:
            leaving = [] if place.users else self._make_room(place, guest)
            self._places = self._places | {place}
            place.guest, place.users, place.since = guest, place.users + 1, time.monotonic()
        for other in leaving:
            self._dismiss(other, GAVE_WAY)

    def take_back(self, place: Place) -> None:
        """For one that is in use, and may have been frozen."""
        with self._lock:
            leaving = self._make_room(place, place.guest) if place.frozen else []
            place.thaw()
        for other in leaving:
            self._dismiss(other, GAVE_WAY)

    @contextmanager
    def blocking(self, places: Sequence[Place]) -> Iterator[None]:
        """Meanwhile they may be frozen, to let another work."""
        with self._lock:
            for place in places:
                place.blocked += 1
        try:
            yield
        finally:
            with self._lock:
                for place in places:
                    place.blocked -= 1

    def give_back(self, place: Place) -> None:
        with self._lock:
            place.users, place.since = place.users - 1, time.monotonic()
            place.thaw()
            dismissed = place not in self._places
        if dismissed:
            self._vacate_soon(place)

    def vacate(self, place: Place) -> None:
        """Ends the worker, unless it is in use. Its variables come back with the next step."""
        with self._lock:
            if place.users:
                return
            self._places = self._places - {place}
        if not place.halt:
            place.close_tools()
        place.sandbox.release()

    def watch(self) -> None:
        self._share_cpu()
        self._relieve_memory()

    def _share_cpu(self) -> None:
        """An address with several workers in use gets about the CPU time of one. They stay niced."""
        busy = [place for place in self._places if place.users and place.guest and not place.frozen]
        counts = Counter(place.guest.address for place in busy if place.guest)
        for place in busy:
            if place.guest and (count := counts[place.guest.address]) > 1 and (pid := place.sandbox.pid):
                with suppress(psutil.Error, ValueError):
                    if psutil.POSIX:  # where each step of niceness is a factor of 1.25
                        process, wanted = psutil.Process(pid), psutil.Process().nice() + math.log(count, 1.25)
                        process.nice(max(process.nice(), min(round(wanted), 19)))

    def _relieve_memory(self) -> None:
        """Idle workers go first, the longest idle before others. Then the largest of a guest's runs ends."""
        least = self._settings.memory_mb * MB + PRELOADED
        shares = self._settings.shares(self._memory, least, 2 * least)
        resident = {place: place.resident() for place in self._places}
        for guest in {place.guest for place in resident if place.guest}:
            for (whose, places), most in zip(_groups(guest, set(resident)), shares, strict=True):
                if sum(resident[place] for place in places) > most:
                    self._free(places, sum(p.memory() for p in places) - most, f"{whose} share of the memory")
        lacking = self._reserve - free_memory() if resident else 0
        if sum(resident.values()) > self._memory:
            lacking = max(lacking, sum(place.memory() for place in self._places) - self._memory)
        self._free(set(resident), lacking, "This app's memory")

    def _free(self, places: set[Place], lacking: float, what: str) -> None:
        if lacking <= 0:
            return
        places = {place for place in places & self._places if place.sandbox.has_worker}
        idle = sorted((place for place in places if not place.users), key=lambda place: place.since)
        running = sorted((p for p in places if p.users and p.guest), key=Place.memory, reverse=True)
        for place in idle + running:
            if lacking > 0:
                lacking -= place.memory()
                with self._lock:
                    if place.users and not place.guest:  # the host has just taken it
                        continue
                    self._places = self._places - {place}
                self._dismiss(place, f"{what} is used up, so this run was ended.")

    def _dismiss(self, place: Place, why: str) -> None:
        if place.users and place.guest and (halt := place.halt):
            halt(why)
        self._vacate_soon(place)

    def _vacate_soon(self, place: Place) -> None:
        """A worker first saves its variables, which takes as long as their code likes."""
        threading.Thread(target=self.vacate, args=(place,), name="vacate", daemon=True).start()

    def _make_room(self, place: Place, guest: Guest | None) -> list[Place]:
        """Gives those that have lost their place for good."""
        leaving = []
        for other in self._giving_way(guest, self._places - {place}):
            if other.users:
                other.freeze()
            if gone := self._frozen_too_many(other.guest) if other.users else other:
                self._places = self._places - {gone}
                leaving.append(gone)
        return leaving

    def _frozen_too_many(self, guest: Guest | None) -> Place | None:
        """The oldest, where guests' frozen workers pass a share or their total."""
        frozen = {place for place in self._places if place.frozen and place.guest}
        groups = [*(group for _, group in _groups(guest, frozen)), frozen] if guest else []
        for group, most in zip(groups, (*self._frozen_shares, MOST_FROZEN), strict=False):
            if len(group) > most:
                return min(group, key=lambda place: place.since)
        return None

    def _giving_way(self, guest: Guest | None, places: set[Place]) -> list[Place]:
        """Those that must leave or freeze for one more to fit."""
        places = {place for place in places if not place.frozen}
        total, leaving = self._settings.workers, list[Place]()
        limits = [(places, total, "Every worker is busy. Please try again in a moment.")]
        if guest:
            limits[:0] = [
                (group, most, f"{whose} share of {most} workers is busy. Wait for a run, or stop one.")
                for (whose, group), most in zip(_groups(guest, places), self._shares, strict=True)
            ]
        for group, most, refusal in limits:
            if len(staying := group.difference(leaving)) >= most:
                if not (willing := [place for place in staying if place.blocked or not place.users]):
                    raise NoPlace(refusal)
                leaving.append(min(willing, key=lambda p: (p.users, p.sandbox.has_worker, p.since)))
        return leaving


def _groups(guest: Guest, places: set[Place]) -> Iterator[tuple[str, set[Place]]]:
    yield "Your", {place for place in places if place.guest and place.guest.name == guest.name}
    yield "Your network's", {p for p in places if p.guest and p.guest.address == guest.address}
