"""Tables that a PDF draws without lines between the columns, found by the gaps between words."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from stepglass_tools.formats.cells import is_value
from stepglass_tools.formats.grid import Grid
from stepglass_tools.formats.pdfpage import Letter

_TWO_LINES = 45  # points


@dataclass
class _Phrase:
    left: float
    right: float
    top: float
    text: str


def unruled_tables(letters: list[Letter]) -> Iterator[tuple[float, Grid]]:
    """Each table and how far down the page it starts. Without numbers it may be prose in columns."""
    page = list(_lines(letters))
    for is_split, run in groupby(range(len(page)), lambda number: _is_row(page, number)):
        lines = [page[number] for number in run]
        if not is_split or len(lines) < 3:
            continue
        lefts = _columns(lines)
        grid = Grid()
        for top, line in enumerate(lines):
            for column, phrases in groupby(line, lambda phrase: _column_of(phrase, lefts)):  # noqa: B023
                grid.put(top, column, " ".join(phrase.text for phrase in phrases))
        with_values = sum(any(map(is_value, row[1:])) for row in grid.rows)
        if len(lefts) > 1 and 2 * with_values > len(lines):
            yield lines[0][0].top, grid


def _is_row(page: list[list[_Phrase]], number: int) -> bool:
    """Several phrases, or a short one set close between such lines: a wrapped cell or a group's name."""
    if len(page[number]) > 1 or not 0 < number < len(page) - 1:
        return len(page[number]) > 1
    above, (phrase,), below = page[number - 1 : number + 2]
    is_short = 2 * (phrase.right - phrase.left) < below[-1].right - below[0].left
    return len(above) > 1 and len(below) > 1 and is_short and below[0].top - above[0].top < _TWO_LINES


def _lines(letters: list[Letter]) -> Iterator[list[_Phrase]]:
    """`letters` run from the top of the page down."""
    levels: list[list[Letter]] = []
    for letter in letters:
        if not levels or letter.middle - levels[-1][0].middle > (letter.bottom - letter.top) / 2:
            levels.append([])
        levels[-1].append(letter)
    for level in levels:
        line: list[_Phrase] = []
        order = 0
        for letter in sorted(level, key=lambda letter: (letter.left, letter.order)):
            # Accounts set the currency sign far to the left of its number.
            if line and (
                letter.left - line[-1].right < 0.7 * (letter.bottom - letter.top) or line[-1].text in "$£"
            ):
                line[-1].right = letter.right
                line[-1].text += letter.text if letter.order == order + 1 else f" {letter.text}"
            else:
                line.append(_Phrase(letter.left, letter.right, letter.top, letter.text))
            order = letter.order
        yield line


def _columns(lines: list[list[_Phrase]]) -> list[float]:
    """Where each column begins: halfway across each gap that the fuller lines leave open."""
    usual = sorted(map(len, lines))[len(lines) // 2]
    phrases = sorted((p for line in lines if len(line) >= usual for p in line), key=lambda p: p.left)
    lefts, right = [float("-inf")], phrases[0].right
    for phrase in phrases:
        if phrase.left > right:
            lefts.append((phrase.left + right) / 2)
        right = max(right, phrase.right)
    return lefts


def _column_of(phrase: _Phrase, lefts: list[float]) -> int:
    return bisect_right(lefts, (phrase.left + phrase.right) / 2) - 1
