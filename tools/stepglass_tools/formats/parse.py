"""Bytes to a Document. This runs in a confined process, so every format is imported here, at the start."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

import pandas as pd

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.archive import format_inside, list_zip
from stepglass_tools.formats.delimited import is_tabbed, read_delimited
from stepglass_tools.formats.limits import MOST_BYTES
from stepglass_tools.formats.office import read_docx, read_pptx
from stepglass_tools.formats.pdf import read_pdf, read_pdf_tables
from stepglass_tools.formats.records import read_json
from stepglass_tools.formats.text import decode
from stepglass_tools.formats.webpage import read_webpage
from stepglass_tools.formats.workbook import read_workbook

_SIGNATURES = {
    "pdf": rb"\s*%PDF-",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    "xls": rb"\xd0\xcf\x11\xe0",
    "picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\x00|MM\x00\*"
    rb"|BM....\x00{4}|....ftyp(?:hei|avif)",
    "audio": rb"RIFF....WAVE|ID3[\x02-\x04]|\xff[\xfb\xf3\xf2]|OggS\x00|fLaC|\x00...ftyp|\x1a\x45\xdf\xa3",
}
_SUFFIXES = {
    "html": (".html", ".htm", ".xhtml"),
    "csv": (".csv", ".tsv", ".tab", ".psv"),
    "json": (".json", ".jsonl", ".ndjson", ".jsonld", ".geojson"),
    "damaged": (".pdf", ".xlsx", ".xlsm", ".ods", ".docx", ".pptx", ".zip"),
}
_MEDIA_TYPES = {"html": "html", "csv": "csv", "tab-separated": "csv", "json": "json"}
_MARKUP = re.compile(
    rb"(?is)(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body|table)\b"
)
_ADVICE = {
    "picture": "is a picture. Call ask_about_image(path, question).",
    "audio": "is audio or video. Call transcribe(path).",
    "damaged": "is damaged, or is not what its name says. Get it again, or look at its bytes with open().",
    "encrypted": "is encrypted. Ask for a copy without a password.",
    "old": "is in an old Word or PowerPoint format. Ask for it as docx, pptx or PDF.",
}


def format_of(content: bytes, name: str, media_type: str = "") -> str:
    """Looks at the first bytes and the names only, so the server may call it."""
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, content[:1024], re.DOTALL):
            return kind
    suffix = PurePosixPath(name).suffix.lower()
    by_name = next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes), "")
    by_type = next((kind for word, kind in _MEDIA_TYPES.items() if word in media_type.lower()), "")
    is_markup = _MARKUP.match(content[:1024])
    if by_type == "html" and by_name in ("csv", "json") and not content[:1024].lstrip().startswith(b"<"):
        return by_name  # Many servers call everything HTML.
    if not by_type and is_markup and suffix in ("", ".xls", ".php", ".aspx"):
        return "html"
    return by_type or by_name or ("csv" if suffix == ".xls" else "text")


def parse(content: bytes, name: str, media_type: str = "", url: str = "", encoding: str = "") -> Document:
    """`media_type` is an HTTP Content-Type, and `url` is the address that a page's links start from."""
    with _reading(content, name):
        kind = format_of(content, name, media_type)
        if kind == "zip":
            kind = format_inside(content)
        elif kind == "xls":
            kind = _compound_format(content)
        if kind in _ADVICE:
            raise ToolError(f"{name} {_ADVICE[kind]}")
        if kind in ("xlsx", "xlsb", "xls", "ods"):
            return read_workbook(content, name, kind)
        if reader := {"pdf": read_pdf, "docx": read_docx, "pptx": read_pptx, "zip": list_zip}.get(kind):
            return reader(content, name)
        declared = encoding or _charset_of(content, kind, media_type)
        text, encoding = decode(content, declared)
        if kind == "html":
            return read_webpage(text, name, url)
        if kind == "json":
            return read_json(text, name)
        if kind == "csv" or (name.lower().endswith((".txt", ".dat")) and is_tabbed(text)):
            document = read_delimited(text, name)
            for table in [] if declared or encoding.startswith("utf") else document.tables:
                table.attrs["notes"].append(
                    f"Read as {encoding}, a guess: if letters look wrong, call read_file with encoding=."
                )
            return document
        return Document(name, text, [])


def pdf_tables(content: bytes) -> list[pd.DataFrame]:
    with _reading(content, "The PDF"):
        return read_pdf_tables(content)


@contextmanager
def _reading(content: bytes, name: str) -> Iterator[None]:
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
    except Exception as error:  # Each library has errors of its own for a broken file.
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise ToolError(f"{name} could not be read ({cause}). It may be damaged: get it again.") from error


def _compound_format(content: bytes) -> str:
    """Old Office files, and new ones with a password, share a container that names its streams."""
    streams = {"EncryptedPackage": "encrypted", "Workbook": "xls", "WordDocument": "old", "PowerPoint": "old"}
    return next((kind for stream, kind in streams.items() if stream.encode("utf-16-le") in content), "xls")


def _charset_of(content: bytes, kind: str, media_type: str) -> str:
    """The encoding that the server or the page declares. A byte-order mark overrules both."""
    if content.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ""
    tags = re.findall(rb"(?i)<meta[^>]+>", content[:4096]) if kind == "html" else []
    declared = re.search(r"(?i)charset=[\"']?([\w-]+)", f"{media_type} {b' '.join(tags).decode('latin-1')}")
    try:
        charset = codecs.lookup(declared[1]).name if declared else ""
    except LookupError:
        return ""
    # The web means the Windows supersets by these names.
    return {"iso8859-1": "cp1252", "ascii": "cp1252", "shift_jis": "cp932", "gb2312": "gb18030"}.get(
        charset, charset
    )


# Each parse is a fresh fork. What a first table makes pandas and `re` set up is done once, before forking.
parse(b"<table><tr><th>a<th colspan=2>b<tr><td>x<td>1,000.5<td>2020-01-01</table>", "warm.html")
