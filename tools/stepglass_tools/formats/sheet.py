"""The tables on a sheet, where people put titles, notes and several tables wherever they like."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise

import pandas as pd

from stepglass_tools.formats.cells import Row, filled, is_label, is_period, is_value
from stepglass_tools.formats.header import is_remark
from stepglass_tools.formats.limits import check_extent
from stepglass_tools.formats.locale import Locale
from stepglass_tools.formats.table import clean_table
from stepglass_tools.formats.text import tidy

MOST_CUTS = 3  # tables beside tables below tables


def tables_on(rows: list[Row], locale: Locale, caption: str = "") -> list[pd.DataFrame]:
    width = max(map(len, rows), default=0)
    check_extent(len(rows), width)
    trimmed = cache(_trimmed)  # Cells repeat, and equal ones then share their memory.
    grid = [[trimmed(c) if type(c) is str else c for c in row] + [""] * (width - len(row)) for row in rows]
    blocks = list(_blocks(grid, MOST_CUTS))
    real = [block for block in blocks if not _is_prose(block)] or [grid]
    return [table for block in real if (table := clean_table(block, locale, caption)) is not None]


def data_first(tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """A cover sheet or a few lines of details should not be `tables[0]`."""
    widest = max((table.shape[1] for table in tables), default=0)

    def is_aside(table: pd.DataFrame) -> bool:
        return (
            table.shape[1] <= min(2, widest - 1) and len(table) < 15 and table.select_dtypes("number").empty
        )

    return sorted(tables, key=is_aside)


def _trimmed(cell: str) -> str:
    if (
        cell.startswith('="') and cell.count('"') == 2 and cell.endswith('"')
    ):  # how exports guard leading zeros
        cell = cell[2:-1]
    if cell.isascii() and "\x00" not in cell:
        return cell.strip()
    return "\n".join(map(tidy, cell.split("\n"))).strip()


def _is_blank(row: Row) -> bool:
    return row.count("") == len(row)


def _is_prose(block: list[Row]) -> bool:
    rows = [row for row in block[:200] if not _is_blank(row) and not is_remark(row)]
    if sum(len(filled(row)) > 1 for row in rows) > 1:
        return False
    return len(block) < 15 and not (len(rows) > 1 and is_value(filled(rows[-1])[0]))


def _blocks(grid: list[Row], cuts: int) -> Iterator[list[Row]]:
    for band in _bands(grid):
        parts = _sides(band) if cuts else [band]
        if len(parts) == 1:
            yield band
        else:
            for part in parts:
                yield from _blocks(part, cuts - 1)


def _bands(grid: list[Row]) -> list[list[Row]]:
    """Cuts at empty rows, but only where a new table starts: people leave gaps in one table too."""
    runs = [list(run) for blank, run in groupby(range(len(grid)), lambda n: _is_blank(grid[n])) if not blank]
    starts = [run[0] for run in runs[:1]]
    for before, run in pairwise(runs):
        if _starts_table(grid, before, run):
            is_title = len(before) < 4 and all(len(filled(grid[n])) == 1 for n in before)
            starts.append(before[0] if is_title and len(filled(grid[run[-1]])) > 1 else run[0])
    return [grid[start:stop] for start, stop in pairwise([*dict.fromkeys(starts), len(grid)])]


def _starts_table(grid: list[Row], before: list[int], run: list[int]) -> bool:
    last = grid[before[-1]]
    top = next((n for n in run[:4] if len(filled(grid[n])) > 1), None)
    if top is None or is_remark(grid[top]):
        return False
    row = grid[top]
    if any(is_value(cell) and not is_period(cell) for cell in row):
        return False
    below = [other for other in grid[top + 1 : top + 5] if not _is_blank(other)]
    if values := [n for n, cell in enumerate(row) if is_period(cell)]:
        return len(values) > 1 and any(
            is_value(r[n]) and not is_period(r[n]) for r in below[:1] for n in values
        )
    if heads := [n for n, cell in enumerate(row) if is_label(cell) and any(is_value(r[n]) for r in below)]:
        # "Ann | unknown" after an empty row is data: a header capitalises its names alike.
        is_odd = all(is_value(last[n]) and row[n][0].islower() for n in heads) and row[0][:1].isupper()
        # Nor does a header repeat a neighbouring row's cell.
        echoes = any(a == b != "" for other in (last, *below) for a, b in zip(row, other, strict=True))
        return not (is_odd or (echoes and len(before) > 1 and row not in below)) or top > run[0]
    # Text only: it takes a title, a wide gap or a change from numbers to tell.
    apart = top > run[0] or run[0] - before[-1] > 2 or any(map(is_value, last))
    beside_data = any(a != "" != b for a, b in zip(row, last, strict=True))
    has_values = any(is_value(cell) for other in below for cell in other)
    return len(run) > 2 and len(before) > 1 and not has_values and (apart or not beside_data)


def _sides(band: list[Row]) -> list[list[Row]]:
    """Cuts at empty columns, but only between tables: a spacer has the same rows on both sides."""
    width = len(band[0])
    used = groupby(range(width), lambda n: any(row[n] != "" for row in band))
    groups = [columns for is_used, run in used if is_used and len(columns := list(run)) > 1]
    if len(groups) < 2:
        return [band]
    parts = [[row[group[0] : group[-1] + 1] for row in band] for group in groups]
    cuts = [group[0] for group, pair in zip(groups[1:], pairwise(parts), strict=True) if _are_apart(*pair)]
    return [[row[start:stop] for row in band] for start, stop in pairwise([0, *cuts, width])]


def _are_apart(left: list[Row], right: list[Row]) -> bool:
    ours, theirs = ([n for n, row in enumerate(side) if len(filled(row)) > 1] for side in (left, right))
    if len(ours) < 2 or len(theirs) < 2:
        return False
    repeats = left[ours[0]] == right[theirs[0]]
    # Without a label of its own on each row, the right side belongs to the left side's rows.
    is_labelled = all(is_label(right[n][0]) for n in theirs[:20])
    return abs(ours[0] - theirs[0]) > 1 or (is_labelled and (repeats or ours[-1] != theirs[-1]))
