"""A long column, converted whole. `Columns` reads a sample; Arrow reads the rest in a way that agrees."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from stepglass_tools.formats.limits import THREADS
from stepglass_tools.formats.tables.columns import Columns
from stepglass_tools.formats.tables.spelling import filled_cells, machine_numbers, machine_times

SAMPLE = 300
_TEXT = pd.StringDtype("pyarrow", np.nan)
_AROUND_DIGITS = re.compile(r"-?([^\d()+.,-]*)-?\d(?:.*\d)?([^\d()+.,-]*)")
# For decimals, and for thousands.
_MARKS = ((".", ","), (",", "."), (",", " "), (",", "\xa0"), (",", "\u202f"), (".", "'"))
_ISO = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?%s)?$"


def read_long_columns(
    names: list[str], cells: Sequence[pa.ChunkedArray], columns: Columns
) -> tuple[dict[str, Any], list[str]]:
    """The columns and their notes."""
    readers = [replace(columns, notes=[]) for _ in names]
    data = dict(zip(names, for_each(read_long_column, cells, names, readers), strict=True))
    return data, [note for reader in readers for note in reader.notes]


def for_each(function: Callable[..., Any], cells: Sequence[pa.ChunkedArray], *more: Any) -> list[Any]:
    """In threads, as Arrow works without the interpreter's lock. One chunk is done before they would pay."""
    if cells[0].num_chunks < 2:
        return list(map(function, cells, *more))
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, cells, *more))


def read_long_column(texts: pa.ChunkedArray, name: str, columns: Columns) -> Any:
    """`texts` are "" where empty."""
    if len(texts) <= SAMPLE:
        return columns.read(name, texts.to_pylist())
    is_filled = filled_cells(texts)
    given, filled = _only(texts, is_filled), is_filled.true_count
    places = np.unique(np.linspace(0, filled - 1, min(SAMPLE, filled), dtype=int))
    if filled < len(texts):
        places = pc.indices_nonzero(is_filled).to_numpy()[places]
    sample = [texts[place].as_py() for place in places.tolist()]  # `take` would join the chunks first.
    values, notes = columns.trial(name, sample)
    if values.dtype == _TEXT:
        columns.notes += notes
        return _as_text(given)
    is_dates = values.dtype.kind == "M"
    for whole in _dates(given, sample[0], values) if is_dates else _numbers(given, sample):
        # What Arrow could not read joins the sample, since one such cell can change the whole column.
        is_odd = pc.and_(is_filled, whole.is_null())
        odd = (texts.filter(is_odd) if is_odd.true_count else texts[:0]).combine_chunks().dictionary_encode()
        if 2 * len(odd) > filled:
            continue
        cells = [*sample, *odd.dictionary.to_pylist()]
        values, notes = columns.trial(name, cells) if len(odd) else (values, notes)
        if values.dtype == _TEXT:
            columns.notes += notes
            return _as_text(given)
        quick = whole.take(places)
        is_too_long = values.dtype.kind == "i" and np.abs(values).max() >= 2**53  # for a float
        if (
            is_too_long
            or not _agree(quick, values[: len(sample)])
            or _merges_keys(name, texts, whole, columns)
        ):
            continue
        columns.notes += notes
        return _completed(whole, is_odd, values[len(sample) :].take(odd.indices.to_numpy()))
    distinct = texts.combine_chunks().dictionary_encode()
    return columns.read(name, distinct.dictionary.to_pylist()).take(distinct.indices.to_numpy())


def _as_text(texts: pa.ChunkedArray) -> Any:
    return _TEXT.__from_arrow__(texts.cast(pa.large_string()))


def _only(texts: pa.ChunkedArray, wanted: pa.Array) -> pa.ChunkedArray:
    return texts if wanted.false_count == 0 else pc.if_else(wanted, texts, None)


def _numbers(texts: pa.ChunkedArray, sample: list[str]) -> Iterator[pa.Array]:
    """The column in each usual spelling, with null where a cell does not follow it.

    A mark that the sample lacks is in no spelling: among whole numbers, 1.234 may be a thousand and more.
    """
    marks = set("".join(sample))
    if (whole := machine_numbers(texts, "." in marks)) is not None:
        yield whole
    around = next(filter(None, map(_AROUND_DIGITS.fullmatch, sample)), None)
    before, after = around.groups() if around else ("", "")
    for mark, group in _MARKS:
        digits = "0|[1-9][0-9]{0,14}" + (
            f"|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}}){{1,4}}" if group in marks else ""
        )
        fraction = f"(?:[{mark}][0-9]+(?:[eE][-+]?[0-9]{{1,2}})?)?" if mark in marks else ""
        spelling = f"^-?(?:{re.escape(before)})?(?:{digits}){fraction}(?:{re.escape(after)})?$"
        if 2 * sum(bool(re.match(spelling, text)) for text in sample) <= len(sample):
            continue
        plain = _only(texts, pc.match_substring_regex(texts, spelling).combine_chunks())
        for sign in filter(None, (before, after, group if group in marks else "")):
            plain = pc.replace_substring(plain, sign, "")
        if fraction and mark != ".":
            plain = pc.replace_substring(plain, mark, ".")
        yield plain.cast(pa.float64() if fraction or plain.null_count else pa.int64()).combine_chunks()


def _dates(texts: pa.ChunkedArray, first: str, sample: Any) -> Iterator[pa.Array]:
    zone = sample.tz
    kind = pa.array(sample).type
    if re.match(_ISO % "Z?", first) and (moments := machine_times(texts, len(first), kind)) is not None:
        yield moments
    with suppress(pa.ArrowInvalid):  # a day that does not exist
        fits = pc.match_substring_regex(texts, _ISO % ("(?:Z|[-+][0-9]{2}:[0-9]{2})" if zone else ""))
        yield _only(texts, fits.combine_chunks()).cast(kind).combine_chunks()
    # Days repeat, so reading the distinct ones is quick. Times do not.
    for day_first in (False, True) if ":" in first and not zone else ():
        with warnings.catch_warnings(action="ignore"):
            spelling = guess_datetime_format(first, dayfirst=day_first)
        if spelling and "%Y" in spelling:
            moments = pd.to_datetime(_as_text(texts), format=spelling, errors="coerce")
            yield pa.array(moments.as_unit("us"))


def _agree(quick: pa.Array, careful: Any) -> bool:
    pairs = zip(quick.to_pylist(), careful.tolist(), strict=True)
    return all(ours is None or ours == theirs for ours, theirs in pairs)


def _merges_keys(name: str, texts: pa.ChunkedArray, whole: pa.Array, columns: Columns) -> bool:
    """1.1 and 1.10 may both be there, and not both in the sample."""
    if not pa.types.is_floating(whole.type) or not columns.is_key(name):
        return False
    has_fraction = pc.not_equal(pc.floor(whole), whole)
    spellings, numbers = texts.filter(has_fraction), whole.filter(has_fraction)
    is_padded = pc.any(pc.ends_with(spellings, "0")).as_py()
    return is_padded and len(spellings.unique()) > len(numbers.unique())


def _completed(whole: pa.Array, is_odd: pa.Array, odd: Any) -> Any:
    places = pc.indices_nonzero(is_odd).to_numpy()
    if pa.types.is_timestamp(whole.type):
        moments = whole.to_pandas().array
        if len(odd):
            moments = (moments.tz_convert(odd.tz) if odd.tz else moments).copy()
            moments[places] = odd
        return moments
    numbers = whole.to_numpy(zero_copy_only=False, writable=len(odd) > 0)
    if odd.dtype == object:
        mixed = numbers.astype(object)
        is_whole = numbers == np.floor(numbers)
        mixed[is_whole] = numbers[is_whole].astype(np.int64)
        mixed[places] = odd
        return mixed
    if len(odd):
        numbers[places] = odd
    if numbers.dtype.kind != "f" or odd.dtype.kind != "i":
        return numbers
    is_whole = -(2**53) < numbers.min() <= numbers.max() < 2**53 and (numbers == np.floor(numbers)).all()
    return numbers.astype(np.int64) if is_whole else numbers
