"""JSON and JSON Lines. Each list of records is a table."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.cells import Cell
from stepglass_tools.formats.columns import Columns
from stepglass_tools.formats.limits import check_extent
from stepglass_tools.formats.locale import Locale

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
    return Document(name, text, list(islice(_tables(value, ""), MOST_TABLES)))


def _tables(value: Any, path: str) -> Iterator[pd.DataFrame]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _tables(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        records = [dict(_fields(item, "")) for item in value]
        names = list(dict.fromkeys(key for record in records for key in record))
        check_extent(len(records), len(names))
        # Records have no layout to find, so only the cleaner's reading of columns applies.
        columns = Columns([[record.get(key, "") for record in records] for key in names], Locale(usual="."))
        table = pd.DataFrame(
            {n: columns.read(n, cells) for n, cells in zip(names, columns.cells, strict=True)}
        )
        table.attrs = {"caption": path, "notes": columns.notes}
        yield table


def _fields(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Cell]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield prefix + key, json.dumps(value, ensure_ascii=False)
        else:
            yield prefix + key, "" if value is None else value
