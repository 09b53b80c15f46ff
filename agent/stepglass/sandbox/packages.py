"""Adds wheels to the cache that workers can read. None of a package's code runs here.

pip is never given dependencies to resolve: one that is named by a URL would be built, whatever the flags.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

from filelock import FileLock, Timeout
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.stop import Stop

PIP = (sys.executable, "-P", "-m", "pip", "--disable-pip-version-check", "--no-input", "--quiet")
MOST_PACKAGES = 100
# Under these names an index has other packages than those that are meant.
MEANT = {"sklearn": "scikit-learn", "pil": "pillow", "docx": "python-docx", "pptx": "python-pptx"}


def requirement(text: object) -> Requirement:
    """With its name in the standard form, which pip cannot take for a file's."""
    with suppress(InvalidRequirement):
        wanted = Requirement(str(text))
        if not wanted.url and all(one.operator != "===" for one in wanted.specifier):
            name = canonicalize_name(wanted.name)
            wanted.name = MEANT.get(name, name)
            return wanted
    raise ToolError(f"Only a package's name, with or without a version, can be installed: not {text!r:.200}.")


def _find(name: str, places: Sequence[str | Path]) -> metadata.Distribution | None:
    return next(iter(metadata.distributions(name=name, path=[*map(str, places)])), None)


def _needs(found: metadata.Distribution, extras: set[str]) -> Iterator[Requirement]:
    for text in found.requires or ():
        marker = Requirement(text).marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in {"", *extras}):
            yield requirement(text)


class PackageCache:
    def __init__(self, site: Path) -> None:
        self._site = site

    def version(self, name: str) -> str | None:
        """Of ours, or of one in the cache."""
        found = _find(name, [*sys.path, self._site])
        return found.version if found else None

    def missing(self, wanted: Sequence[Requirement], *more_places: Path) -> list[Requirement]:
        """Those, and what they need, that are not there. What is there is never replaced."""
        absent, seen, queue = [], set(), list(wanted)
        for one in queue:
            found = _find(one.name, [*sys.path, self._site, *more_places])
            if not found:
                absent.append(one)
            elif not one.specifier.contains(found.version, prereleases=True):
                raise ToolError(
                    f"{one.name}{one.specifier} is needed, but {one.name} {found.version} is here, "
                    "and is never replaced."
                )
            elif (key := (one.name, *sorted(one.extras))) not in seen:
                seen.add(key)
                if one.extras or not _find(one.name, [*sys.path, self._site]):
                    queue += _needs(found, one.extras)
        return absent

    def add(self, wanted: Sequence[Requirement], stop: Stop) -> list[str]:
        """All or none. Gives the names and versions of what is new."""
        self._site.mkdir(parents=True, exist_ok=True)
        with self._locked(stop), tempfile.TemporaryDirectory(dir=self._site.parent) as temporary:
            levels: list[Path] = []
            fetched: set[str] = set()
            while absent := self.missing(wanted, *levels):
                names = {one.name for one in absent}
                if names & fetched or len(names | fetched) > MOST_PACKAGES:
                    raise ToolError(f"The dependencies could not be settled: {', '.join(sorted(names))}.")
                fetched |= names
                levels.append(Path(temporary, str(len(levels))))
                _fetch(absent, levels[-1], stop)
            added = metadata.distributions(path=[*map(str, levels)])
            versions = [f"{one.name} {one.version}" for one in added]
            for level in reversed(levels):
                self._take(level)
            return versions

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

    def _take(self, level: Path) -> None:
        """Metadata goes last, so that a package which is cut off here does not count as installed."""
        files = [path.relative_to(level) for path in level.rglob("*") if path.is_file()]
        for name in sorted(files, key=lambda name: name.parts[0].endswith(".dist-info")):
            if not (target := self._site / name).exists():  # another package's
                target.parent.mkdir(parents=True, exist_ok=True)
                (level / name).rename(target)


def _fetch(wanted: Sequence[Requirement], folder: Path, stop: Stop) -> None:
    """The index is the one in pip's own configuration."""
    names = [f"{one.name}{one.specifier}" for one in wanted]
    command = [*PIP, "install", "--only-binary=:all:", "--no-deps", "--no-user", f"--target={folder}", *names]
    with (
        subprocess.Popen(
            command,
            cwd=folder.parent,
            env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as pip,
        stop.calling(pip.kill),
    ):
        said = pip.communicate()[0].decode(errors="replace")
    stop.check()
    if not pip.returncode:
        return
    # Not pip's own words, which may hold the index's address and its token.
    if "No module named pip" in said:
        raise ToolError("Stepglass's Python has no pip. The owner can add it: python -m ensurepip")
    if "Retrying" in said:
        raise ToolError("The package index could not be reached.")
    if "No matching distribution" in said:
        name = said.rpartition("No matching distribution found for ")[2].split()[0]
        raise ToolError(
            f"The index has no wheel of {name} for this Python, and nothing is built from source."
        )
    raise ToolError(f"pip could not install {', '.join(names)}. The owner can run it by hand to see why.")
