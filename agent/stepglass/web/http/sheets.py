"""A file's tables, kept for a while so that paging and sorting do not parse it again."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cachetools import TTLCache

from stepglass.core.errors import Refused
from stepglass.render.markup import SHEETS
from stepglass.sandbox.contract import MB
from stepglass.sandbox.manager import SandboxManager
from stepglass.sandbox.tables import read_exact
from stepglass_tools.base.folder import WorkFolder

FILE_MB, KEPT_MB, KEPT_SECONDS = 100, 256, 300


@dataclass(frozen=True)
class Sheet:
    title: str
    content: Any  # a DataFrame, or the document's text
    notes: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        is_text = isinstance(self.content, str)
        return 1000 + (len(self.content) if is_text else int(self.content.memory_usage(deep=True).sum()))


def _with_integers(table: Any) -> Any:
    """A blank makes pandas hold a column of whole numbers as floats, and the file's 10 would read 10.0."""
    table = table.copy(deep=False)
    for place, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "f" and column.hasnans:
            numbers = column.dropna()
            if numbers.abs().le(2**53).all() and numbers.round().eq(numbers).all():
                table.isetitem(place, column.astype("Int64"))
    return table


class Sheets:
    def __init__(self, sandboxes: SandboxManager) -> None:
        self._isolate, self._lock = sandboxes.isolate, threading.Lock()
        self._kept: TTLCache[object, list[Sheet]] = TTLCache(
            KEPT_MB * MB, KEPT_SECONDS, getsizeof=lambda sheets: sum(sheet.size for sheet in sheets)
        )

    def of(self, folder: WorkFolder, name: str, exact: bool) -> list[Sheet]:
        """At least one. `exact` is for the CSV of an answer's table, whose cells stay as written."""
        path = folder.find(name)
        status = path.stat()
        if status.st_size > FILE_MB * MB:
            raise Refused(f"A file of over {FILE_MB} MB is not shown. Download it, or read it in a cell.")
        key = path, status.st_mtime_ns, status.st_size, exact
        with self._lock:
            if found := self._kept.get(key):
                return found
        with folder.open(name) as file:
            content = file.read()
        found = [Sheet("", self._isolate(read_exact, content))] if exact else self._parsed(content, name)
        with self._lock, suppress(ValueError):  # too large to keep
            self._kept[key] = found
        return found

    def _parsed(self, content: bytes, name: str) -> list[Sheet]:
        from stepglass_tools.formats.parse import parse, part_of

        document, is_sheet = self._isolate(parse, content, name), name.lower().endswith(SHEETS)
        tables = document.known_tables
        if tables is None and is_sheet:
            tables = self._isolate(part_of, content, name, "tables", "", "")
        sheets = [
            Sheet(
                str(table.attrs.get("caption") or f"Table {number}"),
                _with_integers(table),
                (*document.notes, *table.attrs.get("notes", ())),
            )
            for number, table in enumerate(tables or (), 1)
        ]
        # The text has what stands outside the tables, such as totals and remarks.
        text = Sheet("Text", document.text, document.notes)
        return [*sheets, text] if is_sheet else [text, *sheets]
