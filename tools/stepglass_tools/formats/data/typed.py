"""Parquet, Arrow and SQLite. Their values have types, so nothing is guessed."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stepglass_tools.base.document import Document
from stepglass_tools.formats.tables.columns import array_of
from stepglass_tools.formats.tables.frame import Found, described, document_of, unique

TEXT_CELLS = 20_000


def read_arrow(content: bytes, name: str, kind: str) -> Document:
    source = pa.BufferReader(content)
    if kind == "parquet":
        import pyarrow.parquet

        table = pyarrow.parquet.ParquetFile(source).read(use_threads=False)
    else:
        opened = pa.ipc.open_file if content.startswith(b"ARROW1") else pa.ipc.open_stream
        table = opened(source, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
    columns = dict(zip(unique(table.column_names), map(_from_arrow, table.columns), strict=True))
    return _document(name, [described(pd.DataFrame(columns, copy=False))])


def _from_arrow(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_nested(column.type):
        return pd.Series(column.to_pylist(), dtype=object)
    if column.null_count and pa.types.is_integer(column.type):  # A float would drop digits.
        exact = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
        return column.to_pandas(types_mapper=lambda _: exact)
    return column.to_pandas(date_as_object=False)


def read_sqlite(content: bytes, name: str) -> Document:
    import sqlite3

    tables, lines = [], []
    with closing(sqlite3.connect(":memory:")) as database:
        # These two bytes would ask for a write-ahead log, which is another file.
        database.deserialize(content[:18] + b"\x01\x01" + content[20:])
        database.text_factory = lambda text: text.decode(errors="replace")
        listing = "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY rowid"
        for title, kind, definition in database.execute(listing).fetchall():
            if title.startswith("sqlite_"):
                continue
            lines.append(f"{definition};")
            if kind == "table":
                try:
                    cursor = database.execute('SELECT * FROM "{}"'.format(title.replace('"', '""')))
                except sqlite3.OperationalError as error:  # a virtual table that needs an extension
                    lines.append(f"[{title} could not be read: {error}]")
                    continue
                names = [about[0] for about in cursor.description]
                cells = list(zip(*cursor, strict=True)) or [()] * len(names)
                tables.append(described(frame_of_values(names, cells), title))
    return _document(name, tables, lines)


def frame_of_values(names: list[str], columns: Sequence[Sequence[Any]]) -> pd.DataFrame:
    data = {name: _exactly(column) for name, column in zip(unique(names), columns, strict=True)}
    return pd.DataFrame(data, copy=False)


def _exactly(values: Sequence[Any]) -> Any:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {str}:
        return pd.array(values, dtype="str")
    if kinds == {float}:
        return np.array(values, dtype=float)
    is_long = int in kinds and any(type(value) is int and abs(value) >= 2**53 for value in values)
    if is_long and (kinds != {int} or any(abs(value or 0) >= 2**63 for value in values)):
        return np.array(values, dtype=object)
    return array_of(list(values))


def _document(name: str, tables: list[pd.DataFrame], schema: Sequence[str] = ()) -> Document:
    lines = list(schema)
    for number, table in enumerate(tables):
        shown = table.head(TEXT_CELLS // max(table.shape[1], 1))
        lines += [
            f"# {table.attrs['caption'] or name}",
            shown.to_csv(index=False, lineterminator="\n").rstrip(),
        ]
        if len(shown) < len(table):
            lines.append(f"[The other rows are in .tables[{number}] only.]")
            table.attrs["notes"].append("It has every row; .text and .find have only the first ones.")
    return document_of(name, "\n".join(lines), [Found(table, None) for table in tables])


def grid_of(table: pd.DataFrame) -> list[list[Any]]:
    """For a table that was not cleaned."""
    return [list(table), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]
