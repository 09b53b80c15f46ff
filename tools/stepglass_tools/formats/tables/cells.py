"""The grid of cells that every format hands to the table cleaner."""

import re
from functools import lru_cache
from typing import Any

from stepglass_tools.formats.tables.dates import date_in
from stepglass_tools.formats.tables.numbers import number_in

# Text ("" where empty), or a spreadsheet's own number, date or truth value.
Cell = Any
Row = list[Cell]

ERRORS = frozenset({"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"})
# These mean "no value" among numbers or dates only: NA is also Namibia.
_NO_VALUE = re.compile(r"[-–—―−‐.…?:/*]*|#?n[/.]? ?a\.?|nan|nat|null|none|\\n|k\. ?a\.|n\.d\.", re.IGNORECASE)
_VALUE_SIGN = re.compile(r"[\d−–—-]")


class Spanned(str):
    """A copy of the cell on its left, which spans this column too."""

    __slots__ = ()


class Formatted(float):
    """A sheet's number whose format shows a currency or a percent sign."""

    __slots__ = ("unit",)
    unit: str


def formatted(number: float, unit: str) -> Formatted:
    cell = Formatted(number)
    cell.unit = unit
    return cell


def is_missing(cell: Cell) -> bool:
    if not isinstance(cell, str) or cell[-1:].isdigit():
        return False
    return cell in ERRORS or bool(_NO_VALUE.fullmatch(cell))


def is_value(cell: Cell) -> bool:
    """A number or a date, as opposed to a label."""
    return not isinstance(cell, str) or (cell != "" and _spells_value(cell))


@lru_cache(10_000)  # The search for a header asks about the same cells many times.
def _spells_value(text: str) -> bool:
    return bool(_VALUE_SIGN.search(text, 0, 60) and (number_in(text) or date_in(text)))


def is_label(cell: Cell) -> bool:
    return not is_missing(cell) and not is_value(cell)


def is_period(cell: Cell) -> bool:
    """A year or a date: the values that often head columns."""
    if isinstance(cell, str):
        return bool(re.fullmatch(r"(1[789]|2[01])\d\d", cell) or date_in(cell))
    return hasattr(cell, "year") or (type(cell) in (int, float) and 1700 <= cell < 2200 and cell % 1 == 0)


def filled(row: Row) -> list[Cell]:
    """The cells that say something of their own."""
    return [cell for cell in row if cell != "" and type(cell) is not Spanned]


def is_blank(row: Row) -> bool:
    return row.count("") == len(row)


def is_banner(row: Row) -> bool:
    """One cell across the table: a title, a section's name or a note."""
    return len(row) > 1 and type(row[1]) is Spanned and row[0] != "" and len(filled(row)) == 1


def as_text(cell: Cell) -> str:
    if type(cell) is Formatted:
        return f"{cell * 100:.13g}%" if cell.unit == "%" else f"{cell.unit}{cell:.15g}"
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def as_stored(row: Row) -> Row:
    """In plain types, with a merged cell's value in its first place only."""
    return ["" if type(c) is Spanned else float(c) if type(c) is Formatted else c for c in row]


def line_of(row: Row) -> str:
    return " | ".join(map(as_text, filled(row)))
