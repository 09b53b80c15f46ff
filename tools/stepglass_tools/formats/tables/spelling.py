"""Whether a whole column is spelled as programs write it, told from its bytes. A pattern takes far longer."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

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


def _edges_of(texts: pa.Array) -> np.ndarray:
    kind = np.int64 if pa.types.is_large_string(texts.type) else np.int32
    return np.frombuffer(texts.buffers()[1], kind)[texts.offset : texts.offset + len(texts) + 1]


def _bytes_of(texts: pa.Array) -> _Bytes:
    edges = _edges_of(texts)
    starts, stops = edges[:-1], edges[1:]
    if not (is_filled := starts < stops).all():
        starts, stops = starts[is_filled], stops[is_filled]
    return _Bytes(np.frombuffer(texts.buffers()[2] or b"", np.uint8)[: edges[-1]], starts, stops)


def filled_cells(texts: pa.ChunkedArray) -> pa.Array:
    is_filled = np.concatenate([edges[:-1] < edges[1:] for edges in map(_edges_of, texts.chunks)])
    bits = pa.py_buffer(np.packbits(is_filled, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(texts), [None, bits])


def is_bare(texts: pa.Array) -> bool:
    """Whether each cell begins and ends with a visible ASCII character, so that none needs trimming."""

    def is_visible(codes: np.ndarray) -> bool:
        return bool(codes.min(initial=_ZERO) > ord(" ") and codes.max(initial=_ZERO) <= ord("~"))

    if is_visible(np.frombuffer(texts.buffers()[2] or b"", np.uint8)):
        return True
    data, starts, stops = _bytes_of(texts)
    return is_visible(data.take(starts)) and is_visible(data.take(stops - 1))


def machine_numbers(texts: pa.ChunkedArray, has_points: bool) -> pa.Array | None:
    """The column, if every cell is like -12 or 0.5, and none like 007, 1e5 or a number too long to keep."""
    kind = pa.float64() if has_points else pa.int64()
    return _converted(
        texts, lambda chunk: _numbers(chunk, kind), "f8" if has_points or texts.null_count else "i8"
    )


def machine_times(texts: pa.ChunkedArray, length: int, kind: pa.DataType) -> pa.Array | None:
    """The column, if every cell is an ISO date or time of that length."""
    moments = _converted(texts, lambda chunk: _times(chunk, length, kind), "M8[us]")
    return None if moments is None else moments.cast(kind)


def _converted(texts: pa.ChunkedArray, convert: Callable[[pa.Array], Any], dtype: str) -> pa.Array | None:
    """A chunk at a time, so that the work stays in the processor's cache."""
    column, start = np.empty(len(texts), dtype), 0
    for chunk in texts.chunks:
        values = (
            convert(chunk)
            if chunk.null_count < len(chunk)
            else pa.nulls(len(chunk), pa.from_numpy_dtype(column.dtype))
        )
        if values is None:
            return None
        column[start : start + len(chunk)] = values.to_numpy(zero_copy_only=False)
        start += len(chunk)
    return pa.array(column, from_pandas=texts.null_count > 0)


def _numbers(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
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
    if lengths.max() < len(str(EXACT)):
        return numbers
    least, most = pc.min_max(numbers).as_py().values()
    return numbers if -EXACT < least <= most < EXACT else None


def _times(texts: pa.Array, length: int, kind: pa.DataType) -> pa.Array | None:
    data, starts, stops = _bytes_of(texts)
    if not len(starts) or (stops - starts != length).any():
        return None
    first = data.take(starts)
    return _cast(texts, kind) if first.min() >= _ONE and first.max() <= _TWO else None


def _cast(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        return texts.cast(kind)
    return None
