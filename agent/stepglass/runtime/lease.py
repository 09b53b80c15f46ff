"""All that a run holds: its conversation's lock, its workers' places and its entry in the quota."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.runtime.quota import Quota
from stepglass.runtime.services import Services
from stepglass.runtime.workers import NoPlace, Place
from stepglass.sandbox.contract import Sandbox
from stepglass_tools.base.stop import Stop

RETRY_SECONDS = 0.1
HANDOVER_SECONDS = 0.5  # a run lets go of its lock only after it has logged its end


@contextmanager
def run_lock(files: Files) -> Iterator[None]:
    """Held during a run, so that another process can tell a live run from one that was cut off."""
    lock = FileLock(files.root / "running", timeout=HANDOVER_SECONDS, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise Refused(
            "This conversation is running in another process. Open it when that has ended."
        ) from None
    try:
        yield
    finally:
        lock.release()


class Lease:
    def __init__(self, services: Services, place: Place, quota: Quota | None) -> None:
        self.quota = quota
        self._pool, self._disk, self._place = services.workers, services.disk, place
        self._guest = quota.guest if quota else None
        self._held = ExitStack()
        self._seated = False
        self._helpers: dict[Place, int] = {}  # with how deep each is nested
        self._deciding: list[float] = []  # since when each helper has waited for a decision

    @contextmanager
    def taking(self, files: Files, halt: Callable[[str], None]) -> Iterator[None]:
        """Around a run's start. If that fails, nothing is held or counted. Else `returning` must follow."""
        with ExitStack() as held:
            held.enter_context(run_lock(files))
            held.callback(self._leave)
            self._sit()
            self._place.halt = halt
            with ExitStack() as undo:
                if self.quota:
                    undo.callback(self.quota.refund, self.quota.admit())
                    held.enter_context(self._disk.watching(files.root.name, self.quota.guest, self._halt))
                yield
                undo.pop_all()
            self._held = held.pop_all()

    @contextmanager
    def returning(self) -> Iterator[None]:
        """Around a run's last event. Whoever hears of that finds the place free."""
        with self._held:
            self._leave()
            yield

    @contextmanager
    def waiting(self, mid_step: bool, stop: Stop, status: Callable[[str], None]) -> Iterator[None]:
        """While a person decides. In mid-step, as for a helper or install(), no worker can be saved."""
        if mid_step:
            self._deciding.append(began := time.monotonic())
            self._place.blocked_since = min(self._deciding)
            try:
                yield
            finally:
                self._deciding.remove(began)
                self._place.blocked_since = min(self._deciding, default=None)
            return
        self._stand()
        yield
        with suppress(NoPlace):
            return self._sit()
        status("Waiting for a free worker")
        while not self._seated:
            stop.sleep(RETRY_SECONDS)
            with suppress(NoPlace):
                self._sit()
        status("")

    @contextmanager
    def helper(self, sandbox: Sandbox, depth: int, stop: Stop) -> Iterator[None]:
        """A place for a helper's worker, which ends with the block."""
        place = Place(sandbox, halt=self._place.halt)
        while not place.users:
            # Only one that is at least as deep is sure to end without this one.
            ahead = any(other >= depth for other in self._helpers.copy().values())
            try:
                self._pool.take(place, self._guest)
            except NoPlace as refusal:
                stop.sleep(RETRY_SECONDS)
                if not ahead and not any(other >= depth for other in self._helpers.copy().values()):
                    raise Refused(f"There is no worker for a helper. {refusal}") from None
        self._helpers[place] = depth
        try:
            yield
        finally:
            self._pool.give_back(place)
            self._pool.vacate(place)
            del self._helpers[place]

    def _halt(self, why: str) -> None:
        """A run that waits for a decision is adding nothing."""
        if self._seated and (halt := self._place.halt):
            halt(why)

    def _sit(self) -> None:
        self._pool.take(self._place, self._guest)
        self._seated = True

    def _stand(self) -> None:
        if self._seated:
            self._seated = False
            self._pool.give_back(self._place)

    def _leave(self) -> None:
        self._place.halt = None
        self._stand()
