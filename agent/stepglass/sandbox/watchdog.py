"""Watches a worker from outside for the limits that the kernel does not keep."""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil

from stepglass.sandbox.contract import MB
from stepglass.sandbox.disk import DiskUsage

CHECK_SECONDS = 0.1
LIBRARY_THREADS = 32  # the worker's own, and those of native libraries
PRELOADED = 384 * MB


class Clock:
    """A step's own time: it stands still while any tool call is under way."""

    def __init__(self) -> None:
        self._waits = 0
        self._lock = threading.Lock()
        self._seconds, self._since = 0.0, time.monotonic()

    def seconds(self, more_waits: int = 0) -> float:
        with self._lock:
            now = time.monotonic()
            self._seconds += 0 if self._waits else now - self._since
            self._since, self._waits = now, self._waits + more_waits
            return self._seconds

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.seconds(+1)
        try:
            yield
        finally:
            self.seconds(-1)


class Watchdog:
    def __init__(self, pid: int, disk: DiskUsage | None, limits: Mapping[str, Any], seconds: float) -> None:
        self._pid, self._disk, self._limits, self._seconds = pid, disk, limits, seconds
        self.clock = Clock()
        self._due = time.monotonic() + CHECK_SECONDS
        self._first_look: tuple[float, float] | None = None

    def passed(self) -> str | None:
        """The kind of limit that is passed, if any. Cheap to call often."""
        if self.clock.seconds() > self._seconds:
            return "TimeLimit"
        start = time.monotonic()
        if start < self._due:
            return None
        kind = self._process_limit()
        if not kind and self._disk and self._disk.is_over(self._deleted_bytes()):
            kind = "DiskLimit"
        self._due = start + max(CHECK_SECONDS, 5 * (time.monotonic() - start))
        return kind

    def disk_limit_at_end(self) -> str | None:
        return "DiskLimit" if self._disk and self._disk.is_over(at_end=True) else None

    def _process_limit(self) -> str | None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self._pid)
            if process.num_threads() > self._limits["threads"] + LIBRARY_THREADS:
                return "ThreadLimit"
            if process.memory_info().rss > self._limits["memory_mb"] * MB + PRELOADED:
                return "MemoryLimit"
            # One thread may compute while another keeps a tool call open.
            look = time.monotonic(), sum(process.cpu_times()[:2])
            first = self._first_look = self._first_look or look
            if min(look[0] - first[0], look[1] - first[1]) > self._seconds:
                return "TimeLimit"
        return None

    def _deleted_bytes(self) -> int:
        """Files that are open but have no name, as tempfile makes them."""
        sizes = {}
        with contextlib.suppress(OSError):
            for descriptor in Path(f"/proc/{self._pid}/fd").iterdir():
                with contextlib.suppress(OSError):
                    if not (status := descriptor.stat()).st_nlink:
                        sizes[status.st_ino] = status.st_size
        return sum(sizes.values())
