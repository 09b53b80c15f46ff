"""A survey of an OpenDocument spreadsheet."""

from typing import Any

from lxml import etree

from stepglass_tools.formats.archive import open_zip
from stepglass_tools.formats.limits import check_extent
from stepglass_tools.formats.sheets.extras import Extras, currency_in

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


def survey_ods(content: bytes) -> dict[str, Extras]:
    found: dict[str, Extras] = {}
    extras, top, widest, column = Extras(), 0, 0, 0
    tags = (f"{_TABLE}table-row", f"{_TABLE}table-column", f"{_TABLE}table")
    for _, element in etree.iterparse(
        open_zip(content).open("content.xml"), tag=tags, resolve_entities=False
    ):
        is_hidden = element.get(f"{_TABLE}visibility", "visible") != "visible"
        if element.tag == f"{_TABLE}table":
            found[element.get(f"{_TABLE}name")] = extras
            extras, top, widest, column = Extras(), 0, 0, 0
        elif element.tag == f"{_TABLE}table-column":
            start, column = column, column + _count(element, "columns-repeated")
            extras.hidden_columns.update(range(start, min(column, 2**14)) if is_hidden else ())
        else:
            rows = range(top, top + _count(element, "rows-repeated"))
            widest = _survey_row(element, rows, widest, extras)
            extras.hidden_rows.update(rows if is_hidden and any(map(len, element)) else ())
            top = rows.stop
            element.clear()
    return found


def _survey_row(row: Any, rows: range, widest: int, extras: Extras) -> int:
    left = 0
    for cell in row:
        down, across = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
        if down * across > 1:
            extras.merges.append(((rows.start, left), (rows.start + down - 1, left + across - 1)))
        columns = range(left, left + _count(cell, "columns-repeated"))
        left = columns.stop
        if not len(cell):
            continue
        widest = max(widest, left)
        check_extent(rows.stop, widest)
        if meaning := _meaning(cell):
            extras.formats += [(number, column, meaning) for number in rows for column in columns]
        for comment in cell.iterchildren(f"{_OFFICE}annotation"):
            words = " ".join("".join(paragraph.itertext()) for paragraph in comment.iter("{*}p"))
            extras.lines.append(f"Comment in row {rows.start + 1}: {words}")
    return widest


def _meaning(cell: Any) -> str:
    """The file has each cell's text as it is shown."""
    kind, shown = (
        cell.get(f"{_OFFICE}value-type"),
        "".join("".join(p.itertext()) for p in cell.iterchildren("{*}p")),
    )
    if kind not in ("float", "currency"):
        return "%" if kind == "percentage" else ""
    if shown.isdigit() and shown[0] == "0" and len(shown) > 2:
        return "0" * len(shown)
    return currency_in(shown) or cell.get(f"{_OFFICE}currency", "")


def _count(element: Any, attribute: str) -> int:
    return int(element.get(f"{_TABLE}number-{attribute}", 1))
