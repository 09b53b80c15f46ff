"""Bytes to a Document. This runs in a confined process, so every format is imported here, at the start."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.archive import decompressed, format_inside, list_archive
from stepglass_tools.formats.data.delimited import read_delimited
from stepglass_tools.formats.data.dialect import is_tabbed
from stepglass_tools.formats.data.records import read_json
from stepglass_tools.formats.data.typed import grid_of, read_arrow, read_sqlite
from stepglass_tools.formats.kinds import format_of
from stepglass_tools.formats.limits import MOST_BYTES
from stepglass_tools.formats.mail import Mail, mail_of
from stepglass_tools.formats.office.blocks import read_office
from stepglass_tools.formats.pdf.document import read_pdf
from stepglass_tools.formats.pdf.ocr import Scans
from stepglass_tools.formats.sheets.workbook import read_workbook
from stepglass_tools.formats.tables.frame import document_of
from stepglass_tools.formats.text import Content, codec_named, decode, encoding_of
from stepglass_tools.formats.web.webpage import read_webpage

SENT_CELLS = 50_000  # Grids with more are read again when they are asked for.
_ADVICE = {
    "picture": "is a picture. Call ask_about_image(path, question).",
    "audio": "is audio or video. Call transcribe(path).",
    "damaged": "is damaged, or is not what its name says. Get it again, or look at its bytes with open().",
    "encrypted": "is encrypted. Ask for a copy without a password.",
    "unknown": "is in a format that cannot be read. Ask for it as PDF, or open it in code.",
}
_STREAMS = {
    "__properties_version1.0": "msg",
    "EncryptedPackage": "encrypted",
    "Workbook": "xls",
    "Book": "xls",
}


def parse(content: Content, name: str, media_type: str = "", url: str = "", encoding: str = "") -> Document:
    """`media_type` is an HTTP Content-Type, and `url` is the address that a page's links start from."""
    with _reading(content, name):
        document = _read(content, name, media_type, url, encoding)
        grids = document.known_grids or []
        if not document.html and sum(len(row) for grid in grids for row in grid) > SENT_CELLS:
            document.known_grids = None
        return document


def parse_whole(content: Content, name: str, media_type: str = "", encoding: str = "") -> Document:
    """With the tables and grids that `parse` leaves for later."""
    with _reading(content, name):
        document = _read(content, name, media_type, "", encoding, whole=True)
        if document.known_grids is None:
            document.known_grids = [grid_of(table) for table in document.tables]
        return document


def part_of(content: Content, name: str, part: str, media_type: str, encoding: str) -> list[Any]:
    document = parse_whole(content, name, media_type, encoding)
    return document.grids if part == "grids" else document.tables


def parse_scanned(content: Content, name: str, scans: Scans) -> Document:
    with _reading(content, name):
        return read_pdf(bytes(content), name, scans=scans)


def attachments_of(content: Content, name: str, media_type: str) -> list[tuple[str, bytes]]:
    with _reading(content, name):
        content = bytes(content)
        kind = _kind_of(content, name, media_type)
        return mail_of(content, kind).attachments if kind in ("eml", "msg") else []


def _read(
    content: Content, name: str, media_type: str, url: str, encoding: str, whole: bool = False
) -> Document:
    if format_of(content[:1024], name, media_type) == "csv":  # It may be long, and is read where it lies.
        return _read_text(
            content, name, "csv", url, encoding or _charset_of(content, "csv", media_type), whole
        )
    content = bytes(content)
    match kind := _kind_of(content, name, media_type):
        case "gz" | "bz2" | "xz":
            inner = re.sub(r"(?i)\.(?:gz|gzip|bz2|xz)$", "", name)
            return _read(decompressed(content, kind), inner, "", url, encoding, whole=whole)
        case "xlsx" | "xlsb" | "xls" | "ods" | "xml sheet":
            return read_workbook(content, name, kind)
        case "docx" | "doc" | "odt" | "rtf" | "epub" | "pptx" | "ppt" | "odp":
            return read_office(content, name, kind)
        case "pdf":
            return read_pdf(content, name, whole)
        case "parquet" | "arrow":
            return read_arrow(content, name, kind)
        case "sqlite":
            return read_sqlite(content, name)
        case "zip" | "tar":
            return list_archive(content, name, kind)
        case "eml" | "msg":
            return _read_mail(mail_of(content, kind), name)
        case _ if kind in _ADVICE:
            raise ToolError(f"{name} {_ADVICE[kind]}")
    return _read_text(content, name, kind, url, encoding or _charset_of(content, kind, media_type), whole)


def _read_text(content: Content, name: str, kind: str, url: str, declared: str, whole: bool) -> Document:
    encoding = declared or encoding_of(content)
    is_utf8 = encoding in ("utf-8", "utf-8-sig")
    if kind == "text" and name.lower().endswith((".txt", ".dat")):
        kind = "csv" if is_tabbed(decode(content[:40_000], encoding)[0]) else kind
    if kind == "csv":
        document = read_delimited(content if is_utf8 else decode(content, encoding)[0].encode(), name, whole)
    elif kind == "html":
        document = read_webpage(decode(content, encoding)[0], name, url)
    elif kind == "json":
        document = read_json(decode(content, encoding)[0], name)
    else:
        document = document_of(name, decode(content, encoding)[0], [])
    advice = "if letters look wrong, call read_file with encoding=, such as 'cp1252' or 'cp1250'."
    if not (declared or encoding.startswith("utf")):
        document.notes += (f"Read as {encoding}, a guess{_example_in(document.text)}: {advice}",)
    elif "\ufffd" in document.text:
        document.notes += (f"Read as {encoding}, with \ufffd for what is no letter in it: {advice}",)
    return document


def _example_in(text: str) -> str:
    """A word that the encoding decides, by which to judge the guess."""
    found = re.search(r"[^\x00-\x7f][\w.]{0,12}", text)
    if not found:
        return ""
    before = re.split(r"\W", text[max(found.start() - 12, 0) : found.start()])[-1]
    return f" that gives {before + found[0]!r}"


def _read_mail(mail: Mail, name: str) -> Document:
    """The message, and then each attachment."""
    page = read_webpage(mail.html, name, "") if mail.html.strip() else document_of(name, "", [])
    # The plain text is often a poorer copy of the page, and sometimes all that says anything.
    is_copy = set(re.findall(r"\w+", re.sub(r"\w+://\S+", "", mail.text))) <= set(
        re.findall(r"\w+", page.text)
    )
    bodies = [page.text, "" if is_copy else mail.text.replace("\r\n", "\n").strip()]
    lines = [*(f"{key}: {value}" for key, value in mail.headers.items()), "", *filter(None, bodies)]
    tables: list[pd.DataFrame] = page.tables
    grids, notes = page.grids, []
    for title, content in mail.attachments:
        lines.append(f"# Attachment: {title}")
        try:
            inner = parse_whole(content, title)
        except ToolError as error:
            lines.append(str(error))
            continue
        lines.append(inner.text)
        notes += [f"{title}: {note}" for note in inner.notes]
        for table in inner.tables:
            table.attrs["caption"] = ": ".join(filter(None, [title, table.attrs["caption"]]))
        tables, grids = tables + inner.tables, grids + inner.grids
    title = mail.headers.get("Subject", name)
    return Document(title, "\n".join(lines), tables, links=page.links, known_grids=grids, notes=tuple(notes))


@contextmanager
def _reading(content: Content, name: str) -> Iterator[None]:
    if not content:
        raise ToolError(f"{name} is empty. Get it again, or use another source.")
    if len(content) > MOST_BYTES:
        raise ToolError(f"{name} is over the limit of {MOST_BYTES >> 20} MB. Read it in parts in code.")
    try:
        yield
    except ToolError:
        raise
    except (MemoryError, RecursionError):
        raise ToolError(f"{name} is too large or too deeply nested. Read it in parts in code.") from None
    except Exception as error:  # Each library has errors of its own, and the fault may be the reader's.
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise ToolError(f"{name} could not be read ({cause}). Open it in code, or get it again.") from error


def _kind_of(content: bytes, name: str, media_type: str = "") -> str:
    kind = format_of(content, name, media_type)
    if kind != "compound":
        return format_inside(content) if kind == "zip" else kind
    import anydoc

    # Old Office files, mail, and new files with a password share a container that names its streams.
    if (known := anydoc.format_from_bytes(content)) in ("doc", "ppt", "xlsx"):
        return "xls" if known == "xlsx" else known
    return next(
        (kind for stream, kind in _STREAMS.items() if stream.encode("utf-16-le") in content), "unknown"
    )


def _charset_of(content: Content, kind: str, media_type: str) -> str:
    """The encoding that the server or the page declares. A byte-order mark overrules both."""
    if content[:3].startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ""
    tags = re.findall(rb"(?i)<meta[^>]+>", content[:4096]) if kind == "html" else []
    declared = re.search(r"(?i)charset=[\"']?([\w-]+)", f"{media_type} {b' '.join(tags).decode('latin-1')}")
    return codec_named(declared[1]) if declared else ""


# Each parse is a fresh fork. What a first table makes pandas and `re` set up is done once, before forking.
parse(b"<table><tr><th>a<th colspan=2>b<tr><td>x<td>1,000.5<td>2020-01-01</table>", "warm.html")
parse("a,b\né,1.5\n".encode(), "warm.csv")
