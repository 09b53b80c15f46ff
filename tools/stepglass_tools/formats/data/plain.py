"""Rows that are one table and nothing else. No layout is looked for, so no row can be taken for one."""

import pandas as pd

from stepglass_tools.formats.tables.cells import Row, filled, is_blank, is_missing, is_value
from stepglass_tools.formats.tables.columns import SAMPLE
from stepglass_tools.formats.tables.frame import frame_of
from stepglass_tools.formats.tables.header import find_header, is_remark, names_of, value_columns
from stepglass_tools.formats.tables.locale import Locale
from stepglass_tools.formats.tables.numbers import number_in
from stepglass_tools.formats.tables.sheet import is_one_table, trimmed
from stepglass_tools.formats.tables.table import REPEATED_HEADER, is_note

EMPTY_ROWS = "Rows with no value at all are left out."
EMPTY_ROWS_KEPT = "Some rows have no value at all. They stay, so that the others keep their places."


def is_plain(rows: list[Row]) -> bool:
    """A rectangle under one row of names."""
    grid = trimmed(rows)
    if len({len(row) for row, cells in zip(rows, grid, strict=True) if not is_blank(cells)}) != 1:
        return False
    full = [row for row in grid if not is_blank(row)]
    typed = value_columns(full)
    used = _used_columns(full)
    return (
        all(full[0][n] for n in used[1:])
        and not is_remark(full[0])
        and find_header(full, typed, 0) == range(1)
        and not notes_below(grid, typed)
        and is_one_table(grid)
    )


def plain_table(rows: list[Row], locale: Locale) -> pd.DataFrame:
    records = trimmed(list(filter(None, rows)))  # An empty line is no row.
    full = [row for row in records if not is_blank(row)]
    head, *body = records[records.index(full[0]) :]
    # Among words alone, a row like the header may be data.
    rest = [row for row in body if row != head] if value_columns(full) else body
    last = max((number for number, row in enumerate(rest, 1) if not is_blank(row)), default=0)
    kept = rest[:last] if is_series(full[1:]) else [row for row in rest if not is_blank(row)]
    names, used = names_of([head], len(head)), _used_columns(full)
    table = frame_of([names[n] for n in used], [[row[n] for row in kept] for n in used], locale, plain=True)
    if len(rest) < len(body):
        table.attrs["notes"].append(REPEATED_HEADER)
    if any(map(is_blank, kept)):
        table.attrs["notes"].append(EMPTY_ROWS_KEPT)
    if len(kept) < len(rest):
        table.attrs["notes"].append(EMPTY_ROWS)
    return table


def is_series(rows: list[Row]) -> bool:
    """Numbers alone. With no name or date, a row is known by its place, and an empty one is a record."""
    return all(is_missing(cell) or number_in(cell) for row in rows[:SAMPLE] for cell in row)


def notes_below(grid: list[Row], typed: list[int]) -> int:
    """How many of the last rows are no data: lone cells that say so, or that stand apart."""
    start = len(grid)
    while start > 1 and len(filled(grid[start - 1])) < 2 and not any(map(is_value, grid[start - 1])):
        start -= 1
    for number in range(start, len(grid)) if len(grid[0]) > 1 else ():
        text = "".join(grid[number])
        is_apart = bool(typed) and is_blank(grid[number - 1]) and text.count(" ") > 1
        if is_apart or (is_note(grid[number]) and (" " in text or text[0] != "*")):
            return len(grid) - number
    return 0


def _used_columns(rows: list[Row]) -> list[int]:
    return [n for n in range(len(rows[0])) if any(row[n] for row in rows)]
