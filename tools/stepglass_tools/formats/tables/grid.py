"""A table on a printed page, as its format describes it: cells that span rows and columns."""

from dataclasses import dataclass, field

from stepglass_tools.formats.limits import check_spans
from stepglass_tools.formats.tables.cells import Row, Spanned, as_stored, as_text
from stepglass_tools.formats.tables.frame import Found
from stepglass_tools.formats.tables.locale import Locale
from stepglass_tools.formats.tables.table import clean_table
from stepglass_tools.formats.text import printed_cell, tidy


@dataclass
class Grid:
    rows: list[Row] = field(default_factory=list)
    caption: str = ""
    marked: int = 0  # the first rows that the format calls a header
    headed: bool = True  # False for a list of names and values
    spanned: int = 0
    raw: list[Row] = field(default_factory=list)  # each cell once, with its footnote marks and line breaks

    def put(self, top: int, left: int, text: str, down: int = 1, across: int = 1, code: bool = False) -> None:
        if down * across > 1:
            self.spanned += down * across - 1
            check_spans(self.spanned)
            _place(self.raw, top, down, left, [""] * across)
        _place(self.raw, top, 1, left, [text])
        text = tidy(text) if code else printed_cell(text)  # argv[1] has no footnote
        _place(self.rows, top, down, left, [text] + [Spanned(text)] * (across - 1) if across > 1 else [text])

    def lines(self) -> list[str]:
        own = ([as_text(cell) for cell in row if type(cell) is not Spanned] for row in self.rows)
        return [" | ".join(cells).rstrip(" |") for cells in own if any(cells)]


def _place(rows: list[Row], top: int, down: int, left: int, cells: Row) -> None:
    while len(rows) < top + down:
        rows.append([])
    for row in rows[top : top + down]:
        if len(row) < left:
            row += [""] * (left - len(row))
        row[left : left + len(cells)] = cells


def tables_from(grids: list[Grid], locale: Locale) -> list[Found]:
    found = []
    for grid in grids:
        table = clean_table(grid.rows, locale, grid.caption, grid.marked, grid.headed)
        if table is not None and not table.empty:
            width = max(map(len, grid.raw))
            found.append(Found(table, [as_stored(row) + [""] * (width - len(row)) for row in grid.raw]))
    return found
