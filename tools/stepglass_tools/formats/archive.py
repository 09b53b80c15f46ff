"""Zip files, which Office and OpenDocument files are too."""

import io
import zipfile

import pandas as pd

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.limits import MOST_UNPACKED_BYTES

_PARTS = {
    "xl/workbook.xml": "xlsx",
    "xl/workbook.bin": "xlsb",
    "word/document.xml": "docx",
    "word/document2.xml": "docx",
    "ppt/presentation.xml": "pptx",
}


def open_zip(content: bytes) -> zipfile.ZipFile:
    return zipfile.ZipFile(io.BytesIO(content))


def format_inside(content: bytes) -> str:
    archive = open_zip(content)
    names = set(archive.namelist())
    kind = next((kind for part, kind in _PARTS.items() if part in names), "zip")
    if "mimetype" in names and b"opendocument.spreadsheet" in archive.open("mimetype").read(100):
        kind = "ods"
    size = sum(member.file_size for member in archive.infolist())
    if kind != "zip" and size > MOST_UNPACKED_BYTES:  # A plain zip is only listed.
        raise ToolError(
            f"The file unpacks to {size >> 20:,} MB, over the limit of {MOST_UNPACKED_BYTES >> 20} MB. "
            "Use a smaller file."
        )
    return kind


def list_zip(content: bytes, name: str) -> Document:
    members = [member for member in open_zip(content).infolist() if not member.is_dir()]
    locked = " It is encrypted." if any(member.flag_bits & 1 for member in members) else ""
    lines = [f"A zip of {len(members)} files.{locked} Extract one with zipfile, then call read_file on it."]
    lines += [f"{member.filename} ({member.file_size:,} bytes)" for member in members]
    listing = {"name": [member.filename for member in members], "bytes": [m.file_size for m in members]}
    table = pd.DataFrame(listing)
    table.attrs["caption"] = "Files"
    return Document(name, "\n".join(lines), [table])
