"""Files that a program gives by address, or inside its request."""

import base64
import mimetypes
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from stepglass.core.errors import Refused
from stepglass.core.settings import Settings
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.folder import WorkFolder
from stepglass_tools.base.stop import Stop
from stepglass_tools.net.fetch import BadStatus, explained, read_capped
from stepglass_tools.net.network import public_client, within

MOST_FILES = 20


@dataclass(frozen=True)
class GivenFile:
    url: str  # public, or data:
    name: str = ""


def download(url: str, settings: Settings) -> tuple[str, bytes]:
    """A name and the content. Raises ToolError."""
    with (
        explained(url),
        within(settings.fetch_seconds, Stop()),
        public_client(settings.allow_hosts) as client,
        client.stream("GET", url) as response,
    ):
        if not response.is_success:
            raise BadStatus(url, response.status_code)
        return unquote(urlsplit(url).path), read_capped(response, settings.fetch_mb)


@contextmanager
def on_disk(files: Sequence[GivenFile], settings: Settings) -> Iterator[list[Path]]:
    if len(files) > MOST_FILES:
        raise Refused(f"A message can bring {MOST_FILES} files. Put more in a zip file.")
    with tempfile.TemporaryDirectory(prefix="stepglass-") as root:
        folder, paths = WorkFolder(Path(root)), []
        for file in files:
            name, content = _content(file.url, settings)
            paths.append(folder.root / folder.add(file.name or name, content))
        yield paths


def _content(url: str, settings: Settings) -> tuple[str, bytes]:
    if url.startswith(("http://", "https://")):
        try:
            return download(url, settings)
        except ToolError as error:
            raise Refused(str(error)) from None
    head, comma, data = url.partition(",")
    if not head.startswith("data:") or not comma:
        raise Refused("Give a file as a public http(s) address, or as a data: URL.")
    kind, *options = head.removeprefix("data:").split(";")
    named = (
        unquote(option.partition("=")[2]) for option in options if option.startswith(("name=", "filename="))
    )
    name = next(
        named, f"{'picture' if kind.startswith('image/') else 'file'}{mimetypes.guess_extension(kind) or ''}"
    )
    if "base64" not in options:
        return name, unquote_to_bytes(data)
    letters = unquote(data).replace("\r", "").replace("\n", "").rstrip("=")
    try:
        return name, base64.b64decode(letters + "=" * (-len(letters) % 4), "-_", validate=True)
    except ValueError:
        raise Refused(f"The content of {name} is not valid base64.") from None
