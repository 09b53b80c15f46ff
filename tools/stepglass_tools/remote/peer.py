"""Another Stepglass as a Space: its pictures and tables arrive as values."""

import csv
import io
from contextlib import suppress
from typing import Any

FILES_ID = "stepglass-files"  # marks the files that its /chat gives


def table_of(content: bytes) -> Any:
    """From an answer's CSV. A column is numbers only where each cell would be written just so, unlike 007."""
    import pandas as pd

    csv.field_size_limit(len(content) + 1)
    names, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    columns = [_column([row[place] for row in rows]) for place in range(len(names))]
    return pd.DataFrame(dict(enumerate(columns))).set_axis(list(map(_unguarded, names)), axis=1)


def _column(cells: list[str]) -> list[Any]:
    for kind in (int, float, {"True": True, "False": False}.__getitem__):
        with suppress(ValueError, KeyError):
            values = [kind(cell) if cell else None for cell in cells]
            if all(value is None or str(value) == cell for value, cell in zip(values, cells, strict=True)):
                return values
    return [_unguarded(cell) or None for cell in cells]


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@", "'\t", "'\r")) else cell


def answer_of(text: str, values: list[Any], kinds: list[str]) -> Any:
    """As the other's code gave it: its text, its one picture, table or file, or a list."""
    parts = values if values and all("prose=no" in kind for kind in kinds) else [text, *values]
    return parts[0] if len(parts) == 1 else parts
