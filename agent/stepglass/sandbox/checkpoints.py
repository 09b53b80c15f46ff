"""A conversation's checkpoints on the server's disk. The server stores saved variables and never loads them.

`<key>.state` is the checkpoint after one step, whose hash the journal has. Large values and files are
`<hash>.blob`, which checkpoints share.
"""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgpack

from stepglass.core.blobs import Blobs, Damaged, digest, share
from stepglass.core.types import FileVersion, SavedStep, Variable
from stepglass.sandbox.folder_snapshots import FOLDER, read_listing

BLOCK = 4096
VERSION = 2


@dataclass(frozen=True)
class Checkpoint:
    kind: str  # which sort of sandbox can load it
    index: bytes = b""
    blobs: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # name: why
    variables: list[list[str]] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)  # lost at an earlier restore, and not made again
    mount: str = ""  # where Monty saw the working folder
    files: str | None = None  # the blob that lists the working folder
    behind: str = ""  # says so, where the variables are those of an earlier step
    version: int = VERSION

    def listing(self) -> tuple[Variable, ...]:
        return tuple(Variable(*row) for row in self.variables if row[0] not in self.skipped)

    def given_up(self, why: str) -> "Checkpoint":
        return replace(
            self, index=b"", blobs=[], skipped={row[0]: why for row in self.variables} | self.skipped
        )


class MemoryJournal:
    """For a sandbox whose checkpoints need not outlast it, such as a helper's."""

    def __init__(self) -> None:
        self._steps: list[SavedStep] = []

    def steps(self) -> list[SavedStep]:
        return self._steps

    def record(self, key: int, checkpoint: str, replaced: Sequence[FileVersion], problem: str) -> None:
        self._steps.append(SavedStep(key, f"step {len(self._steps) + 1}", (), checkpoint, problem))


class Checkpoints:
    def __init__(self, folder: Path, most_bytes: float = float("inf")) -> None:
        self.folder, self.blobs, self._most = folder, Blobs(folder), most_bytes
        self._used: float | None = None

    def newest(self, steps: Sequence[SavedStep]) -> tuple[Checkpoint, SavedStep] | None:
        """The last of these that is on the disk, and is the one that they name."""
        for step in reversed(steps):
            if found := self._read(step.key):
                checkpoint, hash = found
                # The first release named none.
                if hash == step.checkpoint or (checkpoint.version == 1 and not step.checkpoint):
                    return checkpoint, step
        return None

    def variables_after(self, steps: Sequence[SavedStep], kind: str) -> Checkpoint:
        """What can be had of the variables after those steps. If that is less than all, it says so."""
        checkpoint, step = self.newest(steps) or (Checkpoint(kind), None)
        if steps and step is not steps[-1]:
            last, known = steps[-1], {row[0] for row in checkpoint.variables}
            cause = f"could not be saved ({last.problem})" if last.problem else "is missing or damaged"
            source = (
                f"are those after {step.title}, and any that changed since are older" if step else "are gone"
            )
            behind = f"The checkpoint of {last.title} {cause}. The variables {source}."
            checkpoint = replace(
                checkpoint,
                behind=f"{behind} {checkpoint.behind}".strip(),
                missing=checkpoint.missing
                | {v.name: "not in the checkpoint" for v in last.variables if v.name not in known},
            )
        if checkpoint.kind != kind:
            return replace(checkpoint.given_up("saved by another kind of sandbox"), kind=kind)
        return checkpoint

    def write(self, key: int, checkpoint: Checkpoint, added: int, files_bytes: int) -> str:
        """Gives its hash. `added` is what its blobs took, and the folder as it is now counts for no limit."""
        if not all(self.blobs.path(name).exists() for name in checkpoint.blobs):
            raise Damaged("a value changed while it was being saved")
        data = msgpack.packb(vars(checkpoint))
        self.folder.mkdir(parents=True, exist_ok=True)
        (part := self.folder / "state.part").write_bytes(data)
        part.replace(self._path(key))
        if self._used is None:
            self._used = sum(self._sizes().values())
        else:
            self._used += added + max(len(data), BLOCK)
        if self._used > self._most + files_bytes:
            self.prune(files_bytes)
        return digest([data])

    def prune(self, files_bytes: float) -> None:
        """Drops the oldest until the rest fit, with room to spare so that this is seldom needed."""
        sizes, contents = self._sizes(), self._contents(self._keys())
        uses = Counter(name for names in contents.values() for name in names)
        used = sum(sizes.get(name, 0) for name in uses)
        if used > self._most + files_bytes:
            for key in list(contents)[:-1]:
                if used <= 0.9 * self._most + files_bytes:
                    break
                uses.subtract(contents[key])
                used -= sum(sizes.get(name, 0) for name in contents[key] if not uses[name])
        for name in sorted(sizes, key=lambda name: name.endswith(".blob")):
            if not uses[name] and name.endswith((".state", ".blob")):
                (self.folder / name).unlink(missing_ok=True)
        self._used = used

    def share_with(self, target: Path, last_key: int) -> None:
        """Gives a branch the checkpoints up to that step."""
        for name in set().union(*self._contents([key for key in self._keys() if key <= last_key]).values()):
            with suppress(FileNotFoundError):  # pruned meanwhile, which the branch will say
                share(self.folder / name, target / name)

    def _path(self, key: int) -> Path:
        return self.folder / f"{key}.state"

    def _keys(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.state"))

    def _sizes(self) -> dict[str, int]:
        sizes = {}
        for entry in os.scandir(self.folder):
            with suppress(FileNotFoundError):
                sizes[entry.name] = max(entry.stat().st_size, BLOCK)
        return sizes

    def _read(self, key: int) -> tuple[Checkpoint, str] | None:
        try:
            data = self._path(key).read_bytes()
            return Checkpoint(**{"version": 1} | msgpack.unpackb(data)), digest([data])
        except (OSError, ValueError, TypeError):
            return None

    def _contents(self, keys: list[int]) -> dict[int, set[str]]:
        """The names of the files that each checkpoint needs."""
        contents: dict[int, set[str]] = {}
        listing, listed = None, set[str]()
        for key in keys:
            if found := self._read(key):
                checkpoint = found[0]
                if checkpoint.files != listing:
                    listing, listed = checkpoint.files, set()
                    with suppress(Damaged):
                        entries = read_listing(self.blobs, listing or "").values()
                        listed = {listing or "", *(entry.blob for entry in entries)} - {"", FOLDER}
                contents[key] = {f"{key}.state", *(f"{name}.blob" for name in (*checkpoint.blobs, *listed))}
        return contents
