"""Excel and OpenDocument spreadsheets."""

import io
import re
from typing import Any

from lxml import etree

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.archive import open_zip
from stepglass_tools.formats.cells import Row, Spanned, as_text, is_period
from stepglass_tools.formats.limits import MOST_CELLS, check_extent, check_spans
from stepglass_tools.formats.locale import Locale
from stepglass_tools.formats.sheet import data_first, tables_on

Merge = tuple[tuple[int, int], tuple[int, int]]  # the first and the last cell, as (row, column)
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_CELL_WITH_VALUE = re.compile(rb'c r="([A-Z]+)(\d+)"[^<>/]*>(?!</)')
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def read_workbook(content: bytes, name: str, kind: str) -> Document:
    import python_calamine as calamine

    # The reader sets aside memory for every cell up to the farthest, so the extent is checked first.
    ods_merges = _survey_ods(content) if kind == "ods" else {}
    uncalculated = kind == "xlsx" and _survey_xlsx(content)
    try:
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    except calamine.PasswordError:
        raise ToolError(f"{name} is encrypted. Ask for a copy without a password.") from None
    codes = _padded_codes(content) if kind == "xlsx" else {}
    lines, tables = [], []
    for about in sorted(
        workbook.sheets_metadata, key=lambda s: s.visible != calamine.SheetVisibleEnum.Visible
    ):
        if about.typ != calamine.SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=kind != "ods")
        check_extent(sheet.height, sheet.width)
        rows: list[Row] = [
            [cell.value if type(cell) is calamine.CellError else cell for cell in row]
            for row in sheet.to_python(preserve_errors=True)
        ]
        top, left = sheet.start or (0, 0)
        for row, column, code in codes.get(about.name, []):
            rows[row - top][column - left] = code
        title = about.name + ("" if about.visible == calamine.SheetVisibleEnum.Visible else " (hidden)")
        lines += [f"# {title}", *filter(None, ("\t".join(map(as_text, row)).rstrip() for row in rows))]
        merges = ods_merges.get(about.name, []) if kind == "ods" else sheet.merged_cell_ranges
        repeats_number = _fill(rows, merges or [], (top, left))
        for table in tables_on(rows, Locale(), title):
            if repeats_number:
                table.attrs["notes"].append("A number in merged cells stands in each: count it once in sums.")
            tables.append(table)
    for table in tables if uncalculated else []:
        table.attrs["notes"].insert(0, "Formulas in this file were saved without results, and read as empty.")
    return Document(name, "\n".join(lines), data_first(tables))


def _fill(rows: list[Row], merges: list[Merge], origin: tuple[int, int]) -> bool:
    """Tells whether a number now stands in several rows."""
    count, repeats_number = 0, False
    for first, last in merges:
        top, left = first[0] - origin[0], first[1] - origin[1]
        if not (0 <= top < len(rows) and 0 <= left < len(rows[0])) or rows[top][left] == "":
            continue
        value = rows[top][left]
        repeats_number |= isinstance(value, int | float) and last[0] > first[0] and not is_period(value)
        width = min(last[1] - origin[1] + 1, len(rows[0])) - left
        copy = Spanned(as_text(value).strip()) if isinstance(value, str) or top == 0 else value
        for row in rows[top : last[0] - origin[0] + 1]:
            row[left : left + width] = [value] + [copy] * (width - 1)
            count += width
        check_spans(count)
    return repeats_number


def _padded_codes(content: bytes) -> dict[str, list[tuple[int, int, str]]]:
    """Each sheet's numbers that a format such as 00000 shows as codes. The fast reader knows no formats."""
    archive = open_zip(content)
    styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    if not re.search(rb'formatCode="0{3,30}"', styles):
        return {}
    import openpyxl

    codes = {}
    for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()
        codes[sheet.title] = [
            (cell.row - 1, cell.column - 1, f"{cell.value:0{len(cell.number_format)}}")
            for row in sheet.iter_rows()
            for cell in row
            if type(cell.value) is int and re.fullmatch("0{3,30}", cell.number_format)
        ]
    return codes


def _survey_xlsx(content: bytes) -> bool:
    """Checks each sheet's extent, and tells whether a formula lacks its result."""
    archive = open_zip(content)
    uncalculated = False
    for part in archive.namelist():
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
            continue
        xml = archive.read(part)
        stated = _DIMENSION.search(xml[:4000])
        if not stated or _column_number(stated[1]) * int(stated[2]) > MOST_CELLS:
            rows = columns = 0  # Formatting alone often stretches the stated extent.
            for cell in _CELL_WITH_VALUE.finditer(xml):
                rows, columns = max(rows, int(cell[2])), max(columns, _column_number(cell[1]))
            check_extent(rows, columns)
        results = _UNCALCULATED.finditer(xml)
        # A formula whose result is empty text has the type "str".
        uncalculated |= any(
            b't="str"' not in xml[xml.rfind(b"<c ", 0, f.start()) : f.start()] for f in results
        )
    return uncalculated


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters[:4]:
        number = number * 26 + letter - ord("A") + 1
    return number


def _survey_ods(content: bytes) -> dict[str, list[Merge]]:
    """Checks each sheet's extent, and finds its merged cells, which the reader leaves out."""

    def count(element: Any, attribute: str) -> int:
        return int(element.get(f"{_TABLE}number-{attribute}", 1))

    merges: dict[str, list[Merge]] = {}
    found: list[Merge] = []
    top = widest = 0
    xml = open_zip(content).open("content.xml")
    for _, element in etree.iterparse(
        xml, tag=(f"{_TABLE}table-row", f"{_TABLE}table"), resolve_entities=False
    ):
        if element.tag == f"{_TABLE}table":
            merges[element.get(f"{_TABLE}name")], found, top, widest = found, [], 0, 0
            continue
        left, bottom = 0, top + count(element, "rows-repeated")
        for cell in element:
            down, across = count(cell, "rows-spanned"), count(cell, "columns-spanned")
            if down * across > 1:
                found.append(((top, left), (top + down - 1, left + across - 1)))
            left += count(cell, "columns-repeated")
            if len(cell):
                widest = max(widest, left)
                check_extent(bottom, widest)
        top = bottom
        element.clear()
    return merges
