"""A table on a printed page, as its format describes it: cells that span rows and columns."""

from dataclasses import dataclass, field

import pandas as pd

from stepglass_tools.formats.cells import Row, Spanned, as_text
from stepglass_tools.formats.limits import check_spans
from stepglass_tools.formats.locale import Locale
from stepglass_tools.formats.table import clean_table
from stepglass_tools.formats.text import printed_cell, tidy


@dataclass
class Grid:
    rows: list[Row] = field(default_factory=list)
    caption: str = ""
    marked: int = 0  # the first rows that the format calls a header
    headed: bool = True  # False for a list of names and values
    spanned: int = 0

    def put(self, top: int, left: int, text: str, down: int = 1, across: int = 1, code: bool = False) -> None:
        text = tidy(text) if code else printed_cell(text)  # argv[1] has no footnote
        self.spanned += down * across - 1
        check_spans(self.spanned)
        cells = [text] + [Spanned(text)] * (across - 1)
        while len(self.rows) < top + down:
            self.rows.append([])
        for row in self.rows[top : top + down]:
            row += [""] * (left - len(row))
            row[left : left + across] = cells

    def lines(self) -> list[str]:
        own = ([as_text(cell) for cell in row if type(cell) is not Spanned] for row in self.rows)
        return [" | ".join(cells).rstrip(" |") for cells in own if any(cells)]


def tables_from(grids: list[Grid], locale: Locale) -> list[pd.DataFrame]:
    tables = (clean_table(grid.rows, locale, grid.caption, grid.marked, grid.headed) for grid in grids)
    return [table for table in tables if table is not None and not table.empty]
