"""Numbers as people write them."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)"
UNIT = (
    rf"(?:{CURRENCY}|[%‰]|°[CF]?|[kcmµn]?m[²³23]?|[kmµ]?g|t|lbs?|oz|ft|mi|sq (?:mi|ft)|ha|m?[lL]|km/h|mph"
    r"|m/s|[kMGT]?Wh?|[kKMGT]B|[kMG]?Hz|ms|sec|min|h|hrs|hours|days|years|pcs|kcal|kr|zł|Kč|円|元|人|원)"
)
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+±])? ?(?P<before>{CURRENCY})? ?(?P<inner>[-+(])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?P<power>[eE][-+]?[0-9]{1,3})?(?:\.|[.,]-)?"
    rf"(?: (?P<scale>{'|'.join(_SCALES)}))? ?(?P<after>{UNIT})?(?P<close>[-)])?"
    r"(?: ?(?:[*†‡]+|\[\w{1,3}\])|(?: |(?<=[0-9.,]{3}))[⁰¹²³⁴⁵⁶⁷⁸⁹]+)?"
)
_ACCOUNTANTS_ZERO = re.compile(rf"({CURRENCY}) *[-—]|[-—] *({CURRENCY})")
_PLAIN_SIGNS = str.maketrans(
    "△▲−–‒－＋’０１２３４５６７８９．，％￥\xa0\u2007\u2009\u202f", "------+'0123456789.,%¥    "
) | dict.fromkeys(map(ord, "\u200b\u200e\u200f"))
_CODE = re.compile(r"0[0-9]+|\+[0-9 ]{9,}|[0-9]{19,}|[0-9]+E[0-9]+|[0-9]+(?:\.[0-9]{1,2}){2}\.[0-9]+")
_ADDRESS = re.compile(r"(?:(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])(?:\.(?=.)|$)){4}")


def _spelling(mark: str, group: str) -> re.Pattern[str]:
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if group == "," else ""
    return re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+{indian})(?:[{mark}]\d+)?")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_DIGITS_FOR = {
    ".": str.maketrans("", "", ",' "),
    ",": str.maketrans(",", ".", ".' "),
}


class Number(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma. None where that makes no sense."""

    point: float | None
    comma: float | None
    unit: str = ""

    def read(self, mark: str) -> float | None:
        if mark:
            return self.point if mark == "." else self.comma
        return self.comma if self.point is None else self.point

    @property
    def is_ambiguous(self) -> bool:
        return self.point is not None and self.comma is not None and self.point != self.comma


def is_code(text: str) -> bool:
    """Digits that name something: 007, the part 12E4, a telephone number, an address on a network."""
    return bool(_CODE.fullmatch(text))


def is_address(text: str) -> bool:
    """192.168.100.200 could be a number too, but hardly a whole column of such."""
    return bool(_ADDRESS.fullmatch(text))


@lru_cache(10_000)
def number_in(text: str) -> Number | None:
    if text.isascii():
        if text.isdigit() and len(text) < 19:
            return Number(int(text), int(text))
    else:
        text = text.translate(_PLAIN_SIGNS)
    match = _NUMBER.fullmatch(text.replace(")%", "%)")) if len(text) < 60 else None
    if not match:
        zero = _ACCOUNTANTS_ZERO.fullmatch(text)
        return Number(0, 0, zero[1] or zero[2]) if zero else None
    bracket, sign, before, inner, digits, power, scale, after, close = match.groups("")
    signs = bracket + sign + inner + close
    if signs not in ("", "+", "-", "()") and (signs, digits) != ("±", "0"):
        return None
    values: list[float | None] = []
    for mark, spelling in _SPELLINGS.items():
        if not spelling.fullmatch(digits):
            values.append(None)
            continue
        plain = ("-" if signs in ("-", "()") else "") + digits.translate(_DIGITS_FOR[mark]) + power
        if scale:
            values.append(float(Decimal(plain) * _SCALES[scale]))
        else:
            values.append(float(plain) if power or mark in digits else int(plain))
    return None if values == [None, None] else Number(values[0], values[1], before + after)


def marks_shown(numbers: Iterable[Number]) -> list[str]:
    """The decimal mark of each number that can be read in one way only."""
    return ["," if n.point is None else "." for n in numbers if n.point is None or n.comma is None]


def mark_by_shape(numbers: dict[str, Number]) -> str:
    """Beside 379, 2.590 has a thousands mark: whoever keeps a last zero would have written 379.000."""
    marked = [text for text, number in numbers.items() if number.is_ambiguous]
    bare = [len(text) for text in numbers if text.isdigit()]
    if max(bare, default=0) == 3 and any(text.endswith("0") for text in marked):
        return "," if "." in marked[0] else "."
    return ""


def agreed(marks: Iterable[str]) -> str:
    """The one mark that all the evidence points to, if there is one."""
    different = set(marks) - {""}
    return different.pop() if len(different) == 1 else ""
