import mimetypes
import re
from pathlib import PurePath

from stepglass_tools.base.context import current
from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.reading import read_download, told


def visit_webpage(url: str) -> Document:
    """Reads a web page or an online file."""
    from stepglass_tools.base.cache import remembered

    if not isinstance(url, str) or not url.strip():
        raise ToolError("visit_webpage needs an address as text, such as hit.url.")
    url = url.strip().partition("#")[0]
    if not re.match(r"[a-z][a-z0-9+.-]*://", url, re.IGNORECASE):
        url = "https://" + url.removeprefix("//")
    return told(remembered(("page", url, current().folder.cwd), lambda: _visit(url)))


def _visit(url: str) -> Document:
    from stepglass_tools.net.fetch import fetch

    page = fetch(url)
    kind = page.media_type.partition(";")[0].strip().lower()
    if kind.startswith(("image/", "audio/", "video/")):
        # The sandbox has no network, so this is how a picture or a recording gets there.
        suffix = "" if PurePath(page.name).suffix else mimetypes.guess_extension(kind) or ""
        name = current().folder.add(page.name + suffix, page.content)
        return Document(name, f"This is {kind}, saved in the working folder as {name!r}.", [])
    return read_download(page.content, page.name, page.media_type, page.url)
