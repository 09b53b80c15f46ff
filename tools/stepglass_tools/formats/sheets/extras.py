"""What a sheet shows besides its values. The fast reader of values leaves it out."""

import re
from dataclasses import dataclass, field
from functools import cache

from stepglass_tools.formats.tables.cells import Cell, formatted
from stepglass_tools.formats.tables.numbers import CURRENCY
from stepglass_tools.formats.tables.sheet import Merge


@dataclass
class Extras:
    """Rows and columns count from 0, at A1."""

    formats: list[tuple[int, int, str]] = field(default_factory=list)  # row, column and `meaning_of`
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merges: list[Merge] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # comments and text boxes
    uncalculated: bool = False


@cache
def meaning_of(code: str) -> str:
    """What a number format adds to a number: "%", a currency, the zeros of a code such as 00000, or ""."""
    code = code.partition(";")[0]
    if re.fullmatch("0{3,30}", code):
        return code
    if "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^]]*\]', "", code):
        return "%"
    if named := re.search(r"\[\$([^]-]+)", code):
        return named[1].strip()
    return currency_in(re.sub(r'_.|\[[^]]*\]|[\\"]', "", code))


def currency_in(text: str) -> str:
    sign = re.search(rf"{CURRENCY}|kr|zł|Kč|円|元", text)
    return sign[0] if sign else ""


def shown_as(cell: Cell, meaning: str) -> Cell:
    if type(cell) not in (int, float):
        return cell
    if meaning[0] != "0":
        return formatted(cell, meaning)
    return f"{int(cell):0{len(meaning)}}" if cell % 1 == 0 else cell
