"""Dates as people write them. Only a whole date counts: no day or year is made up."""

import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
_MONTH = r"(?P<month>[^\W\d]{3,10})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|GMT|[-+]\d\d:?\d\d)?)?"
)
_SPELLINGS = [
    re.compile(spelling + _TIME, re.IGNORECASE)
    for spelling in (
        r"(?P<year>\d{4})[-/.年년] ?(?P<month>\d\d?)[-/.月월] ?(?P<day>\d\d?)[日일.]?",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4}|(?<=\d\d\.\d\d\.)\d\d)",
        r"(?P<day>\d\d?)(?P<either>[-/])(?P<month>\d\d?)(?P=either)(?P<year>\d{4}|(?<=/)\d\d)",
        rf"{_WEEKDAY}{_DAY}[- /]?(?:de )?{_MONTH},?[- /]?(?:de )?(?P<year>\d{{4}}|(?<=-)\d\d)",
        rf"{_WEEKDAY}{_MONTH}[- ]{_DAY},?[- ](?P<year>\d{{4}})",
    )
]
# Python alone would take any character between the day and the time, and 2024-03-15-0001 for a time.
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[-+:.\dZ]*)?")
CENTURY_TURNS = 50  # 49 is 2049 and 50 is 1950


class Date(NamedTuple):
    """A cell's value if the day comes first, and if the month does. None where that makes no sense."""

    day_first: datetime | None
    month_first: datetime | None
    short_year: bool = False


def date_in(text: str) -> Date | None:
    if not 6 <= len(text) <= 45 or text.isalpha():
        return None
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return Date(moment, moment)
    text = " ".join(text.split())
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if not match:
        return None
    parts = match.groupdict("")
    day = int(parts["day"])
    month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"].lower(), 0)
    first = _moment(parts, month, day)
    second = _moment(parts, day, month) if "either" in parts else first
    return Date(first, second, len(parts["year"]) == 2) if first or second else None


def orders_shown(dates: list[Date]) -> set[bool]:
    """Whether the day comes first, for each date that can be read in one way only."""
    return {d.month_first is None for d in dates if d.day_first is None or d.month_first is None}


def _moment(parts: dict[str, str], month: int, day: int) -> datetime | None:
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year < CENTURY_TURNS else 1900
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    clock = f"{hour:02}:{parts['minute'] or '00'}:{parts['second'] or '00'}"
    zone = "Z" if parts["zone"].isalpha() else parts["zone"]
    try:
        return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{clock}{zone}")
    except ValueError:
        return None
