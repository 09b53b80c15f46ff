"""Measures the working folder. The look that ends a step also serves its checkpoint, and the next step."""

import os
from pathlib import Path
from stat import S_ISLNK

from stepglass.sandbox.folder_snapshots import scan

BLOCK = 4096  # the least that an entry counts as, since empty files use up the disk's entries
MOST_ENTRIES = 2_000_000


class DiskUsage:
    def __init__(self, folder: Path, limit: float) -> None:
        self._folder, self._limit, self._allowed = folder, limit, limit
        self._size: float | None = None  # as last measured
        self._found: dict[str, os.stat_result] | None = None

    def forget(self) -> None:
        """Others than the code may have written there since."""
        self._size = None

    def begin_step(self) -> None:
        # A folder that is too full already may stay so, or no step could tidy it.
        self._allowed = max(self._limit, (self._measure() if self._size is None else self._size) + BLOCK)
        self._found = None

    def is_over(self, hidden: int = 0, at_end: bool = False) -> bool:
        size = self._measure()
        if not at_end:
            self._found = None
        return size + hidden > self._allowed

    def entries(self) -> dict[str, os.stat_result]:
        """As the step left them."""
        if self._found is None:
            self._measure()
        found, self._found = self._found, None
        if found is None:
            raise OSError("the working folder is nested too deep or has too many files")
        # A link at the top is a shared folder, which is no part of the conversation.
        return {name: status for name, status in found.items() if "/" in name or not S_ISLNK(status.st_mode)}

    def _measure(self) -> float:
        self._found, self._size = None, float("inf")
        try:
            found = scan(self._folder, MOST_ENTRIES)
        except OSError:
            return self._size
        if len(found) <= MOST_ENTRIES:
            self._found, self._size = found, sum(max(status.st_size, BLOCK) for status in found.values())
        return self._size
