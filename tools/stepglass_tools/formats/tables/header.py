"""Which rows of a grid are its header, and the names that they give."""

import re
from collections import Counter
from itertools import pairwise

from stepglass_tools.formats.tables.cells import (
    Row,
    Spanned,
    as_text,
    filled,
    is_banner,
    is_label,
    is_missing,
    is_period,
    is_value,
)
from stepglass_tools.formats.tables.numbers import UNIT
from stepglass_tools.formats.text import tidy

DEEPEST = 60  # rows above a header
HIGHEST = 6  # rows in a header
_UNIT = re.compile(rf"{UNIT}|\(.*\)|\[.*\]")


def value_columns(rows: list[Row]) -> list[int]:
    """The columns that mostly hold numbers or dates."""
    sample = rows[:: len(rows) // 20 + 1]
    found = []
    for number, cells in enumerate(zip(*sample, strict=True)):
        values = [is_value(cell) for cell in filled(list(cells)) if not is_missing(cell)]
        # The first label or two may be the header.
        if any(values) and 2 * sum(values[values.index(True) :]) > len(values) - min(values.index(True), 2):
            found.append(number)
    return found


def is_remark(row: Row) -> bool:
    """A comment, or a detail such as "Region: | North"."""
    cells = filled(row)
    first = as_text(cells[0]) if cells else ""
    is_detail = first.endswith(":") and not any(as_text(cell).endswith(":") for cell in cells[1:])
    return len(cells) <= 2 and (first.startswith("# ") or is_detail)


def _is_title(row: Row) -> bool:
    """A banner, or a sentence that starts further in."""
    cells = filled(row)
    is_sentence = len(cells) == 1 and len(as_text(cells[0]).split()) > 6 and as_text(cells[0]).endswith(".")
    return is_sentence or is_banner(row)


def find_header(rows: list[Row], typed: list[int], marked: int) -> range:
    """The header's rows. The data starts at the range's stop; the range is empty if there is no header."""
    start = next((number for number, row in enumerate(rows) if not is_banner(row)), 0)
    if start < marked < len(rows):
        stop = start + 1
        while stop < marked and filled(rows[stop][1:]):
            if is_data(rows, stop, typed) and not _names_repeat(rows[start:stop]):
                break  # a total in bold
            stop += 1
        if rows[stop][0] != rows[start][0] or rows[stop][0] == "":
            # Only a first cell that reaches down, or names left to tell apart, extend a marked header.
            is_open = _names_repeat(rows[start:stop]) and sum(is_label(rows[stop][c]) for c in typed) > 1
            if not is_open:
                return range(start, stop)
    else:
        start, found = _main_row(rows, typed, start)
        if not found:
            return range(start, start)
        stop = start + 1
        while start and _groups_columns(rows[start - 1], rows[start:stop]):
            start -= 1
    while stop < len(rows) - 1 and stop - start < HIGHEST and _continues(rows, range(start, stop), typed):
        stop += 1
    return range(start, stop)


def names_of(header: list[Row], width: int) -> list[str]:
    """Each column's labels from top to bottom, joined. A name may be empty or repeated."""
    levels = [[tidy(as_text(cell)) for cell in row] for row in header]
    for level in reversed(range(len(levels) - 1)):
        _spread(levels[level], list(zip(*levels[level + 1 :], strict=True)))
    parts = [dict.fromkeys(level[column] for level in levels) for column in range(width)]
    return [" ".join(p for p in labels if p and (p.strip("-") or len(labels) == 1)) for labels in parts]


def _spread(upper: list[str], lower: list[tuple[str, ...]]) -> None:
    """A group's name is typed once, over any of its columns. Groups show in the names that repeat below."""
    for group in _groups_named_last(upper, lower) or _cycles(lower):
        if len(names := {upper[column] for column in group} - {""}) < 2:
            # A cycle with no name of its own is part of a wider group.
            name = names.pop() if names else upper[group.start - 1] if group.start else ""
            upper[group.start : group.stop] = [name] * len(group)


def _groups_named_last(upper: list[str], lower: list[tuple[str, ...]]) -> list[range]:
    """Names over the same last column, such as "Total", end their groups, whatever else those hold."""
    ends = [column for column, name in enumerate(upper) if name and column]
    if len(ends) < 2 or len({lower[column] for column in ends}) > 1:
        return []
    later = [range(before + 1, end + 1) for before, end in pairwise(ends)]
    opening = lower[later[0].start]
    if opening in lower[: ends[0]]:
        start = lower.index(opening)
    elif ends[-1] == len(upper) - 1:
        start = max(ends[0] + 1 - len(later[0]), 1)
    else:
        return []
    return [range(start, ends[0] + 1), *later]


def _cycles(names: list[tuple[str, ...]]) -> list[range]:
    """Runs of repeated names, each up to where one comes again."""
    repeats = Counter(names)
    cycles: list[range] = []
    for column, name in enumerate(names):
        if any(name) and repeats[name] > 1:
            goes_on = cycles and cycles[-1].stop == column and name not in names[cycles[-1].start : column]
            cycles.append(range(cycles.pop().start if goes_on else column, column + 1))
    return cycles


def _main_row(rows: list[Row], typed: list[int], start: int) -> tuple[int, bool]:
    """The fullest row above the data and True, or the data's first row and False."""
    head = rows[: start + DEEPEST]
    sizes = [sum(cell != "" for cell in row) for row in head]
    usual = sorted(sizes)[len(sizes) * 3 // 4]
    wide = [
        n
        for n, row in enumerate(head[start:], start)
        if (2 * sizes[n] > usual or (usual == 2 and row[0] == "")) and not (_is_title(row) or is_remark(row))
    ]
    if not typed or not wide:
        return (wide or [start])[0], True
    for number in wide[2:20]:  # Below a list of details as wide as the table.
        before = (row for row in rows[:number] if all(is_value(row[column]) for column in typed))
        on_data = number + 1 < len(rows) and all(is_value(rows[number + 1][column]) for column in typed)
        if (
            _names_values(rows[number], typed)
            and on_data
            and not _has_units(rows[number])
            and not any(before)
        ):
            return number, True
    above: list[int] = []
    for number in wide:
        if is_data(rows, number, typed):
            if above:
                break
            narrow = [n for n in range(start, number) if len(filled(rows[n])) > 1 and not is_remark(rows[n])]
            if number and all(map(is_label, rows[number - 1])) and not is_banner(rows[number - 1]):
                return number - 1, True  # It only looked like a remark.
            if narrow:  # The first rows have gaps, or the header has.
                return narrow[0], not is_data(rows, narrow[0], typed)
            return number, rows[number][0] == "" and 0 not in typed
        above.append(number)
    return max(above[:20], key=lambda n: _fullness(rows[n])), True


def _fullness(row: Row) -> int:
    """The corner above the rows' names is often empty."""
    is_whole_but_corner = row[0] == "" and len(row) > 2 and "" not in row[1:]
    return sum(not is_missing(cell) for cell in filled(row)) + is_whole_but_corner


def is_data(rows: list[Row], number: int, typed: list[int]) -> bool:
    row = rows[number]
    values = [column for column in typed if is_value(row[column])]
    if not values or len(values) < sum(is_label(row[column]) for column in typed):
        return False
    below = rows[number + 1 : number + 4]
    amounts = (is_value(r[c]) and not is_period(r[c]) for r in below for c in values)
    if all(is_period(row[column]) for column in values) and any(amounts):
        return False
    counts = [as_text(row[column]) for column in values]
    first = int(counts[0]) if is_period(counts[0]) and counts[0].isdigit() else 1
    is_numbering = len(counts) > 2 and counts == [str(first + n) for n in range(len(counts))]
    return not (is_numbering and number == 0 and is_label(row[0]))


def _names_values(row: Row, typed: list[int]) -> bool:
    """Different words all across, where too many values belong for it to be an odd row of data."""
    return (0 in typed or len(typed) > 2) and len(typed) > 1 and len(set(filter(is_label, row))) == len(row)


def _has_units(row: Row) -> bool:
    return any(_UNIT.fullmatch(as_text(cell)) for cell in row)


def _names_repeat(header: list[Row]) -> bool:
    names = [name for name in names_of(header, len(header[0])) if name]
    return len(set(names)) < len(names)


def _groups_columns(upper: Row, header: list[Row]) -> bool:
    if _is_title(upper) or is_remark(upper) or not filled(upper[1:]):
        return False
    lower = header[0]
    following = [*upper[1:], ""]
    merged = all(
        cell in ("", below) or Spanned in (type(cell), type(after))
        for cell, after, below in zip(upper, following, lower, strict=True)
    )
    names = names_of(header, len(upper))
    completes = any(cell != "" and not name for cell, name in zip(upper, names, strict=True))
    return merged or completes or _names_repeat(header)


def _continues(rows: list[Row], header: range, typed: list[int]) -> bool:
    row, above = rows[header.stop], rows[header.stop - 1]
    if all(isinstance(cell, str) and not cell.strip("-") for cell in row):  # a rule, or "no unit"
        return True
    if is_banner(row) or is_data(rows, header.stop, typed):
        return False
    spans = any(type(cell) is Spanned for cell in above)
    if spans and row[0] in ("", above[0]) and filled(row[1:]):
        return True
    labels = [row[column] for column in typed if not is_missing(row[column])]
    names = names_of(rows[header.start : header.stop], len(row))
    if labels and all(cell == "" or not name for cell, name in zip(row, names, strict=True)):
        return True  # It names the columns that had no name.
    if not labels or _names_values(row, typed):
        return bool(labels)
    if _names_repeat(rows[header.start : header.stop]) or any(above[c] == "" != row[c] for c in typed):
        return len(labels) > 1
    return all(_UNIT.fullmatch(as_text(cell)) for cell in labels) or (
        row[0] == "" and all(map(is_label, labels)) and len(labels) > 1
    )
