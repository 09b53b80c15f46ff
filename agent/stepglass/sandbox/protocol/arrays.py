"""Arrays, tables and images on the wire: raw buffers that are checked against the shape they claim.

Arrow's own stream format would let a small message expand without bound in the server.
"""

import math
from collections.abc import Callable
from pickle import PickleBuffer
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image

from stepglass.sandbox.protocol.flat import Flat, zone_from, zone_of
from stepglass.sandbox.show import image_of

PLAIN_KINDS = "biufcmMSU"
EMPTY_ROWS = 10**7  # a shape with no data behind it costs the sender nothing
CHUNK_ROWS = 1000  # the mean length from which a column of text crosses in its chunks
MASKED = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray} | dict.fromkeys(
    "iu", pd.arrays.IntegerArray
)


def flatten(value: Any) -> Flat | None:
    if isinstance(value, np.ma.MaskedArray):
        return "same", value.tolist()
    if isinstance(value, np.ndarray):
        return _flat_array(np.asarray(value))
    if isinstance(value, np.generic):
        if value.dtype.kind in "SUV":
            return "same", value.item()
        return "scalar", value.dtype.str, value.tobytes()
    if isinstance(value, pd.DataFrame):
        bare = pd.DataFrame(value, copy=False)  # without attrs, which each column would copy
        columns = [_column(column) for _, column in bare.items()]
        return "frame", columns, value.columns, value.index, value.attrs
    if isinstance(value, pd.Series):
        return "series", _column(value), value.index, value.name, value.attrs
    if isinstance(value, pd.Index):
        return _flat_index(value)
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return _flat_extension(value)
    if value is pd.NA or value is pd.NaT:
        return "missing", value is pd.NA
    if isinstance(value, pd.Timestamp):
        return "timestamp", value.asm8, zone_of(value.tzinfo, value)
    if isinstance(value, pd.Timedelta):
        return "duration", value.asm8
    if isinstance(value, pd.Period):
        return "period", value.ordinal, value.freqstr
    if isinstance(value, pd.Interval):
        return "interval", value.left, value.right, value.closed
    if (image := image_of(value)) is not None:
        if image.mode in ("P", "PA"):
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        notes = {key: note for key, note in image.info.items() if isinstance(note, str)}
        return "image", image.mode, *image.size, PickleBuffer(image.tobytes()), notes
    return None


def _column(values: Any) -> Any:
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def _flat_array(array: np.ndarray) -> Flat:
    if array.dtype.kind not in PLAIN_KINDS or not array.itemsize:
        return "objects", list(array.shape), array.ravel().tolist()
    return "array", array.dtype.str, list(array.shape), PickleBuffer(array.ravel().view(np.uint8).data)


def _flat_index(index: Any) -> Flat:
    if isinstance(index, pd.RangeIndex) and len(index) <= EMPTY_ROWS:
        return "range", index.start, index.stop, index.step, index.name
    if isinstance(index, pd.MultiIndex):
        return "levels", list(index.levels), list(index.codes), list(index.names)
    return "index", _column(index), index.name


def _flat_extension(array: Any) -> Flat:
    dtype = array.dtype
    if isinstance(dtype, pd.StringDtype):
        texts = pa.array(array, pa.large_string())
        return "texts", dtype.na_value is pd.NA, *map(_flat_chunk, _chunks(texts))
    if isinstance(dtype, pd.CategoricalDtype):
        return "categories", array.codes, array.categories, bool(array.ordered)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return "zoned", array.tz_convert(None).to_numpy(), zone_of(dtype.tz)
    if type(array) in MASKED.values():
        return "masked", array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna()
    return "inferred", np.asarray(array, dtype=object)


def _chunks(texts: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    """Long chunks go as they are. Joining the others also drops what a slice still holds of its parent."""
    chunks = getattr(texts, "chunks", [texts])
    is_whole = texts.get_total_buffer_size() <= 1.01 * texts.nbytes and not any(c.offset for c in chunks)
    if is_whole and len(texts) > CHUNK_ROWS * len(chunks):
        return chunks
    return [pa.concat_arrays(chunks or [pa.array([], pa.large_string())])]


def _flat_chunk(texts: pa.Array) -> list[Any]:
    return [len(texts), *(None if part is None else PickleBuffer(part) for part in texts.buffers())]


def _dtype(name: str) -> np.dtype:
    dtype = np.dtype(str.__str__(name))
    if dtype.kind not in PLAIN_KINDS:
        raise ValueError("not a plain dtype")
    return dtype


def _shaped(flat: np.ndarray, shape: list[int]) -> np.ndarray:
    array = flat.reshape(shape)
    if not array.size and math.prod(filter(None, array.shape)) > EMPTY_ROWS:
        raise ValueError("an empty array of a huge shape")
    return array


def _series(values: Any, index: Any = None, name: Any = None, attrs: Any = ()) -> pd.Series:
    series = pd.Series(values, index=index, name=name, dtype=values.dtype, copy=False)
    series.attrs = dict(attrs)
    return series


def _frame(columns: list[Any], names: pd.Index, index: pd.Index, attrs: dict[Any, Any]) -> pd.DataFrame:
    if any(column.shape != index.shape for column in columns):
        raise ValueError("the columns differ in length")
    rows = pd.RangeIndex(len(index))
    # Only as a Series does an object column keep its dtype.
    kept = [_series(column, rows) if column.dtype == object else column for column in columns]
    frame = pd.DataFrame(dict(enumerate(kept)), rows, copy=False)
    frame.index, frame.columns, frame.attrs = index, names, attrs
    return frame


def _range(start: int, stop: int, step: int, name: Any) -> pd.RangeIndex:
    if len(range(start, stop, step)) > EMPTY_ROWS:
        raise ValueError("the range is too long")
    return pd.RangeIndex(start, stop, step, name=name)


def _texts(nullable: bool, *chunks: list[Any]) -> Any:
    def built(length: int, *buffers: memoryview | None) -> pa.Array:
        parts = [None if part is None else pa.py_buffer(part) for part in buffers]
        texts = pa.Array.from_buffers(pa.large_string(), length, parts)
        # Arrow checks UTF-8 a cell at a time. ASCII is valid wherever it is cut.
        is_ascii = np.frombuffer(buffers[-1] or b"", np.uint8).max(initial=0) < 128
        (pa.Array.from_buffers(pa.large_binary(), length, parts) if is_ascii else texts).validate(full=True)
        return texts

    if len(chunks) > 1 and sum(chunk[0] for chunk in chunks) <= CHUNK_ROWS * len(chunks):
        raise ValueError("too many chunks")  # Each costs far more memory than its bytes on the wire.
    texts = pa.chunked_array([built(*chunk) for chunk in chunks], pa.large_string())
    return pd.StringDtype("pyarrow", pd.NA if nullable else np.nan).__from_arrow__(texts)


def _image(mode: str, width: int, height: int, data: memoryview, notes: dict[str, str]) -> Image.Image:
    if max(width, 1) * max(height, 1) > 8 * len(data) + 2**16:
        raise ValueError("too few bytes for the image")
    image = Image.frombytes(mode, (width, height), data.tobytes())
    image.info.update(notes.items())
    return image


def _in_zone(utc: Any, zone: Any) -> Any:
    return utc.tz_localize("UTC").tz_convert(zone_from(zone))


BUILD: dict[str, Callable[..., Any]] = {
    "array": lambda dtype, shape, data: _shaped(np.frombuffer(data, _dtype(dtype)), shape),
    "objects": lambda shape, items: _shaped(np.fromiter(list.copy(items), object, len(items)), shape),
    "scalar": lambda dtype, data: np.frombuffer(data, _dtype(dtype))[0],
    "frame": _frame,
    "series": _series,
    "range": _range,
    "levels": lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    "index": lambda values, name: pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False),
    "texts": _texts,
    "categories": lambda codes, names, ordered: pd.Categorical.from_codes(codes, names, ordered),
    "zoned": lambda utc, zone: _in_zone(pd.DatetimeIndex(utc), zone).array,
    "masked": lambda data, mask: MASKED[data.dtype.kind](data, mask),
    "inferred": pd.array,
    "missing": lambda plain: pd.NA if plain else pd.NaT,
    "timestamp": lambda utc, zone: _in_zone(pd.Timestamp(utc), zone),
    "duration": pd.Timedelta,
    "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    "interval": pd.Interval,
    "image": _image,
}
