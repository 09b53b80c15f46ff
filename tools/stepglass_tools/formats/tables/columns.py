"""One column's cells as numbers, dates, truth values or text. What is in doubt stays text, with a note."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import pandas as pd

from stepglass_tools.formats.tables.cells import ERRORS, Cell, Formatted, as_text, is_missing, is_value
from stepglass_tools.formats.tables.dates import CENTURY_TURNS, Date, date_in, orders_shown
from stepglass_tools.formats.tables.locale import Locale
from stepglass_tools.formats.tables.numbers import (
    Number,
    agreed,
    is_address,
    is_code,
    mark_by_shape,
    marks_shown,
    number_in,
)

SAMPLE = 200
_TRUTH = {"true": True, "false": False}
_NAMES_CODES = re.compile(
    r"(?i)(?:\b|_)(?:id|code|sku|zip|postcode|isbn|(?:tele)?phone|tel|fax|version)(?:\b|_)"
)
_NAMES_KEYS = re.compile(
    r"(?i)(?:\b|_)(?:no|nr|ref|key|item|part|section|clause|chapter|rule|release)(?:\b|_)"
)
_NAMES_DATES = re.compile(r"(?i)(?:\b|_)(?:date|day|datum|fecha)(?:\b|_)|日付")
_MACHINE_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")
_FINER = re.compile(r":\d\d\.\d{6}0*[1-9]")  # than a microsecond
_PADDED = re.compile(r"\d+\.\d*[1-9]0+")
_MACHINE_WORDS = {"inf": np.inf, "infinity": np.inf, "-inf": -np.inf, "-infinity": -np.inf}


@dataclass
class Columns:
    """Reads the columns of one table. Each is evidence for how the others are written."""

    cells: Sequence[Sequence[Cell]]
    locale: Locale
    key: str = ""  # the first column's name
    notes: list[str] = field(default_factory=list)

    def trial(self, name: str, cells: Sequence[Cell]) -> tuple[Any, list[str]]:
        """Reads without keeping the notes."""
        other = replace(self, notes=[])
        return other.read(name, cells), other.notes

    def is_key(self, name: str) -> bool:
        return name == self.key or bool(_NAMES_KEYS.search(name) or _NAMES_CODES.search(name))

    def read(self, name: str, cells: Sequence[Cell]) -> Any:
        distinct = dict.fromkeys(cells)
        texts = [cell for cell in distinct if isinstance(cell, str) and not is_missing(cell)]
        native = [cell for cell in distinct if not isinstance(cell, str)]
        values: dict[Cell, Any] | None = None
        if texts and len(texts) <= 6 and not native and all(text.lower() in _TRUTH for text in texts):
            values = {text: _TRUTH[text.lower()] for text in texts}
        elif native or any(map(is_value, texts[:: len(texts) // SAMPLE + 1])):
            values = self._numbers(name, cells, texts, native)
            if values is None:
                values = self._dates(name, texts, native)
        if values is None:
            return pd.array([as_text(cell) or None for cell in cells], dtype="str")
        if errors := sorted(ERRORS.intersection(distinct)):
            self.notes.append(f"{name!r} has spreadsheet errors ({', '.join(errors)}), read as missing.")
        column = [values.get(cell) if isinstance(cell, str) else cell for cell in cells]
        array = array_of(column)
        if (
            _NAMES_DATES.search(name)
            and array.dtype == np.int64
            and min(array) > 0
            and 20_000 < max(array) < 60_000
        ):
            self.notes.append(f"{name!r} may be spreadsheet serial dates: days since 1899-12-30.")
        return array

    def _numbers(
        self, name: str, cells: Sequence[Cell], texts: list[str], native: list[Cell]
    ) -> dict[Cell, Any] | None:
        if any(isinstance(cell, date) for cell in native):
            return None
        if self._are_codes(name, texts) or self._are_arrows(name, texts):
            return None
        if all(map(_MACHINE_NUMBER.fullmatch, texts)) and self._point_is_decimal(name, texts):
            return {text: float(text) if "." in text else int(text) for text in texts}
        numbers = {text: number for text in texts if (number := number_in(text))}
        words = {text for text in texts if text not in numbers and text.lower() not in _MACHINE_WORDS}
        codes = list(filter(is_code, texts))
        if _NAMES_CODES.search(name) and (codes or words or "ersion" in name or " " in "".join(texts)):
            return None
        if words and 2 * sum(cell in words for cell in cells) > sum(not is_missing(cell) for cell in cells):
            return None
        if codes or (not native and all(map(is_address, texts))):
            if 0 < 2 * len(codes) < len(texts) + len(native):  # It looks like a column to add up.
                self.notes.append(f"{name!r} stays text: {codes[0]!r} may be a code.")
            return None
        mark = self._decimal_mark(numbers)
        doubtful = next((text for text, number in numbers.items() if number.is_ambiguous), "")
        if doubtful and not mark:
            self.notes.append(f"{name!r} stays text: the mark in {doubtful!r} may be decimal or thousands.")
            return None
        self._note_spellings(name, numbers, mark, all_text=not native)
        units = Counter(number.unit for number in numbers.values() if number.unit)
        if len(units) == 2 and "%" in units and len(numbers) + len(native) > units.total():
            # Accounts put the currency on a few amounts only, and margins among them.
            self.notes.append(f"{name!r} mixes {' and '.join(units)}: .text shows which value is which.")
        elif len(units) > 1:
            if 2 * units.total() > len(numbers) + len(native):
                self.notes.append(f"{name!r} stays text: its units differ ({', '.join(list(units)[:4])}).")
                return None
            numbers = {text: number for text, number in numbers.items() if not number.unit}
        elif units and (unit := next(iter(units))) not in name:
            share = "is" if units.total() == len(numbers) + len(native) else "has some values"
            self.notes.append(f"{name!r} {share} in {unit}.")
        values: dict[Cell, Any] = {text: _MACHINE_WORDS.get(text.lower(), text) for text in texts}
        values |= {text: value for text, n in numbers.items() if (value := n.read(mark)) is not None}
        if left := [value for value in values.values() if isinstance(value, str)]:
            self.notes.append(f"{name!r} has text among its numbers, such as {left[0][:40]!r}.")
        return values

    def _note_spellings(self, name: str, numbers: dict[str, Number], mark: str, all_text: bool) -> None:
        """Spellings that are as often a list, or the number of a clause."""
        guessed = []
        if mark == "," and self.locale.usual == "." and not self.locale.decimal:
            guessed = [text for text in numbers if "," in text]
        elif all_text and all(re.fullmatch(r"\(\d+\)", text) for text in numbers):
            guessed = list(numbers)
        if guessed:
            self.notes.append(f"{name!r}: {guessed[0]!r} is read as {numbers[guessed[0]].read(mark)}.")

    def _are_codes(self, name: str, texts: list[str]) -> bool:
        """As a number, section 1.10 would be section 1.1."""
        padded = [text for text in texts if text[-1] == "0" and _PADDED.fullmatch(text)]
        if padded and _NAMES_CODES.search(name):
            return True
        others = set(texts) if padded else set()
        tenth = next((text for text in padded if text.endswith(".10") and text[:-2] + "9" in others), "")
        twins = others.intersection(text.rstrip("0") for text in padded)
        if tenth and not twins:  # Version 3.10 follows 3.9.
            reading = "stays text" if self.is_key(name) else "is read as numbers"
            self.notes.append(f"{name!r} {reading}: {tenth!r} may be a code that follows {tenth[:-2]}9.")
            return self.is_key(name)
        if not twins:
            return False
        twin = min(twins)
        both = f"{twin!r} and {next(text for text in padded if text.rstrip('0') == twin)!r}"
        if self.is_key(name):
            self.notes.append(f"{name!r} stays text: {both} may be different codes.")
        else:
            self.notes.append(f"{name!r} has {both}, read as the same number.")
        return self.is_key(name)

    def _are_arrows(self, name: str, texts: list[str]) -> bool:
        """In Japanese accounts △ and ▲ are minus signs. Elsewhere they mean "up"."""
        marks = [text[0] for text in texts if text[0] in "△▲▽▼"]
        if not marks:
            return False
        if {"▽", "▼"} & set(marks) or (len(marks) == len(texts) and name.isascii()):
            self.notes.append(f"{name!r} stays text: {marks[0]} may be an arrow or a minus sign.")
            return True
        self.notes.append(f"{name!r}: {marks[0]} is read as a minus sign.")
        return False

    def _point_is_decimal(self, name: str, texts: list[str]) -> bool:
        """The quick way for a column that a program wrote."""
        places = {len(text.partition(".")[2]) for text in texts}
        return "ersion" not in name and (
            places <= {0} or (self.locale.decimal != "," and bool(places - {0, 3}))
        )

    def _decimal_mark(self, numbers: dict[str, Number]) -> str:
        shown = marks_shown(numbers.values())
        language = self.locale.decimal
        # One slip, or a list such as "1,2", does not outweigh the language.
        if language and 2 * (len(shown) - shown.count(language)) < len(numbers):
            return language
        if shown or not any(number.is_ambiguous for number in numbers.values()):
            return agreed(shown)
        samples = [{t: n for t in texts if (n := number_in(t))} for texts in self._samples()]
        spelled = agreed(mark for sample in samples for mark in marks_shown(sample.values()))
        shaped = mark_by_shape(numbers) or agreed(map(mark_by_shape, samples))
        return agreed([spelled, shaped, self.locale.usual])

    def _dates(self, name: str, texts: list[str], native: list[Cell]) -> dict[Cell, Any] | None:
        if not all(isinstance(cell, date) for cell in native):
            return None
        dates: dict[str, Date] = {text: found for text in texts if (found := date_in(text))}
        others = [text for text in texts if text not in dates]
        if len(others) > len(dates) + len(native) or not (dates or native):
            return None
        orders = orders_shown(list(dates.values()))
        doubtful = next((text for text, d in dates.items() if d.day_first != d.month_first), "")
        if doubtful and not orders:
            orders = orders_shown([d for texts in self._samples() for d in map(date_in, texts) if d])
            orders = orders or ({True} if self.locale.day_first else set())
        if doubtful and len(orders) != 1:
            self.notes.append(f"{name!r} stays text: in {doubtful!r} the day or the month may come first.")
            return None
        if others:
            self.notes.append(f"{name!r} stays text: {others[0][:40]!r} is not a date.")
            return None
        if finer := next(filter(_FINER.search, dates), ""):
            self.notes.append(f"{name!r} stays text, to keep all of {finer!r}. pandas.to_datetime reads it.")
            return None
        if any(d.short_year for d in dates.values()):
            self.notes.append(f"{name!r}: two-digit years are read as 19{CENTURY_TURNS} and after.")
        moments: dict[Cell, Any] = {
            t: d.month_first if False in orders else d.day_first for t, d in dates.items()
        }
        offsets = {moment.utcoffset() for moment in moments.values()} | ({None} if native else set())
        if len(offsets) > 1:
            if None in offsets:
                self.notes.append(f"{name!r} stays text: only some of its times have a time zone.")
                return None
            self.notes.append(f"{name!r} has several time zones, and is given in UTC.")
            return {text: moment.astimezone(UTC) for text, moment in moments.items()}
        return moments

    def _samples(self) -> list[list[str]]:
        return [[cell for cell in column[:SAMPLE] if isinstance(cell, str)] for column in self.cells]


def array_of(column: list[Any]) -> Any:
    kinds = set(map(type, column))
    gaps = type(None) in kinds
    kinds.discard(type(None))
    if kinds <= {int, float, Formatted}:
        array = np.array(column, dtype=float)
        exact = np.abs(array) < 2**53
        if kinds == {int} and not (exact | np.isnan(array)).all() and np.nanmax(np.abs(array)) < 2**63:
            return pd.array(column, dtype="Int64" if gaps else "int64")  # A float would drop digits.
        return array.astype(np.int64) if exact.all() and (array == array.round()).all() else array
    if kinds <= {date, datetime}:
        return pd.to_datetime(column).as_unit("us").array
    if kinds == {bool}:
        return pd.array(column, dtype="boolean") if gaps else np.array(column)
    if kinds & {str}:
        column = [int(v) if isinstance(v, float) and v.is_integer() else v for v in column]
    return np.array([np.nan if value is None else value for value in column], dtype=object)
