"""Files as Documents. The server only moves the bytes: a confined process parses them."""

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.reading import read_saved


def read_file(path: str, encoding: str = "") -> Document:
    """Reads a CSV, spreadsheet, PDF, Word, slide, HTML, JSON, database, e-mail, text or zip file."""
    try:
        b"a".decode(encoding or "utf-8", "replace")
    except LookupError:
        raise ToolError(
            f"There is no encoding {encoding!r}. Give one such as 'cp1252' or 'utf-16'."
        ) from None
    return read_saved(path, encoding)
