"""Files inside an export."""

from base64 import b64encode

from stepglass.core import events as ev
from stepglass.core.files import Files, media_type
from stepglass_tools.base.errors import ToolError

MOST_BYTES = 100 * 2**20  # of all the files in one export


class Embedder:
    """Reads the files that go inside one export, until it is full."""

    def __init__(self, files: Files) -> None:
        self._files, self._room = files, MOST_BYTES

    def content(self, item: ev.Media) -> bytes | None:
        """None once the export is full, or where the file is gone or damaged."""
        if item.size > self._room:
            return None
        try:
            content = self._files.kept(item.stored).read_bytes()
        except ToolError:
            return None
        self._room -= item.size
        return content

    def url(self, item: ev.Media) -> str | None:
        content = self.content(item)
        return None if content is None else data_url(item, content)


def data_url(item: ev.Media, content: bytes) -> str:
    return f"data:{media_type(item.stored)};base64,{b64encode(content).decode()}"


def left_out(item: ev.Media) -> str:
    why = f"it is no longer saved, or would take the export past {MOST_BYTES >> 20} MB"
    return f"{item.name} is not inside this file: {why}."
