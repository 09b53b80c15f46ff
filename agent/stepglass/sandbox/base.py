"""What both kinds of sandbox share: a worker that comes and goes, and a checkpoint after each step."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from stepglass.core.types import Failure, Text, Variable
from stepglass.sandbox.checkpoints import Checkpoint, Checkpoints, MemoryJournal
from stepglass.sandbox.contract import MB, Journal, Outcome, Preview, Step, Window
from stepglass.sandbox.disk import DiskUsage
from stepglass.sandbox.failures import lost_notice
from stepglass.sandbox.folder_snapshots import FolderSnapshot, FolderSnapshots
from stepglass_tools.base.stop import Stop, Stopped
from stepglass_tools.base.text import one_line

TICK = 0.05
ROLLED_BACK = "The variables are back as they were before this step. Files keep what it wrote."
MAPPED = ("memmap", "mmap")  # writing through these does not change a file's times
Lost = dict[str, str]  # a variable: why


class Unloadable(Exception):
    """Saved variables did not load."""


class BaseSandbox(ABC):
    kind: ClassVar[str]

    def __init__(
        self, folder: Path, states: Path, journal: Journal | None, limits: Mapping[str, Any]
    ) -> None:
        """With no journal it is a helper's, whose files are in its caller's checkpoint."""
        self._folder, self._limits = folder, limits
        self._checkpoints = Checkpoints(states, limits["saved_states_mb"] * MB)
        self._journal = journal or MemoryJournal()
        self._disk = DiskUsage(folder, limits["disk_mb"] * MB)
        self._snapshots = journal and FolderSnapshots(folder, self._checkpoints.blobs, limits["disk_mb"] * MB)
        self._lock = threading.Lock()
        self._closing = Stop()
        self._saving: threading.Thread | None = None
        self._values: dict[str, Any] = {}
        self._missing: Lost = {}  # variables that were lost, until the code makes them again
        self._restored: str | None = None  # what is to be said of the checkpoint that this worker began with
        self._files_bytes = 0

    @property
    @abstractmethod
    def has_worker(self) -> bool: ...

    @abstractmethod
    def _wake(self) -> bool:
        """Whether a worker is there and ready."""

    @abstractmethod
    def _begin(self, checkpoint: Checkpoint, stop: Stop) -> Lost:
        """Starts a worker from the checkpoint, and says what did not load."""

    @abstractmethod
    def _execute(self, step: Step, values: dict[str, Any]) -> tuple[Outcome, bool]:
        """Also says whether the worker came through."""

    @abstractmethod
    def _collect(self, listing: list[list[str]]) -> tuple[Checkpoint, int]:
        """Stores the worker's variables, and also says how many bytes that added. Raises OSError."""

    @abstractmethod
    def _look(self, name: str, window: Window | None) -> list[Preview]: ...

    @abstractmethod
    def _end(self) -> None: ...

    def put(self, values: Mapping[str, Any]) -> None:
        self._values.update(values)

    def run(self, step: Step) -> Outcome:
        stop = Stop()
        with step.stop.calling(stop.set), self._closing.calling(stop.set):
            try:
                with self._holding_lock(stop):
                    try:
                        self._ready(stop)
                    except OSError as error:
                        return Outcome(Failure("Crash", f"The Python process could not be started: {error}"))
                    return self._run(replace(step, stop=stop))
            except Stopped:
                return Outcome(stopped=True)

    def preview(self, name: str, window: Window | None = None) -> list[Preview]:
        if not self._lock.acquire(timeout=1):
            return [Text("A step is running. Look again when it has ended.", "notice")]
        try:
            self._ready(self._closing)
            notice = [Text(self._restored, "notice")] if self._restored else []
            return [*notice, *self._look(name, window)]
        except (OSError, Stopped):
            self._end()
            return [Text(f"{name} cannot be shown.", "notice")]
        finally:
            self._lock.release()

    def settle(self, seconds: float) -> None:
        if saving := self._saving:
            saving.join(seconds)

    def folder_changed(self) -> None:
        self._disk.forget()

    def release(self) -> None:
        with self._lock:
            self._await_save(Stop())
            self._end()
            self._disk.forget()

    def close(self) -> None:
        """Releases for good, and stops a step that is running."""
        self._closing.set()
        self.release()

    @contextlib.contextmanager
    def _holding_lock(self, stop: Stop) -> Iterator[None]:
        while not self._lock.acquire(timeout=TICK):
            stop.check()
        try:
            yield
        finally:
            self._lock.release()

    def _await_save(self, stop: Stop) -> None:
        while self._saving and self._saving.is_alive():
            stop.check()
            self._saving.join(TICK)

    def _ready(self, stop: Stop) -> None:
        stop.check()
        self._await_save(stop)
        if self._wake():
            return
        steps = self._journal.steps()
        checkpoint = self._checkpoints.variables_after(steps, self.kind)
        if self._snapshots:
            self._snapshots.follow(checkpoint.files)
        try:
            lost = self._resume(checkpoint, stop)
        except Unloadable:
            lost = self._resume(checkpoint.given_up("loading failed"), stop)
        if steps:
            listed = {row[0] for row in checkpoint.variables} | {one.name for one in steps[-1].variables}
            self._missing = {
                name: why for name, why in lost.items() if name in listed | checkpoint.missing.keys()
            }
            gone = self._snapshots.gone() if self._snapshots and not checkpoint.behind else []
            files = gone and f"No longer in the working folder: {one_line(', '.join(gone), 600)}."
            self._restored = " ".join(filter(None, [checkpoint.behind, lost_notice(lost), files or ""]))

    def _resume(self, checkpoint: Checkpoint, stop: Stop) -> Lost:
        self._end()
        try:
            return checkpoint.missing | checkpoint.skipped | self._begin(checkpoint, stop)
        except BaseException:
            self._end()
            raise

    def _run(self, step: Step) -> Outcome:
        values, self._values = self._values, {}
        sound = False
        self._disk.begin_step()
        try:
            outcome, sound = self._execute(step, values)
        finally:
            if not sound:
                self._values = values | self._values
                self._end()
        restored, self._restored = self._restored, None
        if sound:
            variables = outcome.variables or ()
            self._save_soon(step.key, lambda: self._variables_now(variables))
            return replace(
                outcome, variables=variables, notice=restored or "", new_process=restored is not None
            )
        before = self._checkpoints.variables_after(self._journal.steps(), self.kind)
        self._save_soon(step.key, lambda: (before, 0))
        notice = " ".join(
            filter(None, [ROLLED_BACK, before.behind, lost_notice(before.missing | before.skipped)])
        )
        return replace(outcome, variables=before.listing(), notice=notice)

    def _variables_now(self, variables: tuple[Variable, ...]) -> tuple[Checkpoint, int]:
        checkpoint, added = self._collect([[one.name, one.type, one.size] for one in variables])
        for variable in variables:
            self._missing.pop(variable.name, None)
        return replace(checkpoint, missing=dict(self._missing)), added

    def _save_soon(self, key: int, collect: Callable[[], tuple[Checkpoint, int]]) -> None:
        self._saving = threading.Thread(target=self._save, args=(key, collect), name="sandbox-save")
        self._saving.start()

    def _save(self, key: int, collect: Callable[[], tuple[Checkpoint, int]]) -> None:
        files = FolderSnapshot("", [], 0, 0)
        try:
            checkpoint, added = collect()
            if self._snapshots:
                mapped = any(row[1] in MAPPED for row in checkpoint.variables)
                files = self._snapshots.take(self._disk.entries(), read_all=mapped)
                self._files_bytes = files.size
            checkpoint = replace(checkpoint, files=files.listing or None)
            hash = self._checkpoints.write(key, checkpoint, added + files.added, files.size)
        except OSError as error:
            self._forget_stored()
            with contextlib.suppress(OSError):
                self._checkpoints.prune(self._files_bytes)
            self._journal.record(key, "", (), error.strerror or str(error))
        else:
            self._journal.record(key, hash, files.replaced, "")

    def _forget_stored(self) -> None:
        """After a save that failed, whose blobs are dropped again."""
        if self._snapshots:
            self._snapshots.follow(None)
