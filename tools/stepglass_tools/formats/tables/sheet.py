"""The tables on a sheet, where people put titles, notes and several tables wherever they like."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

from stepglass_tools.formats.limits import check_extent, check_spans
from stepglass_tools.formats.tables.cells import (
    Row,
    Spanned,
    as_stored,
    as_text,
    filled,
    is_blank,
    is_label,
    is_period,
    is_value,
)
from stepglass_tools.formats.tables.frame import Found
from stepglass_tools.formats.tables.header import is_remark
from stepglass_tools.formats.tables.locale import Locale
from stepglass_tools.formats.tables.table import clean_table

MOST_CUTS = 3  # tables beside tables below tables
BLANKS = " \t\r\n\x00\xa0\u2007\u200b\u200e\u200f\u202f\u3000\ufeff"
Merge = tuple[tuple[int, int], tuple[int, int]]  # the first and the last cell, as (row, column)


class Region(NamedTuple):
    """A rectangle of a sheet's cells, and where it begins."""

    top: int
    left: int
    rows: list[Row]


def tables_on(
    rows: list[Row],
    locale: Locale,
    caption: str = "",
    merges: Sequence[Merge] = (),
    hidden: Collection[int] = (),
) -> list[Found]:
    """`merges` and `hidden` count from the first of the rows."""
    grid = trimmed(rows)
    repeats_number = _fill(grid, merges)
    blocks = list(_blocks(Region(0, 0, grid), MOST_CUTS))
    found = []
    for top, left, block in [block for block in blocks if not _is_prose(block.rows)] or [Region(0, 0, grid)]:
        table = clean_table(block, locale, caption, hidden={row - top for row in hidden})
        if table is not None:
            if repeats_number:
                table.attrs["notes"].append("A number in merged cells stands in each: count it once in sums.")
            own = rows[top : top + len(block)]
            found.append(Found(table, [as_stored(row[left : left + len(block[0])]) for row in own]))
    return found


def trimmed(rows: list[Row]) -> list[Row]:
    """The rows at one length, with nothing unseen around their text."""
    width = max(map(len, rows), default=0)
    check_extent(len(rows), width)
    trim = cache(_trimmed)  # Cells repeat, and equal ones then share their memory.
    return [[trim(c) if type(c) is str else c for c in row] + [""] * (width - len(row)) for row in rows]


def is_one_table(grid: list[Row]) -> bool:
    return len(_bands(Region(0, 0, grid))) == 1


def data_first(found: list[Found]) -> list[Found]:
    """A cover sheet or a few lines of details should not be `tables[0]`."""
    widest = max((table.shape[1] for table, _ in found), default=0)

    def is_aside(one: Found) -> bool:
        height, width = one.table.shape
        is_small = width <= min(2, widest - 1) and height < 15
        return not height or (is_small and one.table.select_dtypes("number").empty)

    return sorted(found, key=is_aside)


def _trimmed(cell: str) -> str:
    cell = cell.strip(BLANKS)
    is_guarded = cell.startswith('="') and cell.count('"') == 2 and cell.endswith('"')
    return cell[2:-1] if is_guarded else cell  # how exports keep leading zeros


def _fill(rows: list[Row], merges: Sequence[Merge]) -> bool:
    """Tells whether a number now stands in several rows."""
    count, repeats_number = 0, False
    for (top, left), (bottom, right) in merges:
        if not (0 <= top < len(rows) and 0 <= left < len(rows[0])) or rows[top][left] == "":
            continue
        value = rows[top][left]
        repeats_number |= isinstance(value, int | float) and bottom > top and not is_period(value)
        width = min(right + 1, len(rows[0])) - left
        is_name = isinstance(value, str) or top == 0 or is_period(value)
        copy = Spanned(as_text(value)) if is_name else value
        for row in rows[top : bottom + 1]:
            row[left : left + width] = [value] + [copy] * (width - 1)
            count += width
        check_spans(count)
    return repeats_number


def _is_prose(block: list[Row]) -> bool:
    rows = [row for row in block[:200] if not is_blank(row) and not is_remark(row)]
    if sum(len(filled(row)) > 1 for row in rows) > 1:
        return False
    return len(block) < 15 and not (len(rows) > 1 and is_value(filled(rows[-1])[0]))


def _blocks(block: Region, cuts: int) -> Iterator[Region]:
    for band in _bands(block):
        parts = _sides(band) if cuts else [band]
        if len(parts) == 1:
            yield band
        else:
            for part in parts:
                yield from _blocks(part, cuts - 1)


def _bands(block: Region) -> list[Region]:
    """Cuts at empty rows, but only where a new table starts: people leave gaps in one table too."""
    grid = block.rows
    runs = [list(run) for blank, run in groupby(range(len(grid)), lambda n: is_blank(grid[n])) if not blank]
    starts = [run[0] for run in runs[:1]]
    for before, run in pairwise(runs):
        if _starts_table(grid, before, run):
            is_title = len(before) < 4 and all(len(filled(grid[n])) == 1 for n in before)
            starts.append(before[0] if is_title and len(filled(grid[run[-1]])) > 1 else run[0])
    cuts = pairwise([*dict.fromkeys(starts), len(grid)])
    return [Region(block.top + start, block.left, grid[start:stop]) for start, stop in cuts]


def _starts_table(grid: list[Row], before: list[int], run: list[int]) -> bool:
    last = grid[before[-1]]
    top = next((n for n in run[:4] if len(filled(grid[n])) > 1), None)
    if top is None or is_remark(grid[top]):
        return False
    row = grid[top]
    if any(is_value(cell) and not is_period(cell) for cell in row):
        return False
    below = [other for other in grid[top + 1 : top + 5] if not is_blank(other)]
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
    # Text only: it takes a title, other columns or a change from numbers to tell.
    is_reshaped = run[0] - before[-1] > 2 and len(filled(row)) != max(len(filled(grid[n])) for n in before)
    apart = top > run[0] or is_reshaped or any(map(is_value, last))
    beside_data = any(a != "" != b for a, b in zip(row, last, strict=True))
    has_values = any(is_value(cell) for other in below for cell in other)
    return len(run) > 2 and len(before) > 1 and not has_values and (apart or not beside_data)


def _sides(block: Region) -> list[Region]:
    """Cuts at empty columns, but only between tables: a spacer has the same rows on both sides."""
    band, width = block.rows, len(block.rows[0])
    used = groupby(range(width), lambda n: any(row[n] != "" for row in band))
    groups = [columns for is_used, run in used if is_used and len(columns := list(run)) > 1]
    if len(groups) < 2:
        return [block]
    parts = [[row[group[0] : group[-1] + 1] for row in band] for group in groups]
    cuts = [group[0] for group, pair in zip(groups[1:], pairwise(parts), strict=True) if _are_apart(*pair)]
    sides = pairwise([0, *cuts, width])
    return [Region(block.top, block.left + start, [row[start:stop] for row in band]) for start, stop in sides]


def _are_apart(left: list[Row], right: list[Row]) -> bool:
    ours, theirs = ([n for n, row in enumerate(side) if len(filled(row)) > 1] for side in (left, right))
    if len(ours) < 2 or len(theirs) < 2:
        return False
    repeats = left[ours[0]] == right[theirs[0]]
    # Without a label of its own on each row, the right side belongs to the left side's rows.
    is_labelled = all(is_label(right[n][0]) for n in theirs[:20])
    return abs(ours[0] - theirs[0]) > 1 or (is_labelled and (repeats or ours[-1] != theirs[-1]))
