import collections
import contextlib
import datetime as dt
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import msgpack
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from stepglass.core.limits import Limits
from stepglass.sandbox.contract import Opaque
from stepglass.sandbox.failures import OverLimit
from stepglass.sandbox.protocol import wire
from stepglass.sandbox.show import shown
from stepglass_tools.base.document import Document
from stepglass_tools.base.hit import Hit

LIMITS = Limits().model_dump()
quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
keys = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.integers(-(10**40), 10**40), st.floats(allow_nan=False)),
    *(st.text(), st.binary(), st.dates(), st.times(), st.datetimes(), st.timedeltas(), st.fractions()),
    st.decimals(allow_nan=False),
)
values = st.recursive(
    keys,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(keys | st.tuples(keys), inner)
        | st.sets(keys)
    ),
    max_leaves=10,
)
FRAME = pd.DataFrame(
    {
        "int": [1, 2, 3],
        "text": ["é", None, ""],
        "string": pd.array(["a", None, "c"], "string"),
        "mixed": [1, "a", (None, 2.5)],
        "objects": pd.Series(["a", "b", None], dtype=object),
        "nullable": pd.array([1, None, 3], "Int64"),
        "flags": pd.array([True, None, False]),
        "when": pd.to_datetime(["2020-01-01", None, "2021-06-01"]),
        "zoned": pd.date_range("2020-03-28", periods=3, tz="Europe/Berlin"),
        "long": pd.to_timedelta([1, 2, None], "h"),
        "kind": pd.Categorical(["b", "a", None], ["b", "a"], ordered=True),
        "bins": pd.cut([1, 5, 9], 2),
        "month": pd.period_range("2020-01", periods=3, freq="M"),
    }
)


def unpacked(data):
    return wire.unpack(
        memoryview(bytearray(data[wire.HEADER.size :])), wire.HEADER.unpack_from(data)[1], LIMITS
    )


def crossed(value):
    return unpacked(b"".join(wire.pack([value], LIMITS)))[0]


@quick
@given(values)
def test_plain_values_cross_unchanged(value):
    assert crossed(value) == value
    assert type(crossed(value)) is type(value)


@pytest.mark.parametrize(
    "value",
    [
        dt.datetime(2020, 10, 25, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"), fold=1),
        dt.datetime(2020, 1, 1, tzinfo=dt.UTC),
        *(Path("a/b"), 1 + 2j, Fraction(1, 3), np.float32(0.1), np.int64(3), np.True_, np.float64(2)),
        *(
            np.datetime64("2020-01-01"),
            pd.Timestamp("2020-01-01 01:02:03.000000004"),
            pd.Timedelta(5),
            pd.NaT,
            pd.NA,
        ),
        pd.Timestamp("2020-01-01", tz="Asia/Tokyo"),
        *(
            np.arange(6).reshape(2, 3).T,
            np.array(["a", "bc"]),
            np.array([None, [1]], object),
            np.zeros((0, 3)),
            np.array(5),
        ),
        Hit(title="t"),
    ],
    ids=repr,
)
def test_typed_values_keep_their_type(value):
    assert (repr(crossed(value)), type(crossed(value))) == (repr(value), type(value))


@pytest.mark.parametrize(
    "frame",
    [
        *(FRAME, FRAME.iloc[1:], FRAME.iloc[::-2], FRAME[[]], FRAME.set_index("zoned"), pd.DataFrame()),
        FRAME.iloc[:0, :-1],
        FRAME.set_index(["text", "int"]),
        pd.DataFrame([[1, 2, 3]], columns=["a", "a", 7]),
        pd.DataFrame([[1, 2]], columns=pd.MultiIndex.from_tuples([("a", 1), ("a", 2)])),
        pd.concat([FRAME, FRAME]),
    ],
)
def test_tables_cross_and_can_be_shown(frame):
    pd.testing.assert_frame_equal(crossed(frame), frame, check_freq=False)
    table = shown(frame)
    assert table.shape == frame.shape
    assert all(len(row) == len(table.columns) for row in table.rows)


def test_series_documents_and_images():
    pd.testing.assert_series_equal(crossed(FRAME.set_index("int").mixed), FRAME.set_index("int").mixed)
    table = FRAME.copy()
    table.attrs = {"caption": "c", "notes": ["n"]}
    document = crossed(Document("t", "x", [table], links={"a": "b"}))
    assert (document.links, document.tables[0].attrs) == ({"a": "b"}, table.attrs)
    image = Image.new("RGB", (3, 2), "red").convert("P")
    image.info["caption"] = "c"
    assert (crossed(image).getpixel((0, 0)), crossed(image).info) == ((255, 0, 0), {"caption": "c"})


@pytest.mark.parametrize("rows", [slice(None), slice(5, None), slice(3)])
def test_long_text_crosses_in_its_chunks(rows):
    chunks = [["a", None, ""] * 1000, [], ["é", "bc"] * 1000]
    column = pd.Series(pa.chunked_array(chunks, pa.large_string()), dtype="str")[rows]
    pd.testing.assert_series_equal(crossed(column), column)
    assert crossed(Document("t", "é" * 200_000, [])).text == "é" * 200_000


def test_other_values_become_plain_or_opaque():
    point = collections.namedtuple("Point", "x")(1)
    assert crossed([collections.Counter("aa"), point, {1: 2}.keys()]) == [{"a": 2}, (1,), [1]]
    assert crossed(range(3)) == Opaque("range", "range(0, 3)")


@quick
@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_is_garbage_or_a_value(changes):
    data = bytearray(b"".join(wire.pack([FRAME, Image.new("L", (2, 2))])))
    for place, byte in changes:
        data[wire.HEADER.size + place * 7919 % (len(data) - wire.HEADER.size)] = byte
    with contextlib.suppress(wire.ProtocolError):
        assert unpacked(data) is not data


@pytest.mark.parametrize(
    "fields",
    [
        [b"array", "O", [1], b"12345678"],
        [b"array", "f8", [10**9, 0], b""],
        [b"image", "RGB", 10**5, 10**5, b"", {}],
        [b"range", 0, 10**12, 1, None],
        [b"eval", "1"],
        [b"texts", False, *[[0, None, bytes(8), b""]] * 2],
        [b"texts", False, [1, None, np.array([0, 99]).tobytes(), b"a"]],
        [b"texts", False, [2, None, np.array([0, 1, 2]).tobytes(), "é".encode()]],
    ],
)
def test_a_small_message_cannot_claim_much(fields):
    outline = msgpack.packb([msgpack.ExtType(wire.TAG, fields[0]), *fields[1:]])
    with pytest.raises(wire.ProtocolError):
        wire.unpack(memoryview(outline), len(outline), LIMITS)


def test_the_receiver_keeps_the_limits_itself():
    deep = msgpack.packb([[]] * 20_000), b"\x91" * 500 + b"\x00"
    for outline in deep:
        with pytest.raises(OverLimit):
            wire.unpack(memoryview(outline), len(outline), LIMITS | {"value_mb": 1})
