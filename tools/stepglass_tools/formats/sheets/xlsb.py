"""A survey of an xlsb file. Its parts are runs of binary records, numbered as in Microsoft's [MS-XLSB]."""

import re
from collections.abc import Iterator
from struct import unpack_from
from zipfile import ZipFile

from stepglass_tools.formats.archive import open_zip, related
from stepglass_tools.formats.limits import check_extent
from stepglass_tools.formats.sheets.extras import Extras, meaning_of
from stepglass_tools.formats.sheets.xlsx import BUILT_IN_FORMATS, words_in

ROW, FORMAT, STYLE, COLUMNS, SHEET, CELL_STYLES, COMMENT, COMMENT_TEXT = 0, 44, 47, 60, 156, 617, 635, 637
CELLS, BLANKS, NUMBERS = {*range(1, 19), 62}, {1, 12}, {2, 5, 9, 13, 16}
SHORT_CELLS = range(12, 19)  # These name no column, and follow the cell before.


def survey_xlsb(content: bytes) -> dict[str, Extras]:
    archive = open_zip(content)
    parts = related(archive, "xl/workbook.bin")
    meanings = _meanings(archive) if "xl/styles.bin" in archive.NameToInfo else []
    found = {}
    for kind, record in _records(archive, "xl/workbook.bin"):
        if kind == SHEET and (part := parts.get(key := _text(record, 8))):
            found[_text(record, 12 + 2 * len(key))] = extras = _survey(archive, part, meanings)
            for other in related(archive, part).values():
                is_comments = re.search(r"comments\d*\.bin$", other)
                extras.lines += _comments(archive, other) if is_comments else words_in(archive, other)
    return found


def _meanings(archive: ZipFile) -> list[str]:
    """For each cell style, what its number format adds."""
    known, used = dict(BUILT_IN_FORMATS), []
    for kind, record in _records(archive, "xl/styles.bin"):
        if kind == FORMAT:
            known[str(unpack_from("<H", record)[0])] = meaning_of(_text(record, 2))
        elif kind == STYLE:
            used.append(known.get(str(unpack_from("<H", record, 2)[0]), ""))
        elif kind == CELL_STYLES:  # Those before it are named styles.
            used.clear()
    return used


def _survey(archive: ZipFile, part: str, meanings: list[str]) -> Extras:
    extras, row, column, height, width = Extras(), 0, -1, 0, 0
    for kind, record in _records(archive, part):
        if kind in CELLS:
            if kind in SHORT_CELLS:
                column, style = column + 1, *unpack_from("<H", record)
            else:
                column, style = unpack_from("<IH", record)
            if kind not in BLANKS:
                height, width = max(height, row + 1), max(width, column + 1)
            if kind in NUMBERS and style < len(meanings) and meanings[style]:
                extras.formats.append((row, column, meanings[style]))
        elif kind == ROW:
            column, row, flags = -1, *unpack_from("<I7xB", record)
            if flags & 0x10:
                extras.hidden_rows.add(row)
        elif kind == COLUMNS:
            first, last, flags = unpack_from("<II8xH", record)
            if flags & 1:
                extras.hidden_columns.update(range(first, min(last + 1, 2**14)))
    check_extent(height, width)
    return extras


def _comments(archive: ZipFile, part: str) -> Iterator[str]:
    from xlrd import cellname

    cell = ""
    for kind, record in _records(archive, part):
        if kind == COMMENT:
            cell = cellname(*unpack_from("<4xI4xI", record))
        elif kind == COMMENT_TEXT:
            yield f"Comment on {cell}: {_text(record, 1).strip()}"


def _records(archive: ZipFile, part: str) -> Iterator[tuple[int, bytes]]:
    data, place = archive.read(part), 0
    while place < len(data):
        kind, place = _number(data, place)
        size, place = _number(data, place)
        yield kind, data[place : place + size]
        place += size


def _number(data: bytes, place: int) -> tuple[int, int]:
    """A number in up to four bytes of seven bits each, and where it ends."""
    number = 0
    for shift in (0, 7, 14, 21):
        number |= (data[place] & 0x7F) << shift
        place += 1
        if data[place - 1] < 0x80:
            break
    return number, place


def _text(record: bytes, place: int) -> str:
    (length,) = unpack_from("<I", record, place)
    return record[place + 4 : place + 4 + 2 * length].decode("utf-16-le", "replace")
