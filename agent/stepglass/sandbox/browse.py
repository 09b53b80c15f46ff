"""One page of a value, for the viewer: rows of a table in any order, or the entries of a container."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from stepglass.core.types import Table, Text
from stepglass.sandbox.contract import Entries, Preview, Window
from stepglass.sandbox.show import is_a, is_table, shown
from stepglass.sandbox.tables import ROWS, ExactCells
from stepglass.sandbox.variables import CONTAINERS, abridged, size_of
from stepglass_tools.base.document import Document
from stepglass_tools.base.text import clip

TEXT_CHARS, KEY_CHARS = 20_000, 200


def page_of(value: Any, window: Window) -> Preview:
    for place in window.path:
        if not (found := list(islice(_entries(value), place, place + 1))):
            return Text("That entry is no longer there.", "notice")
        value = found[0][1]
    if is_a(value, "numpy", "ndarray") and value.ndim in (1, 2) and not value.dtype.names:
        import pandas as pd

        value = pd.Series(value) if value.ndim == 1 else pd.DataFrame(value)
    if is_table(value):
        return table_page(value, window)
    if _is_container(value):
        page = islice(_entries(value), window.row, window.row + ROWS)
        return Entries([(_key(key), type(one).__name__, size_of(one)) for key, one in page], len(value))
    if not isinstance(value, str | Document):
        return shown(value) or Text(abridged(value, ROWS, TEXT_CHARS), "plain")
    text = value.text if isinstance(value, Document) else value
    more = f"\n[{len(text) - TEXT_CHARS:,} more characters]" if len(text) > TEXT_CHARS else ""
    return Text(text[:TEXT_CHARS] + more, "plain")


def table_page(table: Any, window: Window) -> Table:
    cells = ExactCells(table)
    rows = range(len(table))
    with suppress(IndexError):  # the table has lost that column meanwhile
        rows = rows if window.sort is None else _order(cells.column(window.sort), window.descending)
    return cells.table(rows[window.row : window.row + ROWS], window.column)


def _order(column: Any, descending: bool) -> Any:
    """The rows' positions. In both directions numbers come first, also those held as text, and gaps last."""
    import pandas as pd

    column = column.reset_index(drop=True)
    if column.dtype.kind != "O" or column.dtype == "category":
        return column.sort_values(ascending=not descending, kind="stable").index
    text = column.astype(str).where(column.notna()).replace("", None)
    letters = text.str.casefold().str.normalize("NFKD").str.replace("[\u0300-\u036f]", "", regex=True)
    keys = pd.DataFrame({"number": pd.to_numeric(text, errors="coerce"), "text": letters})
    return keys.sort_values(["number", "text"], ascending=not descending).index


def _is_container(value: Any) -> bool:
    return isinstance(value, (Mapping, *CONTAINERS)) or (is_a(value, "numpy", "ndarray") and value.ndim > 0)


def _entries(value: Any) -> Iterable[tuple[Any, Any]]:
    if not _is_container(value):
        return ()
    return value.items() if isinstance(value, Mapping) else enumerate(value)


def _key(key: Any) -> str:
    return clip(key, KEY_CHARS) if isinstance(key, str) else abridged(key, 10, KEY_CHARS)
