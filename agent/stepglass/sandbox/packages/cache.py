"""Adds wheels to the cache that workers can read. None of a package's code runs here."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from packaging.requirements import Requirement

from stepglass.sandbox.contract import MB
from stepglass.sandbox.packages import wheels
from stepglass.sandbox.packages.resolving import find, resolve
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.stop import Stop


class _NeedsTheIndex(Exception):
    pass


class PackageCache:
    def __init__(self, site: Path, most_mb: int) -> None:
        self._site, self._most_mb = site, most_mb
        self._places = [*sys.path, str(site)]

    def version(self, name: str) -> str | None:
        """Of ours, or of one in the cache."""
        found = find(name, self._places)
        return found.version if found else None

    def has(self, wanted: Requirement) -> bool:
        """Asks no index. Raises where another version is there, since that is never replaced."""

        def refuse(_: str) -> None:
            raise _NeedsTheIndex

        try:
            return not resolve([wanted], self._places, refuse)
        except _NeedsTheIndex:
            return False

    def add(self, wanted: Sequence[Requirement], stop: Stop) -> list[str]:
        """All or none. Gives the names and versions of what is new."""
        self._site.mkdir(parents=True, exist_ok=True)
        with self._locked(stop), tempfile.TemporaryDirectory(dir=self._site.parent) as temporary:
            scratch, used = Path(temporary), _size(self._site)

            def download(text: str) -> Path | None:
                wheel = wheels.download(text, scratch, stop)
                self._check_room(used, _size(scratch))
                return wheel

            new = resolve(wanted, self._places, download)
            if files := [release.wheel for release in new if release.wheel]:
                self._check_room(used, sum(map(wheels.unpacked_size, files)))
                wheels.unpack(files, scratch / "site", stop)
                self._check_room(used, _size(scratch / "site"))  # it has been compiled
                self._take(scratch / "site")
            asked = {one.name for one in wanted}
            new.sort(key=lambda release: release.name not in asked)
            return [f"{release.name} {release.version}" for release in new]

    def _check_room(self, used: int, needed: int) -> None:
        if used + needed > self._most_mb * MB:
            raise ToolError(
                f"That needs at least {needed / MB:,.0f} MB, and installed packages take {used / MB:,.0f} of "
                f"their {self._most_mb:,} MB. The owner can raise STEPGLASS_PACKAGES_MB, or delete them."
            )

    @contextmanager
    def _locked(self, stop: Stop) -> Iterator[None]:
        lock = FileLock(self._site.parent / "lock")
        while not lock.is_locked:
            stop.check()
            with suppress(Timeout):
                lock.acquire(timeout=0.1)
        try:
            yield
        finally:
            lock.release()

    def _take(self, unpacked: Path) -> None:
        """Metadata goes last, so that a package which is cut off here does not count as installed."""
        files = [path.relative_to(unpacked) for path in unpacked.rglob("*") if path.is_file()]
        for name in sorted(files, key=lambda name: name.parts[0].endswith(".dist-info")):
            if not (target := self._site / name).exists():  # another package's
                target.parent.mkdir(parents=True, exist_ok=True)
                (unpacked / name).rename(target)


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
