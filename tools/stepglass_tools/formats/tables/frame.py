"""Named columns of cells become a DataFrame, with its totals set apart and its notes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from stepglass_tools.base.document import Document
from stepglass_tools.formats.tables.cells import Formatted, Row
from stepglass_tools.formats.tables.columns import SAMPLE, Columns
from stepglass_tools.formats.tables.locale import Locale
from stepglass_tools.formats.tables.totals import find_totals, has_total_word
from stepglass_tools.formats.tables.vectors import read_long_columns

LISTED = 4


class Found(NamedTuple):
    """A table, with the cells that it was made from."""

    table: pd.DataFrame
    grid: list[Row] | None  # its cells as they lie; None if they are too many to send unasked


def document_of(title: str, text: str, found: Sequence[Found], **more: Any) -> Document:
    grids = [grid for _, grid in found if grid is not None]
    known = grids if len(grids) == len(found) else None
    return Document(title, text, [table for table, _ in found], known_grids=known, **more)


def described(table: pd.DataFrame, caption: str = "", notes: Sequence[str] = ()) -> pd.DataFrame:
    table.attrs = {"caption": caption, "notes": list(notes), "totals": []}
    return table


def frame_of(
    names: list[str],
    cells: Sequence[Any],
    locale: Locale,
    *,
    plain: bool = False,
    sections: Sequence[int] = (),
    hidden: Collection[int] = (),
) -> pd.DataFrame:
    """`cells` has a sequence or an Arrow array for each column. `sections` and `hidden` are row numbers."""
    names = unique(names)
    data, notes = _read(names, cells, locale)
    totals, doubtful = find_totals(list(data.values()), sections, plain)
    records = [{name: _plain(column[row]) for name, column in data.items()} for row in totals]
    first = []
    if totals:
        first.append(f"Totals are not among the rows, but in attrs['totals']: {_labels(data, totals)}.")
    if doubtful:
        first.append(f"These rows may be totals, to leave out of sums: {_labels(data, doubtful)}.")
    if hidden := [row for row in hidden if row not in totals]:
        listed = _labels(data, hidden)
        first.append(f"Rows hidden in the sheet are included; attrs['hidden_rows'] has them: {listed}.")
    if totals:  # The word "Total" may have kept a column of years or dates from being one.
        kept = np.delete(np.arange(len(cells[0])), totals)
        cells = [c.take(kept) if isinstance(c, pa.ChunkedArray) else [c[n] for n in kept] for c in cells]
        data, notes = _read(names, cells, locale)
    table = described(pd.DataFrame(data, copy=False), notes=first + notes)
    table.attrs["totals"] = records
    if hidden:
        table.attrs["hidden_rows"] = [row - bisect_left(totals, row) for row in hidden]
    return table


def unique(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    taken = set(names)
    distinct = []
    for number, given in enumerate(names, 1):
        name = base = given or f"column {number}"
        seen[base] += 1
        while (seen[base] > 1 or not given) and name in taken:
            seen[base] = max(seen[base], 2) + (name != base)
            name = f"{base} ({seen[base]})"
        taken.add(name)
        distinct.append(name)
    return distinct


def _read(names: list[str], cells: Sequence[Any], locale: Locale) -> tuple[dict[str, Any], list[str]]:
    starts = [c[:SAMPLE].to_pylist() if isinstance(c, pa.ChunkedArray) else c[:SAMPLE] for c in cells]
    columns = Columns(starts, locale, key=names[0] if names else "")
    if cells and isinstance(cells[0], pa.ChunkedArray):
        return read_long_columns(names, cells, columns)
    data, currencies = {}, {}
    for name, column in zip(names, cells, strict=True):
        data[name] = columns.read(name, column)
        units = sorted({cell.unit for cell in column if type(cell) is Formatted})
        if "%" in units:
            units.remove("%")
            columns.notes.append(f"{name!r} holds fractions that the sheet shows in %: 0.25 is 25%.")
        if len(units) == 1:
            columns.notes.append(f"{name!r} is shown in {units[0]}.")
        elif units:
            currencies[f"{name} currency"] = pd.array([getattr(c, "unit", None) for c in column], "str")
            columns.notes.append(f"{name!r} mixes {', '.join(units)}: see {name + ' currency'!r}.")
    data.update(zip(unique([*data, *currencies])[len(data) :], currencies.values(), strict=True))
    return data, columns.notes


def _plain(value: Any) -> Any:
    """pandas compares and copies attrs, and writes them as JSON."""
    if pd.isna(value):
        return None
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(value)
    return value.item() if isinstance(value, np.generic) else value if isinstance(value, int) else str(value)


def _labels(data: dict[str, Any], rows: Sequence[int]) -> str:
    def label(row: int) -> str:
        cells = sorted((column[row] for column in data.values()), key=has_total_word, reverse=True)
        return next((repr(cell[:40]) for cell in cells if isinstance(cell, str)), "a row without a name")

    more = f" and {len(rows) - LISTED:,} more" if len(rows) > LISTED else ""
    return ", ".join(map(label, rows[:LISTED])) + more
