"""Rows that are the sum of others. Left among them, they would be counted twice."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SEARCHED_ROWS = 20_000  # In a longer table, only the first and the last row are looked at.
LABEL_COLUMNS = 3
MANY = 500
ROUNDING = 0.002  # the most by which rounded parts may miss their total, as a share of it
RUNS = 30  # how many earlier totals and sections a total may reach back over
# So many digits must agree that it is no accident: for "Total Recall", and for a row with no such word.
TELLING_DIGITS, TELLING_DIGITS_ALONE = 3, 5
_WORD = (
    r"\b(?:grand |sub-?)?tota(?:ls?|les?|al|lt|ux)\b|^(?:sum|all|overall)\b|summe\b|(?:ins)?gesamt"
    r"|zusammen|итого|всего|razem|ogółem|celkem|toplam|合\s*[計计]|[総总小][計计数]|^計$|합계|소계"
)
_HAS_WORD = re.compile(_WORD, re.IGNORECASE)
_IS_WORD = re.compile(rf"(?:{_WORD})\W*", re.IGNORECASE)
_STARTS_OR_ENDS = re.compile(r"(?i)(?:grand |sub-?)?totals?\b.{0,30}|.{0,30}\btotal\W*")


class _Agreement(NamedTuple):
    """Between a row and the sums of a run of other rows."""

    parts: int  # rows in the run
    is_above: bool
    share: float  # of the row's values that agree
    digits: int  # in those values


class _Sums:
    """Running sums at the rows where a run can begin or end, without the rows that may be totals."""

    def __init__(self, columns: list[np.ndarray], skipped: list[int], cuts: list[int]) -> None:
        self._columns, height = columns, len(columns[0])
        cuts = sorted({*cuts, *skipped} - {height})
        self._places = {row: place for place, row in enumerate([*cuts, height])}
        is_part = ~np.isin(cuts, skipped)

        def running(pieces: Any) -> np.ndarray:
            return np.insert(np.cumsum(np.array(pieces) * is_part, axis=-1), 0, 0, axis=-1).T

        finite = [np.where(np.isfinite(c), c, 0) if c.dtype.kind == "f" else c for c in columns]
        self._sums = running([np.add.reduceat(column, cuts, dtype=float) for column in finite])
        self._counts = running([np.add.reduceat(column != 0, cuts, dtype=int) for column in finite])
        self._rows = running(np.diff([*cuts, height]))

    def matches(self, row: int, runs: list[tuple[int, int]]) -> Iterator[_Agreement]:
        """For each run whose sum is the row's value in some column, as far as rounding allows."""
        values = np.array([column[row] for column in self._columns], float)
        given = np.isfinite(values) & (values != 0)
        spelled = [f"{value:.12g}" for value in values]
        units = np.array([10.0 ** -len(text.partition(".")[2]) for text in spelled])
        starts, stops = ([self._places[run[end]] for run in runs] for end in (0, 1))
        parts = (self._rows[stops] - self._rows[starts])[:, None]
        allowed = np.minimum(units * (parts + 1) / 2, ROUNDING * np.abs(values))
        agree = given & (np.abs(self._sums[stops] - self._sums[starts] - values) <= allowed)
        agree &= self._counts[stops] - self._counts[starts] >= np.clip(parts, 1, 2)
        for number in np.flatnonzero(agree.any(axis=1)):
            digits = [len(re.sub(r"\D", "", text).strip("0")) for text in compress(spelled, agree[number])]
            yield _Agreement(parts[number, 0], runs[number][1] == row, len(digits) / given.sum(), sum(digits))


def find_totals(columns: Sequence[Any], sections: Sequence[int], plain: bool) -> tuple[list[int], list[int]]:
    """The rows that are totals, and those that only may be. `sections` are rows at which a group begins."""
    height = len(columns[0]) if columns else 0
    words = [column for column in columns if column.dtype.kind == "O"][:LABEL_COLUMNS]
    amounts = [found for column in columns if (found := _amounts(column)) is not None]
    if height < 3 or not amounts or not words:
        return [], []
    labels = _labels(words, height)
    if not labels and not any(map(_has_half_at_an_end, amounts)):  # most tables
        return [], []
    judged = _judged(labels, amounts, sections, plain)
    # A shop called "Total Wine" was left out of the sums too, so that the real total did not add up.
    bare = {row: label for row, label in labels.items() if _IS_WORD.fullmatch(label)}
    if not judged[0] and bare and bare != labels and (again := _judged(bare, amounts, sections, plain))[0]:
        return again
    return judged


def _judged(
    labels: dict[int, str], amounts: list[np.ndarray], sections: Sequence[int], plain: bool
) -> tuple[list[int], list[int]]:
    height = len(amounts[0])
    starts = sorted({0, *sections, *(row + 1 for row in labels)})
    sums = _Sums(amounts, list(labels), [*starts, 1, height - 1])
    matches = {}
    for row, label in labels.items():
        before = bisect_left(starts, row)
        runs = [(start, row) for start in [0, *starts[max(before - RUNS, 0) : before]]]
        runs += [(row + 1, stop) for stop in [height, *starts[before + 1 : before + 3]]]
        matches[row] = [one for one in sums.matches(row, runs) if _is_total(one, label)]
    adding_up = [row for row in labels if matches[row]]

    def is_expected(row: int) -> bool:
        return not plain and (row in (0, height - 1) or _sounds_like_total(labels[row]))

    # One total that is no accident shows a report, in which the others are believed too.
    is_report = any(
        one.parts > 1 and (is_expected(row) or _is_beyond_doubt(one, labels[row], row, height))
        for row in adding_up
        for one in matches[row]
    )
    totals = adding_up if is_report else []
    doubtful = [
        row
        for row, label in labels.items()
        if row not in totals and (_sounds_like_total(label) or any(one.parts > 1 for one in matches[row]))
    ]
    edges = {} if totals or doubtful else {height - 1: (0, height - 1), 0: (1, height)}
    unnamed = [row for row, run in edges.items() if any(map(_is_telling, sums.matches(row, [run])))][:1]
    if not plain:
        return totals + unnamed, doubtful
    # In a list of records, "Total" may be one value of a category. A grand total shows a report.
    names = [labels[row] for row in sorted(totals + doubtful)]
    if len(set(names)) < len(names) and not (height - 1 in totals and names.count(names[-1]) == 1):
        return [], sorted(totals + doubtful)
    return totals, doubtful + unnamed


def _amounts(column: Any) -> np.ndarray | None:
    if column.dtype.kind in "if" and isinstance(column, np.ndarray):
        return column
    if column.dtype == object:  # text among numbers
        return np.array([value if isinstance(value, int | float) else np.nan for value in column], float)
    return None


def _has_half_at_an_end(column: np.ndarray) -> bool:
    if np.isnan(whole := float(column.sum(dtype=float))):  # nansum copies the column
        whole = float(np.nansum(column))
    return any(abs(whole - 2 * end) <= ROUNDING * abs(end) for end in map(float, (column[0], column[-1])))


def _labels(words: list[Any], height: int) -> dict[int, str]:
    """Of the rows that have a word for a total, in their order."""
    labels: dict[int, str] = {}
    for column in reversed(words):
        labels |= {row: cell for row, cell in _candidates(column) if has_total_word(cell)}
    is_bare = not any(isinstance(column[-1], str) for column in words)
    if is_bare and isinstance(words[0][-2], str):  # People often leave the sums without a name.
        labels[height - 1] = ""
    return dict(sorted(labels.items()))


def _candidates(column: Any) -> Iterable[tuple[int, Any]]:
    """The rows and cells that are worth a look."""
    if len(column) > SEARCHED_ROWS:
        return [(0, column[0]), (len(column) - 1, column[-1])]
    if len(column) < MANY or column.dtype == object:
        return enumerate(column.tolist())
    # Arrow searches far faster than `re`, but knows only ASCII's word boundaries.
    found = pc.match_substring_regex(pa.array(column), _WORD.replace(r"\b", ""), ignore_case=True)
    return [(row, column[row]) for row in pc.indices_nonzero(found).to_pylist()]


def has_total_word(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_HAS_WORD.search(cell, 0, 80))


def _sounds_like_total(label: str) -> bool:
    return bool(_IS_WORD.fullmatch(label) or _STARTS_OR_ENDS.fullmatch(label))


def _is_total(match: _Agreement, label: str) -> bool:
    if match.parts == 1:  # a group of one row
        return match.share == 1 and match.is_above and _sounds_like_total(label)
    is_likely = _IS_WORD.fullmatch(label) or (_sounds_like_total(label) and match.share > 0.5)
    return bool(is_likely) or match.digits >= (TELLING_DIGITS if label else TELLING_DIGITS - 1)


def _is_beyond_doubt(match: _Agreement, label: str, row: int, height: int) -> bool:
    """Among records, "Total Wine" or the currency ALL may equal the sum of two neighbours by chance."""
    is_at_an_end = _sounds_like_total(label) if row == height - 1 else row == 0 and _IS_WORD.fullmatch(label)
    if is_at_an_end or (row == height - 1 and match.parts > 2):
        return match.parts > 2 or match.share > 0.5 or match.digits >= TELLING_DIGITS
    return match.digits >= TELLING_DIGITS_ALONE and (match.share == 1 or _is_telling(match))


def _is_telling(match: _Agreement) -> bool:
    return match.parts > 2 and match.digits >= TELLING_DIGITS_ALONE and match.share >= 0.5
