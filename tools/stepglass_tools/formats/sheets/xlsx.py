"""A survey of an xlsx file. Its sheets are searched as bytes, which is many times faster than parsing."""

import re
from functools import cache
from zipfile import ZipFile

from stepglass_tools.formats.archive import open_zip, related, xml_of
from stepglass_tools.formats.limits import MOST_CELLS, check_extent
from stepglass_tools.formats.sheets.extras import Extras, meaning_of

_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_CELL_WITH_VALUE = re.compile(rb'c r="([A-Z]+)(\d+)"[^<>/]*>(?!</)')
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_HIDDEN = re.compile(rb' hidden="(?:1|true)"')
# Built-in formats have no code in the file. These currencies are that of whoever opens it.
BUILT_IN_FORMATS = {"9": "%", "10": "%"} | dict.fromkeys(("5", "6", "7", "8", "42", "44"), "¤")


def survey_xlsx(content: bytes) -> dict[str, Extras]:
    archive = open_zip(content)
    parts = related(archive, "xl/workbook.xml")
    meanings = _meanings(archive)
    found = {}
    for sheet in xml_of(archive, "xl/workbook.xml").iterfind("{*}sheets/{*}sheet"):
        part = next((parts.get(value) for key, value in sheet.items() if key.endswith("}id")), None)
        if part:
            found[sheet.get("name")] = extras = _survey(archive.read(part), meanings)
            extras.lines = [
                line for other in related(archive, part).values() for line in words_in(archive, other)
            ]
    return found


def _meanings(archive: ZipFile) -> dict[bytes, str]:
    """For each style whose number format adds something."""
    if "xl/styles.xml" not in archive.NameToInfo:
        return {}
    styles = xml_of(archive, "xl/styles.xml")
    own = styles.iterfind("{*}numFmts/{*}numFmt")
    known = BUILT_IN_FORMATS | {one.get("numFmtId"): meaning_of(one.get("formatCode", "")) for one in own}
    used = enumerate(known.get(style.get("numFmtId")) for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % number: meaning for number, meaning in used if meaning}


def _survey(xml: bytes, meanings: dict[bytes, str]) -> Extras:
    stated = _DIMENSION.search(xml[:4000])
    if not stated or _column_number(stated[1]) * int(stated[2]) > MOST_CELLS:
        rows = columns = 0  # Formatting alone often stretches the stated extent.
        for cell in _CELL_WITH_VALUE.finditer(xml):
            rows, columns = max(rows, int(cell[2])), max(columns, _column_number(cell[1]))
        check_extent(rows, columns)
    extras = Extras()
    # A formula whose result is empty text has the type "str".
    formulas = (xml[xml.rfind(b"<c ", 0, f.start()) : f.start()] for f in _UNCALCULATED.finditer(xml))
    extras.uncalculated = any(b't="str"' not in formula for formula in formulas)
    if meanings:
        styled = rb'c r="([A-Z]+)(\d+)"[^<>]*? s="(%b)"[^<>/]*>' % b"|".join(meanings)
        extras.formats = [
            (int(row) - 1, _column_number(column) - 1, meanings[style])
            for column, row, style in re.findall(styled, xml)
        ]
    for mark in _HIDDEN.finditer(xml):
        tag = xml[xml.rfind(b"<", 0, mark.start()) : xml.find(b">", mark.end())]
        numbers = {name: int(number) for name, number in re.findall(rb' (r|min|max)="(\d{1,7})"', tag)}
        if b"r" in numbers:
            extras.hidden_rows.add(numbers[b"r"] - 1)
        extras.hidden_columns.update(range(numbers.get(b"min", 1) - 1, min(numbers.get(b"max", 0), 2**14)))
    return extras


def words_in(archive: ZipFile, part: str) -> list[str]:
    if not re.search(r"(?:comments?|drawing)\d*\.xml$", part):
        return []
    lines = []
    for element in xml_of(archive, part).iter("{*}comment", "{*}p"):
        if text := "".join(element.itertext("{*}t", with_tail=False)).strip():
            lines.append(f"Comment on {element.get('ref')}: {text}" if element.get("ref") else text)
    return lines


@cache
def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters[:4]:
        number = number * 26 + letter - ord("A") + 1
    return number
