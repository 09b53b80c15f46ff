"""The two older kinds of .xls: a survey of the binary one, and the XML of Excel 2003."""

import io
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from stepglass_tools.formats.archive import parse_xml
from stepglass_tools.formats.limits import check_extent
from stepglass_tools.formats.sheets.extras import Extras, meaning_of
from stepglass_tools.formats.tables.cells import Cell, Row

_SS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_NAMED_FORMATS = {"Percent": "%", "Currency": "¤", "Euro Currency": "€"}


def survey_xls(content: bytes) -> dict[str, Extras]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())
    meanings = [meaning_of(book.format_map[style.format_key].format_str or "") for style in book.xf_list]
    return {
        sheet.name: Extras(
            formats=[
                (row, column, meanings[cell.xf_index])
                for row in range(sheet.nrows if any(meanings) else 0)
                for column, cell in enumerate(sheet.row(row))
                if meanings[cell.xf_index]
            ],
            hidden_rows={row for row, about in sheet.rowinfo_map.items() if about.hidden},
            hidden_columns={column for column, about in sheet.colinfo_map.items() if about.hidden},
            lines=[
                f"Comment on {xlrd.cellname(*at)}: {note.text}" for at, note in sheet.cell_note_map.items()
            ],
        )
        for sheet in book.sheets()
    }


def xml_sheets(content: bytes) -> Iterator[tuple[str, list[Row], Extras]]:
    book = parse_xml(content)
    codes = {
        one.getparent().get(f"{_SS}ID"): one.get(f"{_SS}Format", "")
        for one in book.iter(f"{_SS}NumberFormat")
    }
    meanings = {style: _NAMED_FORMATS.get(code) or meaning_of(code) for style, code in codes.items()}
    for sheet in book.iter(f"{_SS}Worksheet"):
        rows: list[Row] = []
        extras, widest = Extras(), 1
        for line in sheet.iter(f"{_SS}Row"):
            top = _number(line, "Index", len(rows) + 1) - 1
            row: Row = []
            for cell in line.iterchildren(f"{_SS}Cell"):
                left = _number(cell, "Index", len(row) + 1) - 1
                down, across = _number(cell, "MergeDown", 0), _number(cell, "MergeAcross", 0)
                widest = max(widest, left + across + 1)
                check_extent(top + 1, widest)
                row += [""] * (left - len(row)) + [_value(cell.find(f"{_SS}Data"))] + [""] * across
                if down or across:
                    extras.merges.append(((top, left), (top + down, left + across)))
                if meaning := meanings.get(cell.get(f"{_SS}StyleID")):
                    extras.formats.append((top, left, meaning))
                for comment in cell.iterchildren(f"{_SS}Comment"):
                    extras.lines.append(f"Comment in row {top + 1}: {''.join(comment.itertext()).strip()}")
            if row:
                check_extent(top + 1, widest)
            rows += [[] for _ in range(min(top - len(rows), 2**20))] + [row]
            if line.get(f"{_SS}Hidden") == "1":
                extras.hidden_rows.add(top)
        yield sheet.get(f"{_SS}Name", ""), [row + [""] * (widest - len(row)) for row in rows], extras


def _number(element: Any, attribute: str, default: int) -> int:
    return int(element.get(_SS + attribute, default))


def _value(data: Any) -> Cell:
    if data is None:
        return ""
    text, kind = "".join(data.itertext()), data.get(f"{_SS}Type")
    with suppress(ValueError):
        if kind == "Number":
            return float(text)
        if kind == "DateTime":
            return datetime.fromisoformat(text)
    return text == "1" if kind == "Boolean" else text
