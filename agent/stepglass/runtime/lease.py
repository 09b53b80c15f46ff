"""All that a run holds: its conversation's lock, its workers' places and its entry in the quota."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from filelock import FileLock, Timeout

from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.loop.run import HelperPath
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


def _await_place(take: Callable[[], None], stop: Stop, status: Callable[[str], None]) -> None:
    with suppress(NoPlace):
        return take()
    status("Waiting for a free worker")
    while True:
        stop.sleep(RETRY_SECONDS)
        with suppress(NoPlace):
            take()
            return status("")


class Lease:
    def __init__(self, services: Services, place: Place, quota: Quota | None) -> None:
        self.quota = quota
        self._pool, self._disk, self._place = services.workers, services.disk, place
        self._guest = quota.guest if quota else None
        self._held = ExitStack()
        self._seated: set[Place] = set()  # those that this run is using
        self._paths: dict[Place, HelperPath] = {place: ()}

    @contextmanager
    def taking(self, files: Files, halt: Callable[[str], None]) -> Iterator[None]:
        """Around a run's start. If that fails, nothing is held or counted. Else `returning` must follow."""
        with ExitStack() as held:
            held.enter_context(run_lock(files))
            held.callback(self._leave)
            self._sit(self._place)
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
    def waiting(
        self, path: HelperPath, mid_step: bool, stop: Stop, status: Callable[[str], None]
    ) -> Iterator[None]:
        """While a person decides, no place is held: a worker between steps is idle, and others may freeze."""
        *callers, own = self._along(path)
        with self._pool.blocking(callers):
            if not mid_step:
                self._stand(own)
            try:
                with self._pool.blocking([own] if mid_step else []):
                    yield
                _await_place(partial(self._pool.take_back if mid_step else self._sit, own), stop, status)
            finally:
                own.thaw()

    @contextmanager
    def helper(self, sandbox: Sandbox, path: HelperPath, stop: Stop) -> Iterator[None]:
        """A place for a helper's worker, which ends with the block."""
        place = Place(sandbox, halt=self._place.halt)
        while not place.users:
            ahead = self._has_helper_as_deep(path)
            try:
                self._sit(place)
            except NoPlace as refusal:
                stop.sleep(RETRY_SECONDS)
                if not ahead and not self._has_helper_as_deep(path):
                    raise Refused(f"There is no worker for a helper. {refusal}") from None
        *callers, caller = self._along(path[:-1])
        self._paths[place] = path
        try:
            yield
        finally:
            self._stand(place)
            try:
                with self._pool.blocking(callers):
                    _await_place(partial(self._pool.take_back, caller), stop, lambda _: None)
            finally:
                caller.thaw()  # when stopped, it must be able to end its step
                self._pool.vacate(place)
                del self._paths[place]

    def _along(self, path: HelperPath) -> list[Place]:
        """The places of that agent's callers, and last its own."""
        return [place for place, start in self._paths.copy().items() if path[: len(start)] == start]

    def _has_helper_as_deep(self, path: HelperPath) -> bool:
        """Only such a one is sure to end without this one."""
        return any(len(other) >= len(path) for other in self._paths.copy().values())

    def _halt(self, why: str) -> None:
        """A run that waits for a decision between steps is adding nothing."""
        if self._seated and (halt := self._place.halt):
            halt(why)

    def _sit(self, place: Place) -> None:
        self._pool.take(place, self._guest)
        self._seated.add(place)

    def _stand(self, place: Place) -> None:
        if place in self._seated:
            self._seated.remove(place)
            self._pool.give_back(place)

    def _leave(self) -> None:
        self._place.halt = None
        self._stand(self._place)
