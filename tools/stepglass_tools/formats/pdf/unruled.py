"""Tables that a PDF draws without lines between the columns, found by the gaps between words."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from stepglass_tools.formats.pdf.page import Letter
from stepglass_tools.formats.tables.cells import Row, is_value
from stepglass_tools.formats.tables.grid import Grid
from stepglass_tools.formats.tables.header import HIGHEST, is_data, names_of, value_columns

_TWO_LINES = 45  # points


@dataclass
class Phrase:
    """Words of one line with no wide gap between them."""

    left: float
    right: float
    top: float
    height: float
    text: str


def unruled_tables(letters: list[Letter], rules: Sequence[float] = ()) -> Iterator[tuple[float, Grid]]:
    """Each table and how far down the page it starts. `rules` are the heights of level lines."""
    page = list(lines_of(letters))
    for is_split, group in groupby(range(len(page)), lambda number: _is_row(page, number)):
        run = list(group)
        if is_split and len(run) > 2 and (grid := _table(page, run[0], run[-1] + 1, rules)):
            yield page[run[0]][0].top, grid


def _table(page: list[list[Phrase]], start: int, stop: int, rules: Sequence[float]) -> Grid | None:
    lines = page[start:stop]
    with_values = [line for line in lines if any(is_value(phrase.text) for phrase in line[1:])]
    lefts = _columns(with_values if len(with_values) > 2 else lines)
    rows = [row + [""] * (len(lefts) - len(row)) for row in _grid(lines, lefts).rows]
    typed = value_columns(rows)
    first = next((number for number in range(min(len(rows), HIGHEST + 2)) if is_data(rows, number, typed)), 0)
    # With neither numbers nor lines, it may be prose in columns.
    has_numbers = len(with_values) > 1 and 2 * len(with_values) > len(lines) - max(first - 1, 0)
    if len(lefts) < 2 or not (has_numbers or _is_between(lines, rules)):
        return None
    data = start + first
    while data > start and len(page[data - 1]) == 1 and _column_of(page[data - 1][0], lefts) == 0:
        data -= 1  # the name of the first row or group
    head = _header_start(page, data, lefts) if data > start else data
    start = min(head, start)
    grid = _grid(page[start:stop], lefts)
    if data - head > 1:  # A name that wraps, or a group's name, is part of the columns' names.
        levels = [_names(line, page[data:stop], lefts) for line in page[head:data]]
        grid.rows[head - start : data - start] = [list(names_of(levels, len(lefts)))]
    grid.rows = _unwrapped(grid.rows)
    return grid


def _is_between(lines: list[list[Phrase]], rules: Sequence[float]) -> bool:
    """With a rule under the first line and one under the last."""
    ends = (lines[0][0], lines[-1][0])
    return all(any(0.5 < (rule - end.top) / (end.height or 1) < 2.2 for rule in rules) for end in ends)


def _unwrapped(rows: list[Row]) -> list[Row]:
    """A row's name that goes on in lower case on the next line, with the figures on one of the two."""
    joined = rows[:1]
    for row in rows[1:]:
        last = joined[-1]
        if (
            row[0][:1].islower()
            and last[0][:1].isupper()
            and not last[0].endswith(":")
            and 1 in (len(row), len(last))
        ):
            joined[-1] = [f"{last[0]} {row[0]}", *last[1:], *row[1:]]
        else:
            joined.append(row)
    return joined


def _grid(lines: list[list[Phrase]], lefts: list[float]) -> Grid:
    grid = Grid()
    for top, line in enumerate(lines):
        for column, phrases in groupby(line, lambda phrase: _column_of(phrase, lefts)):
            grid.put(top, column, " ".join(phrase.text for phrase in phrases))
    return grid


def _header_start(page: list[list[Phrase]], data: int, lefts: list[float]) -> int:
    """Climbs from the first row of data while the lines are close and stand over the columns."""
    start = data - 1
    while start and data - start < HIGHEST:
        above, below = page[start - 1], page[start]
        is_close = below[0].top - above[0].top < 1.8 * above[0].height
        spans = [_column_of(above[0], lefts), bisect_right(lefts, above[0].left) - 1]
        if not is_close or (len(above) == 1 and min(spans) < 1):  # a title
            break
        start -= 1
    return start


def _names(line: list[Phrase], body: list[list[Phrase]], lefts: list[float]) -> Row:
    """A phrase names its own column, and any other whose cells it reaches over."""
    extents: dict[int, tuple[float, float]] = {}
    for cell in (cell for row in body if len(row) > 1 for cell in row):
        left, right = extents.get(column := _column_of(cell, lefts), (cell.left, cell.right))
        extents[column] = min(left, cell.left), max(right, cell.right)
    names = [""] * len(lefts)
    for phrase in line:
        over = {
            n for n, (left, right) in extents.items() if n and phrase.left < right and left < phrase.right
        }
        for column in over if len(over) > 1 else [_column_of(phrase, lefts)]:
            names[column] = f"{names[column]} {phrase.text}".strip()
    return list(names)


def _is_row(page: list[list[Phrase]], number: int) -> bool:
    """Several phrases, or a short one set close between such lines: a wrapped cell or a group's name."""
    if len(page[number]) > 1 or not 0 < number < len(page) - 1:
        return len(page[number]) > 1
    above, (phrase,), below = page[number - 1 : number + 2]
    is_short = 2 * (phrase.right - phrase.left) < below[-1].right - below[0].left
    return len(above) > 1 and len(below) > 1 and is_short and below[0].top - above[0].top < _TWO_LINES


def levels_of(letters: list[Letter]) -> list[list[Letter]]:
    """`letters` run from the top of the page down."""
    levels: list[list[Letter]] = []
    for letter in letters:
        if not levels or letter.middle - levels[-1][0].middle > (letter.bottom - letter.top) / 2:
            levels.append([])
        levels[-1].append(letter)
    return levels


def lines_of(letters: list[Letter]) -> Iterator[list[Phrase]]:
    for level in levels_of(letters):
        line: list[Phrase] = []
        order = 0
        for letter in sorted(level, key=lambda letter: (letter.left, letter.order)):
            # Accounts set the currency sign far to the left of its number.
            if line and (
                letter.left - line[-1].right < 0.7 * (letter.bottom - letter.top) or line[-1].text in "$£€¥"
            ):
                line[-1].right = letter.right
                line[-1].text += letter.text if letter.order == order + 1 else f" {letter.text}"
            else:
                line.append(
                    Phrase(letter.left, letter.right, letter.top, letter.bottom - letter.top, letter.text)
                )
            order = letter.order
        yield line


def _columns(lines: list[list[Phrase]]) -> list[float]:
    """Where each column begins: halfway across each gap that the fuller lines leave open."""
    usual = sorted(map(len, lines))[len(lines) // 2]
    phrases = sorted((p for line in lines if len(line) >= usual for p in line), key=lambda p: p.left)
    lefts, right = [float("-inf")], phrases[0].right
    for phrase in phrases:
        if phrase.left > right:
            lefts.append((phrase.left + right) / 2)
        right = max(right, phrase.right)
    return lefts


def _column_of(phrase: Phrase, lefts: list[float]) -> int:
    return bisect_right(lefts, (phrase.left + phrase.right) / 2) - 1
