"""Tables that a PDF draws with lines. Designers leave out any of them: the frame, or those between rows."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from stepglass_tools.formats.pdf.page import Box, Letter, edge
from stepglass_tools.formats.pdf.unruled import levels_of, lines_of
from stepglass_tools.formats.tables.cells import is_value
from stepglass_tools.formats.tables.grid import Grid

_SLACK = 3  # points by which lines may miss each other and still meet


def boxed_tables(rules: list[dict[str, Any]]) -> list[list[Box]]:
    """The boxes of each table."""
    from pdfplumber import table

    rules = table.merge_edges(rules, _SLACK, _SLACK, _SLACK, _SLACK)
    crossings = table.edges_to_intersections(rules, _SLACK, _SLACK)
    if sides := list(_missing_sides(crossings)):
        rules = table.merge_edges(rules + sides, _SLACK, _SLACK, _SLACK, _SLACK)
        crossings = table.edges_to_intersections(rules, _SLACK, _SLACK)
    boxed = table.cells_to_tables(table.intersections_to_cells(crossings))
    tall = [boxes for boxes in boxed if len({box[1] for box in boxes}) > 1]
    # Several lone rows of boxes are the stripes of one unruled table.
    return [
        boxes for boxes in (tall if len(boxed) - len(tall) > 1 else boxed) if len({b[0] for b in boxes}) > 1
    ]


def _missing_sides(crossings: dict[Any, dict[str, list[Any]]]) -> Iterator[dict[str, Any]]:
    """What it takes to frame each set of lines that meet."""
    meets: dict[int, set[int]] = defaultdict(set)
    rules: dict[int, dict[str, Any]] = {}
    for crossing in crossings.values():
        here = {id(rule): rule for rule in crossing["h"] + crossing["v"]}
        rules |= here
        for key in here:
            meets[key].update(here)
    while meets:
        group, waiting = [], [next(iter(meets))]
        while waiting:
            if (key := waiting.pop()) in meets:
                group.append(rules[key])
                waiting += meets.pop(key)
        uprights = [rule["x0"] for rule in group if rule["orientation"] == "v"]
        levels = [rule["top"] for rule in group if rule["orientation"] == "h"]
        if len(uprights) < 2 and len(levels) < 3:  # such as the line between two columns of prose
            continue
        left, top = (min(rule[side] for rule in group) for side in ("x0", "top"))
        right, bottom = (max(rule[side] for rule in group) for side in ("x1", "bottom"))
        yield from (edge(x, top, x, bottom) for x in (left, right) if _is_far(x, uprights))
        yield from (edge(left, y, right, y) for y in (top, bottom) if _is_far(y, levels))


def _is_far(place: float, others: list[float]) -> bool:
    return all(abs(place - other) > 2 * _SLACK for other in others)


def ruled_grid(boxes: list[Box], letters: list[Letter]) -> tuple[Grid, bool]:
    """Also says whether the boxes hold several columns each. `letters` run from the top down."""
    middles = [letter.middle for letter in letters]
    bands: dict[tuple[float, float], list[Box]] = defaultdict(list)
    for box in sorted(boxes):
        bands[box[1], box[3]].append(box)
    cells = []
    for (top, bottom), band in bands.items():
        inside = letters[bisect_left(middles, top) : bisect_left(middles, bottom)]
        for upper, lower in pairwise([top, *_row_cuts(band, inside, len(bands) < 3), bottom]):
            line = letters[bisect_left(middles, upper) : bisect_left(middles, lower)]
            cells += [
                ((box[0], upper, box[2], lower), own)
                for box, own in zip(band, _shared(band, line), strict=True)
            ]
    lefts, tops = sorted({box[0] for box, _ in cells}), sorted({box[1] for box, _ in cells})
    grid, crowded = Grid(), set()
    for (left, top, right, bottom), own in cells:
        row, column, text = bisect_left(tops, top), bisect_left(lefts, left), _text_of(own)
        grid.put(row, column, text, bisect_left(tops, bottom) - row, bisect_left(lefts, right) - column)
        if " " in text and is_value(text.split()[-1]) and any(len(line) > 1 for line in lines_of(own)):
            crowded.add(row)
    return grid, 2 * len(crowded) >= len(tops)


def _shared(band: list[Box], letters: list[Letter]) -> list[list[Letter]]:
    centres = [letter.centre for letter in letters]
    return [[c for c, x in zip(letters, centres, strict=True) if box[0] <= x < box[2]] for box in band]


def _row_cuts(band: list[Box], letters: list[Letter], is_whole_body: bool) -> list[float]:
    """Where rows begin in a band of boxes that has several rows, and not just cells that wrap."""
    levels = levels_of(letters)
    if len(levels) < 2:
        return []
    lines = [list(map(_text_of, _shared(band, level))) for level in levels]
    used = sum(map(any, zip(*lines, strict=True)))
    is_full = [2 * sum(map(bool, line)) > used > 1 for line in lines]
    values = [sum(map(is_value, line)) if full else 0 for line, full in zip(lines, is_full, strict=True)]
    goes_on = [not line[0] or line[0][0].islower() or line[0][0] == "(" for line in lines]
    starts = [count > 0 for count in values]
    own_values = [count for count, wraps in zip(values, goes_on, strict=True) if count and not wraps]
    if sum(starts) < 3 and not (len(own_values) == 2 and (min(own_values) > 1 or is_whole_body)):
        # Words alone: every row must start anew in every column.
        starts = [all(cell and not cell[0].islower() for cell in line) for line in lines]
        if not is_whole_body or sum(starts) < max(3, len(lines) / 2):
            return []
    cuts = []
    for number in range(1, len(lines)):
        ends_wrapped_name = goes_on[number] and lines[number][0] and not starts[number - 1]
        if not goes_on[number] or (starts[number] and not ends_wrapped_name):
            cuts.append((levels[number - 1][-1].middle + levels[number][0].middle) / 2)
    return cuts


def _text_of(letters: list[Letter]) -> str:
    letters = sorted(letters, key=lambda letter: letter.order)
    pieces = [letter.text for letter in letters[:1]]
    for before, letter in pairwise(letters):
        gap = "" if letter.order == before.order + 1 else "\n" if letter.middle > before.bottom else " "
        pieces.append(gap + letter.text)
    return "".join(pieces)
