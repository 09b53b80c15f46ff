"""Zip files, which Office and OpenDocument files are too, and files that are only compressed."""

import io
import posixpath
import zipfile
from typing import Any

import pandas as pd
from lxml import etree

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.limits import MOST_BYTES
from stepglass_tools.formats.tables.frame import Found, described, document_of

_PARTS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "ppt/presentation.xml": "pptx"}
_PARTS |= {"word/document.xml": "docx", "word/document2.xml": "docx", "META-INF/container.xml": "epub"}
_MEDIA_TYPES = {b"opendocument.spreadsheet": "ods", b"opendocument.text": "odt", b".presentation": "odp"}
_TOO_LARGE = f"over the limit of {MOST_BYTES >> 20} MB. Use a smaller file."


def open_zip(content: bytes) -> zipfile.ZipFile:
    return zipfile.ZipFile(io.BytesIO(content))


def parse_xml(content: bytes) -> Any:
    return etree.fromstring(content.lstrip(), etree.XMLParser(resolve_entities=False, huge_tree=True))


def xml_of(archive: zipfile.ZipFile, part: str) -> Any:
    return parse_xml(archive.read(part))


def related(archive: zipfile.ZipFile, part: str) -> dict[str, str]:
    """The parts that an Office part refers to, by their ids."""
    folder, name = posixpath.split(part)
    listing = f"{folder}/_rels/{name}.rels"
    links = xml_of(archive, listing).iter("{*}Relationship") if listing in archive.NameToInfo else ()
    paths = {
        link.get("Id"): posixpath.normpath(posixpath.join("/", folder, link.get("Target", "")))
        for link in links
    }
    return {key: path[1:] for key, path in paths.items() if path[1:] in archive.NameToInfo}


def format_inside(content: bytes) -> str:
    try:
        archive = open_zip(content)
    except zipfile.BadZipFile:
        return "damaged"
    kind = next((kind for part, kind in _PARTS.items() if part in archive.NameToInfo), "zip")
    if "mimetype" in archive.NameToInfo:
        media_type = archive.open("mimetype").read(100)
        kind = next((kind for word, kind in _MEDIA_TYPES.items() if word in media_type), kind)
    size = sum(member.file_size for member in archive.infolist())
    if kind != "zip" and size > MOST_BYTES:  # A plain zip is only listed.
        raise ToolError(f"The file unpacks to {size >> 20:,} MB, {_TOO_LARGE}")
    return kind


def decompressed(content: bytes, kind: str) -> bytes:
    import bz2
    import gzip
    import lzma

    opener: Any = {"gz": gzip, "bz2": bz2, "xz": lzma}[kind]
    with opener.open(io.BytesIO(content)) as file:
        inner: bytes = file.read(MOST_BYTES + 1)
    if len(inner) > MOST_BYTES:
        raise ToolError(f"Unpacked, the file is {_TOO_LARGE}")
    return inner


def list_archive(content: bytes, name: str, kind: str) -> Document:
    locked = ""
    if kind == "zip":
        members = [member for member in open_zip(content).infolist() if not member.is_dir()]
        locked = " It is encrypted." if any(member.flag_bits & 1 for member in members) else ""
        files = [(member.filename, member.file_size) for member in members]
    else:
        import tarfile

        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            files = [(member.name, member.size) for member in archive if member.isfile()]
    lines = [
        f"A {kind} of {len(files)} files.{locked} Extract one with {kind}file, then call read_file on it."
    ]
    lines += [f"{path} ({size:,} bytes)" for path, size in files]
    table = described(pd.DataFrame(files, columns=["name", "bytes"]), "Files")
    return document_of(name, "\n".join(lines), [Found(table, None)])
