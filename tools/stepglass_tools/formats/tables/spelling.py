"""Whether a whole column is spelled as programs write it, told from its bytes. A pattern takes far longer."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

EXACT = 10**15  # A float holds every whole number below this.
_MINUS, _POINT, _ZERO, _ONE, _TWO, _NINE = b"-.0129"


class _Bytes(NamedTuple):
    """Of the cells that are not empty."""

    data: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


def _bytes_of(texts: pa.Array) -> _Bytes:
    _, offsets, data = texts.buffers()
    kind = np.int64 if pa.types.is_large_string(texts.type) else np.int32
    edges: np.ndarray = np.frombuffer(offsets, kind)[texts.offset : texts.offset + len(texts) + 1]
    starts, stops = edges[:-1], edges[1:]
    if not (is_filled := starts < stops).all():
        starts, stops = starts[is_filled], stops[is_filled]
    return _Bytes(np.frombuffer(data or b"", np.uint8)[: edges[-1]], starts, stops)


def is_bare(texts: pa.Array) -> bool:
    """Whether each cell begins and ends with a visible ASCII character, so that none needs trimming."""
    data, starts, stops = _bytes_of(texts)

    def is_visible(codes: np.ndarray) -> bool:
        return bool(codes.min(initial=_ZERO) > ord(" ") and codes.max(initial=_ZERO) <= ord("~"))

    return is_visible(data) or (is_visible(data.take(starts)) and is_visible(data.take(stops - 1)))


def machine_numbers(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """The column, if every cell is like -12 or 0.5, and none like 007, 1e5 or a number too long to keep."""
    data, starts, stops = _bytes_of(texts)
    if not len(starts) or data.min() < _MINUS or data.max() > _NINE:
        return None
    lengths = stops - starts
    first = data.take(starts)
    if (is_signed := first == _MINUS).any():
        starts, lengths = starts + is_signed, lengths - is_signed
        first = data.take(starts, mode="clip")
    after_zero = data.take(starts[(first == _ZERO) & (lengths > 1)] + 1)
    if first.min() < _ZERO or (after_zero != _POINT).any():
        return None
    numbers = _cast(texts, kind)
    if numbers is None:
        return None
    least, most = pc.min_max(numbers).as_py().values()
    return numbers if -EXACT < least <= most < EXACT else None


def machine_days(texts: pa.Array) -> pa.Array | None:
    """The column, if every cell is like 2024-03-15."""
    data, starts, _ = _bytes_of(texts)
    if not len(starts) or len(data) != len(starts) * len("2024-03-15"):
        return None
    first = data.take(starts)
    return _cast(texts, pa.date32()) if first.min() >= _ONE and first.max() <= _TWO else None


def _cast(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        return texts.cast(kind)
    return None
