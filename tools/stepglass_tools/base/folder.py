"""The only way by which the server touches files that generated code names."""

import itertools
import os
import shutil
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from stepglass_tools.base.errors import ToolError

NAME_BYTES = 200


def _as_spelled(path: Path, root: Path) -> Path:
    """The path as the folder spells it: macOS stores é as e and an accent, and people type one letter."""
    if not path.is_relative_to(root) or str(path).isascii() or path.exists():
        return path
    parent, wanted = _as_spelled(path.parent, root), unicodedata.normalize("NFC", path.name)
    inside = parent.iterdir() if parent.resolve().is_relative_to(root) else ()
    return next(
        (one for one in inside if unicodedata.normalize("NFC", one.name) == wanted), parent / path.name
    )


def _open_below(top: Path, path: Path, flags: int) -> int:
    """Follows no link on the way: running code may move a shared folder's link into a path just checked."""
    descriptor = os.open(top, flags)
    for part in path.relative_to(top).parts:
        parent = descriptor
        try:
            descriptor = os.open(part, flags | os.O_NOFOLLOW, dir_fd=parent)
        finally:
            os.close(parent)
    return descriptor


@dataclass(frozen=True)
class WorkFolder:
    root: Path
    cwd: str = "."  # the code's working directory, from the root: names are relative to it
    shared: tuple[Path, ...] = ()  # real paths of other folders that may be read

    def seen_from(self, cwd: str) -> "WorkFolder":
        """The code says where it is. Anywhere outside the folders counts as the root."""
        root = self.root.resolve()
        try:
            place = (root / cwd).resolve()
            in_shared = any(map(place.is_relative_to, self.shared))
            return replace(self, cwd=str(place if in_shared else place.relative_to(root)))
        except (OSError, ValueError, RuntimeError):
            return replace(self, cwd=".")

    def find(self, name: str | os.PathLike[str]) -> Path:
        """The real path of a regular file inside the folder, or inside a shared one."""
        root = self.root.resolve()
        try:
            path = _as_spelled(root / self.cwd / name, root).resolve()
            if not any(map(path.is_relative_to, (root, *self.shared))):
                raise ToolError(f"{name} is outside the working folder. Use a file that is in it.")
            if path.is_file():
                return path
        except (OSError, ValueError):
            pass
        known = ", ".join(map(self._from_cwd, self.names(20))) or "none"
        raise ToolError(f"There is no file {str(name)[:200]!r}. Files in the working folder: {known}.")

    def open(self, name: str | os.PathLike[str]) -> BinaryIO:
        path = self.find(name)
        if os.open not in os.supports_dir_fd:
            return path.open("rb")
        top = next(filter(path.is_relative_to, (self.root.resolve(), *self.shared)))
        return open(path, "rb", opener=lambda _, flags: _open_below(top, path, flags))

    def add(self, name: str, content: bytes | BinaryIO) -> str:
        """Writes a new file in the root, never over another, and returns the name by which code finds it."""
        plain = "".join(c for c in name.replace("\\", "/").rpartition("/")[2] if c >= " ")
        wanted = Path(plain if plain.strip(". ") else "file")
        stem = wanted.stem.encode(errors="replace")[:NAME_BYTES].decode(errors="ignore")
        for copy in itertools.count(1):
            path = self.root / f"{stem}{'' if copy == 1 else f'-{copy}'}{wanted.suffix[:12]}"
            try:
                with path.open("xb") as file:
                    if isinstance(content, bytes):
                        file.write(content)
                    else:
                        shutil.copyfileobj(content, file)
                break
            except FileExistsError:
                continue
        return self._from_cwd(path.name)

    def _from_cwd(self, name: str) -> str:
        return Path(os.path.relpath(self.root / name, self.root / self.cwd)).as_posix()

    def names(self, most: int = 500) -> list[str]:
        """The files that a person would expect to see: hidden folders hold caches and temporary files."""
        found: list[str] = []
        for parent, folders, files in os.walk(self.root):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            found += [Path(parent, name).relative_to(self.root).as_posix() for name in sorted(files)]
            if len(found) >= most:
                break
        return found[:most]
