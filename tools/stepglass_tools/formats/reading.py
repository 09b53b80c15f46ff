"""Hands the bytes of a file or download to the parsers, in a process of their own."""

import re
from collections.abc import Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, cast

from stepglass_tools.base.context import current
from stepglass_tools.base.document import Document, notes_on
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.kinds import format_of
from stepglass_tools.formats.limits import MOST_BYTES

if TYPE_CHECKING:
    import pandas as pd

MOST_NOTES = 10
_ONLY_A_UNIT = re.compile(r"' (?:is|is shown|has some values) in \S+\.$")  # no guess: the outline has it
MOST_SCANNED_PAGES, PAGES_A_PROCESS = 40, 4


def read_saved(path: str, encoding: str = "") -> Document:
    with _opened(path) as file:
        document = _read(file, PurePath(path).name, encoding=encoding)
    document.source = _source_of(path)
    return told(document)


def read_download(content: bytes, name: str, media_type: str = "", url: str = "") -> Document:
    """Reads a download. Anything but a web page is also saved in the working folder."""
    if format_of(content, name, media_type) == "html":
        return told(_read(content, name, media_type, url))
    path = current().folder.add(name, content)
    document = _read(content, PurePath(path).name, media_type, url)
    document.source = _source_of(path)
    return told(document)


def tables_of(source: str, part: str = "tables", read_as: Sequence[str] = ("", "")) -> list[Any]:
    """A document's tables or grids, on their first use."""
    from stepglass_tools.formats.parse import part_of

    with _opened(str(current().folder.root / source)) as file:
        found: list[Any] = current().isolate(part_of, file, PurePath(source).name, part, *read_as)
    if part == "tables":
        _tell(source, [], found)
    return found


def told(document: Document) -> Document:
    """What is a guess reaches the model even if the code never prints the document."""
    _tell(document.source or document.title, list(document.notes), document.known_tables or [])
    return document


def _tell(name: str, notes: list[str], tables: "list[pd.DataFrame]") -> None:
    notes = notes + [note for number, table in enumerate(tables) for note in notes_on(number, table)]
    notes = [note for note in notes if not _ONLY_A_UNIT.search(note)]
    if len(notes) > MOST_NOTES + 1:
        rest = f"{len(notes) - MOST_NOTES} more notes: read a table's attrs['notes'] before you rely on it."
        notes = [*notes[:MOST_NOTES], rest]
    for note in notes:
        current().note(note, name[:80])


def _read(
    content: bytes | BufferedReader, name: str, media_type: str = "", url: str = "", encoding: str = ""
) -> Document:
    from stepglass_tools.formats.parse import attachments_of, parse

    start = content if isinstance(content, bytes) else content.peek()
    context, kind = current(), format_of(start, name, media_type)
    document: Document = context.isolate(parse, content, name, media_type, url, encoding)
    if kind == "pdf":
        return _with_scans(document, content, name)
    if kind in ("eml", "compound") and "\n# Attachment: " in document.text:
        files = context.isolate(attachments_of, content, name, media_type)
        if names := [repr(_saved(title, data)) for title, data in files]:
            document.notes += (f"Its attachments are in the working folder: {', '.join(names)}.",)
    document.read_as = (media_type, encoding)
    return document


def _with_scans(document: Document, content: bytes | BufferedReader, name: str) -> Document:
    from stepglass_tools.formats.parse import parse_scanned
    from stepglass_tools.formats.pdf.ocr import Scans, recognise, unread_pages

    context, pages = current(), unread_pages(document.text)[:MOST_SCANNED_PAGES]
    scans: Scans = {}
    failure: tuple[str, ...] = ()
    try:
        for start in range(0, len(pages), PAGES_A_PROCESS):  # Each process has a limit of time.
            context.progress(f"Reading scanned pages: {start} of {len(pages)}")
            scans |= context.isolate(recognise, content, pages[start : start + PAGES_A_PROCESS])
    except ToolError as error:
        failure = (f"OCR failed. {error}",)
    if scans:
        document = context.isolate(parse_scanned, content, name, scans)
    document.notes += failure
    return document


def _saved(name: str, content: bytes) -> str:
    """Reading a message again makes no second copy."""
    with suppress(ToolError), _opened(name) as file:
        if file.read(len(content) + 1) == content:
            return name
    return current().folder.add(name, content)


def _source_of(path: str) -> str:
    """The file's name from the root, which holds wherever the code goes next."""
    folder = current().folder
    found, root = folder.find(path), folder.root.resolve()
    return (found.relative_to(root) if found.is_relative_to(root) else found).as_posix()


def _opened(path: str) -> BufferedReader:
    if current().folder.find(path).stat().st_size > MOST_BYTES:
        raise ToolError(f"{path} is over the limit of {MOST_BYTES >> 20} MB. Read it in parts in code.")
    return cast(BufferedReader, current().folder.open(path))


Document.tables_of = tables_of
