"""A PDF's tables, page by page, and joined where they go on over pages."""

from dataclasses import dataclass
from typing import Any

from stepglass_tools.formats.pdf.page import Letter, letters_on, rules_on
from stepglass_tools.formats.pdf.ruled import boxed_tables, ruled_grid
from stepglass_tools.formats.pdf.unruled import unruled_tables
from stepglass_tools.formats.tables.cells import is_label, is_value
from stepglass_tools.formats.tables.grid import Grid


@dataclass
class _Piece:
    """The part of a table that lies on one page."""

    grid: Grid
    page: int
    edges: list[float]  # of ruled columns


def grids_in(pdf: Any, recognised: dict[int, list[Letter]]) -> list[Grid]:
    """`recognised` has the words of scanned pages."""
    pieces: list[_Piece] = []
    for number, page in enumerate(pdf, 1):
        is_scan = number in recognised
        letters, rules = (recognised[number], []) if is_scan else (letters_on(page), list(rules_on(page)))
        for place, piece in enumerate(_pieces_on(number, letters, rules)):
            if place == 0 and pieces and _continues(pieces[-1], piece):
                pieces[-1].grid.rows += piece.grid.rows
                pieces[-1].grid.raw += piece.grid.raw
                pieces[-1].page = number
            else:
                piece.grid.caption = f"Page {number}, by OCR" if is_scan else f"Page {number}"
                pieces.append(piece)
        page.close()
    return [piece.grid for piece in pieces]


def _pieces_on(page: int, letters: list[Letter], rules: list[dict[str, Any]]) -> list[_Piece]:
    found = []
    for boxes in boxed_tables(rules):
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        left, top, right, bottom = min(lefts), min(tops), max(rights), max(bottoms)
        inside = [c for c in letters if top <= c.middle < bottom and left <= c.centre < right]
        grid, is_crowded = ruled_grid(boxes, inside)
        # A lone row of boxes is a ruled header above unruled rows, unless it ends a table of the page before.
        is_table = len(grid.lines()) > 1 or any(is_value(cell) for row in grid.rows for cell in row)
        if is_table and not (is_crowded and any(unruled_tables(inside))):
            found.append((top, _Piece(grid, page, sorted(set(lefts)))))
            taken = {letter.order for letter in inside}
            letters = [letter for letter in letters if letter.order not in taken]
    levels = [rule["top"] for rule in rules if rule["orientation"] == "h" and rule["width"] > 30]
    found += [(top, _Piece(grid, page, [])) for top, grid in unruled_tables(letters, levels)]
    return [piece for _, piece in sorted(found, key=lambda pair: pair[0])]


def _continues(before: _Piece, piece: _Piece) -> bool:
    last, first = before.grid.rows[-1], piece.grid.rows[0]
    if piece.page != before.page + 1 or len(last) != len(first) or len(before.edges) != len(piece.edges):
        return False
    if first in before.grid.rows[:3]:  # The header is repeated.
        return True
    aligned = all(abs(a - b) < 5 for a, b in zip(before.edges, piece.edges, strict=True))
    pairs = [(is_value(b), is_label(b)) for a, b in zip(last, first, strict=True) if is_value(a)]
    return aligned and sum(value for value, _ in pairs) >= sum(label for _, label in pairs)
