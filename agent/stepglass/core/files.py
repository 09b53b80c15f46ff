"""A conversation's folders, and the files that come in with a message."""

import filecmp
import io
import math
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal

from stepglass.core.blobs import Blobs, chunks_of, digest, share
from stepglass.core.events import Answer, Attachment, Media
from stepglass.core.overview import files_in, of_files
from stepglass.core.profile import PROFILED, profile
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.folder import WorkFolder

# The only types that a browser is asked to show. An SVG runs no script where it is shown as a picture.
PICTURES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp", ".svg": "svg+xml"}
SOUNDS = {".wav": "wav", ".mp3": "mpeg", ".m4a": "mp4", ".ogg": "ogg", ".flac": "flac", ".webm": "webm"}
HEAD_LINES, HEAD_CHARS = 3, 240
HASH_CHARS = 32


def kind_of(name: str) -> Literal["picture", "audio", "file"]:
    suffix = Path(name).suffix.lower()
    return "picture" if suffix in PICTURES else "audio" if suffix in SOUNDS else "file"


def is_page(name: str) -> bool:
    return name.lower().endswith((".html", ".htm"))


def media_type(name: str) -> str:
    suffix = Path(name).suffix.lower()
    if suffix in PICTURES:
        return f"image/{PICTURES[suffix]}"
    return f"audio/{SOUNDS[suffix]}" if suffix in SOUNDS else "application/octet-stream"


def checked(path: Path) -> Path:
    """A file whose name is its hash, if it is still that file. Names of format 1 are no hashes."""
    if not path.is_file():
        raise ToolError("That file is no longer saved.")
    if len(path.stem) == HASH_CHARS:
        with path.open("rb") as file:
            is_intact = digest(chunks_of(file)) == path.stem
        if not is_intact:
            path.unlink(missing_ok=True)  # so that the same content can be kept anew
            raise ToolError("That file was damaged on the disk, and is no longer saved.")
    return path


def text_start(file: BinaryIO, size: int) -> str:
    """The start of a file as text; empty where it is not UTF-8."""
    text = file.read(size).decode("utf-8-sig", errors="replace").rstrip("\ufffd")
    return "" if "\ufffd" in text or "\0" in text or text.startswith("%PDF") else text


def _head(text: str) -> str:
    return "\n".join(line[:HEAD_CHARS] for line in text.splitlines()[:HEAD_LINES])


def _size(folder: Path) -> int:
    """A content with several names counts once."""
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                status = Path(parent, name).lstat()
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


class Files:
    def __init__(self, data: Path, id: str, shared: tuple[Path, ...] = (), kept_mb: float = math.inf) -> None:
        self.kept_mb = kept_mb
        self.root = data / "conversations" / id
        self.work = WorkFolder(self.root / "work", shared=shared)
        self.media = WorkFolder(self.root / "media")
        self.states = self.root / "states"
        self.scratch = self.root / "scratch"  # for helpers' checkpoints, which last for one call
        self.blobs = Blobs(self.states)
        self._shelf = self.root / "shelved.json"

    def create(self) -> None:
        for folder in (self.work.root, self.media.root, self.states, self.scratch):
            folder.mkdir(parents=True, exist_ok=True)

    def keep(self, name: str, content: bytes | BinaryIO) -> Media:
        """A copy that code cannot change. It is a link to the blob, and so outlasts old checkpoints."""
        suffix = "".join(re.findall(r"\.\w{1,11}$", name.lower(), re.ASCII))
        blob = self.blobs.add(content)
        path = self.media.root / f"{blob}{suffix}"
        try:
            share(self.blobs.path(blob), path)
        except FileNotFoundError:  # it went with an old checkpoint just now
            share(self.blobs.path(self.blobs.add(content)), path)
        return Media(kind=kind_of(name), name=name, stored=path.name, size=path.stat().st_size)

    def has_room_for(self, content: bytes | BinaryIO) -> bool:
        """Whether `keep` would stay within the limit. What is kept already takes no more room."""
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        if _size(self.media.root) + file.seek(0, os.SEEK_END) <= self.kept_mb * 2**20:
            return True
        return any(self.media.root.glob(f"{digest(chunks_of(file))}*"))

    def kept(self, stored: str) -> Path:
        """What `keep` gave that name."""
        return checked(self.media.root / Path(stored).name)

    def whole_text(self, answer: Answer) -> str:
        return self.kept(answer.whole.stored).read_bytes().decode() if answer.whole else answer.text

    def attach(self, path: Path, message: str, isolate: Callable[..., Any]) -> Attachment:
        if path.is_dir():
            return self._attach_folder(path.resolve())
        with path.open("rb") as source:
            name = self.work.add(path.name, source)
            source.seek(0)
            head = _head(text_start(source, 4096))
            source.seek(0)
            original = self.keep(name, source)
        picture, found = None, {}
        with suppress(ToolError):  # a broken picture or sheet is still a file
            if original.kind == "picture":
                from stepglass_tools.media.pictures import for_model

                picture = self.keep("for-model", isolate(for_model, path.read_bytes()))
            elif name.lower().endswith(PROFILED):
                kept = self.media.find(original.stored)
                found = isolate(profile, kept, name, not head, message, reads=[kept])
        return Attachment(
            name=name,
            size=original.size,
            original=original,
            head=head,
            table=_head(found.get("table", "")),
            overview=found.get("overview", ""),
            mixed_case=found.get("mixed_case", ()),
            picture=picture,
        )

    def _attach_folder(self, folder: Path) -> Attachment:
        """It is kept as a zip, which the page, a branch and an export can treat as any file."""
        files = list(files_in(folder))
        with tempfile.TemporaryFile(dir=self.scratch) as packed:
            with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
                for file, _ in files:
                    archive.write(folder / file, file.encode(errors="replace").decode())
            packed.seek(0)
            original = self.keep(f"{folder.name}.zip", packed)
        name = self.work.add(folder.name, b"")  # which finds a free name
        (self.work.root / name).unlink()
        overview = f"A folder, copied without hidden files and links. It holds {of_files(iter(files))}"
        attached = Attachment(
            name=name, size=original.size, original=original, overview=overview, is_folder=True
        )
        self.put_back(attached)
        return attached

    def put_back(self, file: Attachment) -> None:
        """Writes an attachment into the working folder, as it came."""
        kept, target = self.kept(file.original.stored), self.work.root / file.name
        if file.is_folder:
            target.mkdir(exist_ok=True)
            with zipfile.ZipFile(kept) as archive:
                archive.extractall(target)
        else:
            shutil.copyfile(kept, target)

    def shelve(self, file: Attachment) -> None:
        """For a conversation that few will open again: an unchanged attachment is kept only as it came."""
        with suppress(ToolError):
            path = self.work.find(file.name)
            if path == self.work.root / file.name and filecmp.cmp(
                path, self.media.find(file.original.stored), shallow=False
            ):
                self._shelf.write_text(file.model_dump_json(), "utf-8")
                path.unlink()

    def unshelve(self) -> None:
        # A shelf that is half written means that the file was never removed.
        with suppress(FileNotFoundError, ValueError, ToolError):
            file = Attachment.model_validate_json(self._shelf.read_bytes())
            if not (self.work.root / file.name).is_symlink():
                self.put_back(file)
            self._shelf.unlink()

    def sweep(self) -> None:
        """Removes what a process that was killed in mid-run had half written."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        for part in (*self.states.glob("*part"), *self.media.root.glob("*.part")):
            part.unlink(missing_ok=True)
        self.create()

    def size(self) -> int:
        return _size(self.root)

    def delete(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
