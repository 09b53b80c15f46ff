"""JSON and JSON Lines. Each list of records is a table."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.data.typed import frame_of_values
from stepglass_tools.formats.limits import check_extent
from stepglass_tools.formats.tables.columns import Columns
from stepglass_tools.formats.tables.frame import Found, described, document_of
from stepglass_tools.formats.tables.locale import Locale
from stepglass_tools.formats.tables.vectors import read_long_column

MOST_TABLES = 100


def read_json(text: str, name: str) -> Document:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        try:
            value = [json.loads(line) for line in text.split("\n") if line.strip()]
        except json.JSONDecodeError as line_error:
            where = f"in {line_error.doc[:60]!r}" if error.msg == "Extra data" else f"on line {error.lineno}"
            raise ToolError(f"{name} is not valid JSON {where}. Mend it, or read it with open().") from None
    if isinstance(value, dict) and name.lower().endswith((".jsonl", ".ndjson")):
        value = [value]
    found = [Found(table, None) for table in islice(json_tables(value), MOST_TABLES + 1)]
    notes = (f"Only its first {MOST_TABLES} lists are tables; .text has all.",) if found[MOST_TABLES:] else ()
    return document_of(name, text, found[:MOST_TABLES], notes=notes)


def json_tables(value: Any, path: str = "") -> Iterator[pd.DataFrame]:
    if isinstance(value, dict) and (columns := _named_columns(value)):
        yield _table(list(columns), list(columns.values()), path)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from json_tables(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        kinds = set(map(type, value))
        is_records = kinds - {type(None)} == {dict}
        if is_records and (columns := dict(_columns([record or {} for record in value], ""))):
            yield _table(list(columns), list(columns.values()), path)
        elif kinds == {list} and len(value) > 1 and _is_under_names(value):
            table = _table(value[0], [_flat(column) for column in zip(*value[1:], strict=True)], path)
            if all(dtype == "str" for dtype in table.dtypes):
                table.attrs["notes"].append("The first list is read as the columns' names, a guess.")
            yield table
        elif kinds & {dict, list} and len(value) < 10:  # such as a page's number beside its records
            for number, inner in enumerate(value):
                yield from json_tables(inner, f"{path}[{number}]")


def _named_columns(value: dict[str, Any]) -> dict[str, list[Any]]:
    """The columns of a table that is written as an object, as pandas and many services do."""
    names, rows = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(rows, list) and set(map(type, rows)) == {list}:
        if value.keys() - {"columns", "data", "index"} or not _is_under_names([names, *rows]):
            return {}
        index = value.get("index")
        is_named = isinstance(index, list) and len(index) == len(rows) and index != list(range(len(rows)))
        labels = {"index": _flat(index)} if is_named else {}
        return labels | dict(zip(names, map(_flat, zip(*rows, strict=True)), strict=True))
    kinds, first = set(map(type, value.values())), next(iter(value.values()), ())
    if len(value) < 2 or kinds not in ({list}, {dict}) or len(first) < 2:
        return {}
    if kinds == {dict}:
        numbers = list(map(str, range(len(first))))
        if any(list(column) != numbers for column in value.values()):
            return {}
        value = {name: list(column.values()) for name, column in value.items()}
    is_flat = all(len(c) == len(first) and not {dict, list} & set(map(type, c)) for c in value.values())
    return value if is_flat else {}


def _is_under_names(rows: list[list[Any]]) -> bool:
    names = rows[0]
    is_named = set(map(type, names)) == {str} and len(set(names)) == len(names)
    return is_named and set(map(len, rows)) == {len(names)}


def _columns(records: list[dict[str, Any]], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    keys = dict.fromkeys(chain.from_iterable(records))
    if len(records) * len(keys) > 4 * sum(map(len, records)):  # Mostly gaps: far larger than the file.
        check_extent(len(records), len(keys))
    for key in keys:
        values = [record.get(key) for record in records]
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {dict} and not any(other.startswith(f"{key}.") for other in keys):
            yield from _columns([value or {} for value in values], f"{prefix}{key}.")
        else:
            yield prefix + key, _flat(values) if kinds & {dict, list} else values


def _flat(values: Any) -> list[Any]:
    return [json.dumps(v, ensure_ascii=False) if isinstance(v, dict | list) else v for v in values]


def _table(names: list[str], values: list[list[Any]], path: str) -> pd.DataFrame:
    """JSON has no dates, and services often quote their numbers. Any other string stays as it is."""
    table, columns = frame_of_values(names, values), Columns([], Locale(usual="."))
    notes = []
    for name, column in table.items():
        if column.dtype != "str":
            continue
        columns.notes = []
        texts = pa.chunked_array([column.fillna("").tolist()], pa.large_string())
        read = read_long_column(texts, name, columns)
        if read.dtype.kind in "if" and (columns.is_key(name) or not _spells(read, texts)):
            notes.append(f"{name!r} stays text, as in the file, though it looks like numbers.")
        elif read.dtype.kind == "M" and (odd := column[read.isna() & (column.fillna("") != "")].tolist()):
            notes.append(f"{name!r} stays text: {odd[0][:40]!r} is not a date.")
        elif read.dtype.kind in "ifM":
            table[name] = read
            notes += columns.notes
        else:
            notes += [note for note in columns.notes if "stays text" in note]
    return described(table, path, notes)


def _spells(numbers: Any, texts: pa.ChunkedArray) -> bool:
    """Whether each text can be had back from its number."""
    again = pa.array(numbers, from_pandas=True).cast(texts.type).fill_null("")
    return bool(texts.equals(pa.chunked_array([again])))
