"""Accounts put `$`, `)` and `%` in columns of their own, so that the digits line up."""

import re

from stepglass_tools.formats.tables.cells import Cell, Row, Spanned, as_text, filled
from stepglass_tools.formats.tables.numbers import CURRENCY, number_in

_OPENS = re.compile(rf"\(? ?{CURRENCY} ?\(?|[(△▲]")
_CLOSES = re.compile(r"\) ?%?|% ?\)?")
SAMPLE = 200


def with_signs_joined(rows: list[Row]) -> list[Row]:
    """Each column of signs becomes one with the column of its numbers."""
    column = 0
    while column < len(rows[0]) - 1:
        if _belong_together(rows, column):
            rows = [[*row[:column], _joined(*row[column : column + 2]), *row[column + 2 :]] for row in rows]
        else:
            column += 1
    return rows


def _is_split_number(left: Cell, right: Cell) -> bool:
    opens = type(left) is str and len(left) < 6 and _OPENS.fullmatch(left)
    closes = type(right) is str and len(right) < 4 and _CLOSES.fullmatch(right)
    if not (opens or closes) or len(filled([left, right])) < 2:
        return False
    text = as_text(left) + as_text(right)
    return any(number_in(text + end) for end in ("", ")")) or (bool(opens) and right in ("-", "–", "—"))


def _belong_together(rows: list[Row], column: int) -> bool:
    split = [row[column + 1] for row in rows[:SAMPLE] if _is_split_number(row[column], row[column + 1])]
    if any(as_text(cell).startswith(")") for cell in split):
        return True
    # A column of currencies with a name of its own is data.
    pairs = (row[column : column + 2] for row in rows)
    return bool(split) and all(len(filled(pair)) < 2 or _is_split_number(*pair) for pair in pairs)


def _joined(left: Cell, right: Cell) -> Cell:
    own = filled([left, right])
    if len(own) == 2:
        return ("" if _is_split_number(left, right) else " ").join(map(as_text, own))
    return own[0] if own else left if type(left) is Spanned else ""
