"""Files and downloads as Documents. The server only moves the bytes: a confined process parses them."""

from pathlib import PurePath

from stepglass_tools.base.context import current
from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.reading import content_of, source_of


def read_file(path: str, encoding: str = "") -> Document:
    """Reads a CSV, spreadsheet, PDF, Word, PowerPoint, HTML, JSON, text or zip file."""
    from stepglass_tools.formats.parse import parse

    try:
        b"a".decode(encoding or "utf-8", "replace")
    except LookupError:
        raise ToolError(
            f"There is no encoding {encoding!r}. Give one such as 'cp1252' or 'utf-16'."
        ) from None
    document: Document = current().isolate(parse, content_of(path), PurePath(path).name, "", "", encoding)
    document.source = source_of(path)
    return document
