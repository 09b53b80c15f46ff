"""A long delimited file. Its layout is read from its two ends, and Arrow reads what lies between."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stepglass_tools.formats.data.dialect import reader_of
from stepglass_tools.formats.data.plain import EMPTY_ROWS, EMPTY_ROWS_KEPT, is_plain, is_series, notes_below
from stepglass_tools.formats.limits import THREADS
from stepglass_tools.formats.tables.cells import Row, is_blank
from stepglass_tools.formats.tables.frame import frame_of
from stepglass_tools.formats.tables.header import find_header, names_of, value_columns
from stepglass_tools.formats.tables.locale import Locale
from stepglass_tools.formats.tables.sheet import BLANKS, trimmed
from stepglass_tools.formats.tables.spelling import is_bare
from stepglass_tools.formats.tables.table import LONGER_ROWS, REPEATED_HEADER, layout_notes
from stepglass_tools.formats.tables.vectors import for_each

EDGE_ROWS, EDGE_BYTES = 100, 200_000
BLOCK = 2**21  # bytes that are worked on at a time
# Up to this size there is time to search every row of a file that is not plain for more tables.
SEARCHED_BYTES = 3_000_000


def long_table(data: memoryview, separator: str, locale: Locale) -> tuple[pd.DataFrame, str] | None:
    """The table and the text below it. None if the rows between title and notes are no rectangle."""
    opening = bytes(data[:EDGE_BYTES])
    reader = reader_of(opening.decode(errors="replace"), separator)
    numbered = [(row, reader.line_num) for row in islice(reader, EDGE_ROWS)][:-1]  # The last may be cut.
    first = [row for row, _ in numbered]
    places = [number for number, row in enumerate(trimmed(first)) if not is_blank(row)]
    full = trimmed([first[number] for number in places])
    is_searched = len(data) < SEARCHED_BYTES
    if not full or (is_searched and not is_plain(first)):
        return None
    typed = value_columns(full)
    header = find_header(full, typed, 0)
    if header.stop == len(full):
        return None
    start = places[header.stop]

    def keeps_places() -> bool:
        return header.stop > 0 and is_series(full[header.stop :])

    while start - 1 not in places and len(first[start - 1]) == len(first[start]) and keeps_places():
        start -= 1
    skipped = numbered[start - 1][1] if start else 0
    above = sum(map(len, opening.splitlines(keepends=True)[:skipped]))
    below = _lines_below(data, separator, typed)
    width = len(first[start])
    columns = _columns(data[above : len(data) - len(below)], separator, width, typed)
    if columns is None or not _starts_alike(columns, trimmed([row for row in first[start:] if row])):
        return None
    after = below.decode(errors="replace")
    head = full[header.start : header.stop]
    names = names_of(head, len(full[0]))
    notes = layout_notes(full[: header.start], [[line] for line in after.strip().splitlines()], bool(head))
    if (blank := _rows_like(columns, [""] * width)) is not None:
        if is_searched:
            return None
        kept = pc.invert(blank)
        if keeps_places():  # up to the last row that has a value
            kept = pc.cumulative_max(kept[::-1].cast(pa.int8()))[::-1].cast(pa.bool_())
        columns = [column.filter(kept) for column in columns]
        if pc.and_(kept, blank).true_count:
            notes.append(EMPTY_ROWS_KEPT)
        if kept.false_count:
            notes.append(EMPTY_ROWS)
    if head and typed and (repeats := _rows_like(columns, head[0])) is not None:
        columns = [column.filter(pc.invert(repeats)) for column in columns]
        notes.append(REPEATED_HEADER)
    used = [n for n in range(width) if names[n] or pc.any(pc.not_equal(columns[n], "")).as_py()]
    if head and not names[used[-1]]:
        notes.append(LONGER_ROWS)
    table = frame_of([names[n] for n in used], [columns[n] for n in used], locale, plain=True)
    table.attrs["notes"][:0] = notes
    return table, after


def count_of(byte: bytes, data: memoryview) -> int:
    return sum(int(np.count_nonzero(part)) for part in _places_of(byte, data))


def _places_of(byte: bytes, data: memoryview) -> Iterator[np.ndarray]:
    codes = np.frombuffer(data, np.uint8)
    return (codes[start : start + BLOCK] == ord(byte) for start in range(0, len(codes), BLOCK))


def _lines_below(data: memoryview, separator: str, typed: list[int]) -> bytes:
    lines = bytes(data[-20_000:]).splitlines(keepends=True)[1:][-EDGE_ROWS:]
    if not lines or any(line.count(b'"') % 2 for line in lines):  # A cell may run over several lines.
        return b""
    rows = list(reader_of(b"".join(lines).decode(errors="replace"), separator))
    return b"".join(lines[len(lines) - notes_below(trimmed(rows), typed) :])


def _columns(data: memoryview, separator: str, width: int, typed: list[int]) -> list[pa.ChunkedArray] | None:
    """They stay in Arrow's chunks: fresh memory for a whole column costs more than the work on it."""
    # pandas keeps words as large strings, so those need no conversion.
    kinds = {str(n): pa.string() if n in typed else pa.large_string() for n in range(width)}
    has_quotes = any(map(np.any, _places_of(b'"', data)))
    pa.set_cpu_count(THREADS)

    def read(has_breaks: bool) -> pa.Table | None:
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=list(kinds), block_size=BLOCK, use_threads=len(data) > BLOCK
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, quote_char=has_quotes and '"', newlines_in_values=has_breaks
                ),
                pyarrow.csv.ConvertOptions(column_types=kinds),
            )
        return None

    # Allowing for line breaks in cells costs half as much again. If each line gave a row, there are none.
    table = read(has_breaks=False)
    if has_quotes and (table is None or len(table) != count_of(b"\n", data[:-1]) + 1):
        # Arrow lets a quotation mark that is never closed swallow the rows after it.
        table = read(has_breaks=True) if _is_well_quoted(data, separator) else None
    return None if table is None else for_each(partial(_trimmed, has_quotes=has_quotes), table.columns)


def _is_well_quoted(data: memoryview, separator: str) -> bool:
    """Whether each field that opens with a quotation mark closes with one."""
    ends = rf"\x{ord(separator):02x}\r\n"
    field = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?'
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
    return bool(pc.match_substring_regex(whole, f"^{field}(?:[{ends}]{field})*$").true_count)


def _trimmed(column: pa.ChunkedArray, has_quotes: bool) -> pa.ChunkedArray:
    if not all(map(is_bare, column.chunks)):
        column = pc.utf8_trim(column, BLANKS)
    if has_quotes and pc.any(pc.starts_with(column, '="')).as_py():
        column = pc.replace_substring_regex(column, '^="([^"]*)"$', r"\1")
    return column


def _starts_alike(columns: list[pa.ChunkedArray], rows: list[Row]) -> bool:
    """Arrow and Python differ, for one, on a space before a quotation mark."""
    starts = [column[: len(rows)].to_pylist() for column in columns]
    return [list(row) for row in zip(*starts, strict=True)] == rows


def _rows_like(columns: list[pa.ChunkedArray], row: Row) -> pa.Array | None:
    """Which rows are equal to this one, if any is."""
    if not pc.any(pc.equal(columns[0], row[0])).as_py():
        return None
    equal = reduce(pc.and_, (pc.equal(column, cell) for column, cell in zip(columns, row, strict=False)))
    return equal.combine_chunks() if pc.any(equal).as_py() else None
