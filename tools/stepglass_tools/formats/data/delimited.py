"""CSV and its relatives."""

import csv
import re

from stepglass_tools.base.document import Document
from stepglass_tools.formats.data.dialect import has_row_numbers, rows_of, separator_of
from stepglass_tools.formats.data.long import count_of, long_table
from stepglass_tools.formats.data.plain import is_plain, plain_table
from stepglass_tools.formats.limits import DATA_OPENING, MOST_BYTES, MOST_DATA_TEXT, check_extent
from stepglass_tools.formats.tables.cells import Row
from stepglass_tools.formats.tables.frame import Found, document_of
from stepglass_tools.formats.tables.locale import Locale
from stepglass_tools.formats.tables.sheet import data_first, tables_on
from stepglass_tools.formats.text import Content

LONG = 50_000  # bytes
_START = re.compile(
    rb'(?:\xef\xbb\xbf)?(?P<fence>\s*```\w*\r?\n)?(?:"?sep=(?P<separator>[\0-\x7f])"?[,;\t]*[\r\n]+)?'
)


def read_delimited(content: Content, name: str, with_grids: bool = False) -> Document:
    """`content` is UTF-8. A long file is never decoded whole, which would cost as much as reading it."""
    csv.field_size_limit(MOST_BYTES)
    data = memoryview(content)
    start = _START.match(data)
    assert start
    body = data[start.end() :]
    if start["fence"]:
        body = memoryview(bytes(body).rstrip().removesuffix(b"```"))
    separator = _text(start["separator"] or b"") or separator_of(_text(body[:200_000]))
    if has_row_numbers(_text(body[:20_000]), separator):
        body = memoryview(separator.encode() + body)
    locale = Locale(usual="." if separator == "," else "")

    def rows() -> list[Row]:
        check_extent(count_of(b"\n", body), 1)
        return rows_of(_text(body), separator)

    notes: tuple[str, ...] = ()
    if len(body) > LONG and (long := long_table(body, separator, locale)):
        table, below = long
        found = [Found(table, rows() if with_grids else None)]
        if len(data) > MOST_DATA_TEXT:
            opening = _text(data[: content.rfind(b"\n", 0, DATA_OPENING) + 1])
            table.attrs["notes"].append("It has every row; .text and .find have only the first ones.")
            return document_of(name, f"{opening}[The other rows are in .tables[0] only.]\n{below}", found)
    elif is_plain(grid := rows()):
        found = [Found(plain_table(grid, locale), grid)]
    else:
        found = data_first(tables_on(grid, locale))
        notes = _guesses(grid, found)
    return document_of(name, _text(data), found, notes=notes)


def _guesses(grid: list[Row], found: list[Found]) -> tuple[str, ...]:
    """A rectangle may be plain data after all, so no row leaves it in silence."""
    if len(found) > 1:
        return (f"Its rows are read as {len(found)} tables, a guess. If they are one, use pandas.read_csv.",)
    full = [row for row in grid if any(row)]
    if not found or len(set(map(len, full))) > 1:
        return ()
    table = found[0].table
    if (layout := len(full) - len(table) - len(table.attrs["totals"])) < 2:
        return ()
    return (f"{layout} of its rows are read as headers, titles or notes, a guess. .text has every row.",)


def _text(data: bytes | memoryview) -> str:
    return str(data, "utf-8", "replace").removeprefix("\ufeff")
