"""Contents by their hash, each stored once: saved values, and the files of steps, messages and answers."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import xxhash

CHUNK = 2**20


class Damaged(OSError):
    """A blob is missing, or is not what its name says."""


def digest(chunks: Iterable[bytes | memoryview]) -> str:
    hasher = xxhash.xxh3_128()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, CHUNK), b"")


def share(source: Path, target: Path) -> None:
    """A second name for a file that is never changed in place; a copy where the disk has no links."""
    try:
        os.link(source, target)
    except FileExistsError:
        pass
    except OSError:
        Path(shutil.copyfile(source, target.with_name(f"{target.name}.part"))).replace(target)


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        if not re.fullmatch("[0-9a-f]{32}", name):
            raise Damaged("not a blob's name")
        return self.folder / f"{name}.blob"

    def add(self, content: bytes | BinaryIO) -> str:
        """Writes nothing where the content is there already."""
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        name = digest(chunks_of(file))
        return name if self.is_intact(name) else self.write(chunks_of(file))

    def write(self, chunks: Iterable[bytes | memoryview]) -> str:
        self.folder.mkdir(parents=True, exist_ok=True)
        descriptor, part = tempfile.mkstemp(".part", dir=self.folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                hasher = xxhash.xxh3_128()
                for chunk in chunks:
                    file.write(chunk)
                    hasher.update(chunk)
            if not self.is_intact(hasher.hexdigest()):  # one that came meanwhile may have links already
                Path(part).replace(self.path(hasher.hexdigest()))
        finally:
            Path(part).unlink(missing_ok=True)
        return hasher.hexdigest()

    def read(self, name: str) -> Iterator[bytes]:
        """Raises Damaged after the last chunk of a wrong content, and removes it to be saved anew."""
        hasher = xxhash.xxh3_128()
        try:
            with self.path(name).open("rb") as file:
                for chunk in chunks_of(file):
                    hasher.update(chunk)
                    yield chunk
        except FileNotFoundError:
            raise Damaged("it is missing") from None
        if hasher.hexdigest() != name:
            self.path(name).unlink(missing_ok=True)
            raise Damaged("it is damaged")

    def is_intact(self, name: str) -> bool:
        with suppress(Damaged):
            for _ in self.read(name):
                pass
            return True
        return False
