"""The files that prose and HTML refer to."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import unquote

from stepglass.core.files import kind_of, media_type
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.folder import WorkFolder

REMOTE = re.compile(r"https?://|mailto:", re.IGNORECASE)
# Models have learnt these from other products.
PREFIX = re.compile(r"^(?:sandbox:|attachment:|file:)?(?://)?(?:/mnt/data/)?")
SOURCE = re.compile(rb"""(\ssrc=["'])([^"'<>:]{1,300})(?=["'])""")
INLINED_BYTES = 50 * 2**20


def names_for(target: str) -> Iterator[str]:
    """The file names that a link's target may mean, the likeliest first."""
    bare = PREFIX.sub("", target)
    for name in (bare, re.split("[#?]", bare)[0]):
        yield from filter(None, dict.fromkeys([name, unquote(name)]))


def file_for(target: str, folder: WorkFolder) -> str | None:
    """The file's name from the working folder's root."""
    root = folder.root.resolve()
    for name in names_for(target):
        for start in (folder.cwd, "."):
            with suppress(OSError, ValueError):
                if (path := (root / start / name).resolve()).is_file():
                    return path.relative_to(root).as_posix()
    return None


def with_pictures(name: str, html: bytes, folder: WorkFolder) -> bytes:
    """An HTML file with the pictures beside it put inside, since its frame can fetch nothing."""
    beside, room = folder.seen_from(str(PurePosixPath(name).parent)), INLINED_BYTES

    def inlined(found: re.Match[bytes]) -> bytes:
        nonlocal room
        target = found[2].decode(errors="replace")
        if kind_of(target) == "file" or not (picture := file_for(target, beside)):
            return found[0]
        with suppress(ToolError), folder.open(picture) as file:
            content = file.read(max(room, 0) + 1)
            if (room := room - len(content)) >= 0:
                return found[1] + f"data:{media_type(picture)};base64,".encode() + base64.b64encode(content)
        return found[0]

    return SOURCE.sub(inlined, html)
