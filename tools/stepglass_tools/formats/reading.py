"""Hands the bytes of a file or download to the parsers, in a process of their own."""

from pathlib import PurePath
from typing import TYPE_CHECKING

from stepglass_tools.base.context import current
from stepglass_tools.base.document import Document
from stepglass_tools.formats.limits import MOST_BYTES

if TYPE_CHECKING:
    import pandas as pd


def read_download(content: bytes, name: str, media_type: str = "", url: str = "") -> Document:
    """Reads a download. Anything but a web page is also saved in the working folder."""
    from stepglass_tools.formats.parse import format_of, parse

    context = current()
    source = "" if format_of(content, name, media_type) == "html" else context.folder.add(name, content)
    document: Document = context.isolate(parse, content, PurePath(source).name or name, media_type, url)
    document.source = source and source_of(source)
    return document


def tables_of(path: str) -> "list[pd.DataFrame]":
    from stepglass_tools.formats.parse import pdf_tables

    return current().isolate(pdf_tables, content_of(str(current().folder.root / path)))


def source_of(path: str) -> str:
    """The file's name from the root, which holds wherever the code goes next."""
    folder = current().folder
    return folder.find(path).relative_to(folder.root.resolve()).as_posix()


def content_of(path: str) -> bytes:
    with current().folder.open(path) as file:
        return file.read(MOST_BYTES + 1)  # One byte over is enough for the parser to refuse it.


Document.tables_of = tables_of
