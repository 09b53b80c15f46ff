"""The files and folders that the page has uploaded for a request, under the names that they had."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from stepglass.core.errors import Refused


class Upload(BaseModel):
    path: str  # in Gradio's cache
    name: str  # for a folder's file, with the folder and those between


@contextmanager
def as_attached(uploads: Sequence[Upload], paths: Sequence[Path]) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory(dir=paths[0].parent.parent if paths else None) as staging:
        attached: dict[Path, None] = {}
        for number, (upload, path) in enumerate(zip(uploads, paths, strict=True)):
            top, *below = parts = upload.name.split("/")
            if any(part in ("", ".", "..") or Path(part).name != part for part in parts):
                raise Refused(f"{upload.name[:200]!r} is not a file's name.")
            root = Path(staging, "folders" if below else str(number), top)
            try:
                root.joinpath(*below).parent.mkdir(parents=True, exist_ok=True)
                _link(path, root.joinpath(*below))
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                raise Refused(f"{upload.name[:200]!r} cannot be attached: {cause}.") from None
            attached[root] = None
        yield list(attached)


def _link(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except FileExistsError:
        raise
    except OSError:  # a file system without links
        shutil.copyfile(source, target)
