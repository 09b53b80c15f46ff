"""Turns the value given to final_answer into text, and the tables, pictures and files in it."""

import math
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from stepglass.core import events as ev
from stepglass.core.files import Files
from stepglass.core.types import Table
from stepglass.loop.output import shorten
from stepglass.sandbox.contract import Opaque, Picture
from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.tables import with_index

TEXT_CHARS = 200_000
TEXT_ROWS = 200
MOST_ITEMS = 50
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def answer_of(value: Any, files: Files, downloads: bool = True) -> ev.Answer:
    """Without `downloads`, a table is not also written as a CSV, which takes seconds for a large one."""
    items: list[ev.Media | Table] = []

    def plain(part: Any) -> Any:
        """`part` in built-in types; what cannot be put so goes to `items` and leaves words behind."""
        if isinstance(part, Document):
            return part.text
        if isinstance(part, Opaque):
            return part
        if isinstance(part, dict):
            return {
                plain(key) if not isinstance(key, tuple) else key: plain(inner) for key, inner in part.items()
            }
        if type(part) in (list, tuple, set):
            return type(part)(plain(inner) for inner in part)
        if getattr(part, "dtype", None) == "float32" and not hasattr(part, "index"):
            return plain(part.astype(str).astype(float))  # 0.1, not 0.10000000149011612
        if isinstance(part, datetime) and str(part).endswith(" 00:00:00"):
            return str(part.date())
        if hasattr(part, "tolist") and not hasattr(part, "index"):  # arrays and numpy's scalars, not a Series
            return plain(part.tolist())
        if part is None or isinstance(part, int | float):
            return part
        words, found = _rich(part, files, downloads) if len(items) < MOST_ITEMS else (str(part), [])
        items.extend(found)
        return words

    simple = plain(value)
    text = _text(simple)
    if len(text) > TEXT_CHARS:
        items.append(files.keep("answer.txt", text.encode(errors="replace")))
        return ev.Answer(text=shorten(text, TEXT_CHARS), items=tuple(items))
    is_prose = isinstance(value, str | Document) and not items and not _is_laid_out(text)
    only_items = bool(items) and isinstance(simple, str)
    exact = _json(value, simple)
    return ev.Answer(text=text, markdown=is_prose, value=exact, items=tuple(items), only_items=only_items)


def _is_laid_out(text: str) -> bool:
    """Empty, or in columns as pandas prints them, which Markdown would undo."""
    lines = text.splitlines()
    return not text.strip() or (
        "|" not in text
        and len(lines) > 1
        and all("  " in line.strip() for line in lines[1:])
        and text.startswith(" ")
    )


def _text(simple: Any) -> str:
    # str() refuses integers of over 4,300 digits.
    if type(simple) is int:
        return str(Decimal(simple))
    try:
        return str(simple)
    except ValueError:
        return f"[{', '.join(map(_text, simple))}]"


def _json(value: Any, simple: Any) -> Any:
    if type(value).__name__ == "DataFrame" and value.shape[1] == 1:
        value = value.iloc[:, 0]
    if type(value).__name__ == "Series" and len(value) <= TEXT_ROWS:
        simple = [part if isinstance(part, int | float) else str(part) for part in value.tolist()]
    if isinstance(simple, list | tuple | set):
        parts = sorted(simple, key=str) if isinstance(simple, set) else simple
        return [str(part) if isinstance(part, str | Opaque) else _json(None, part) for part in parts]
    exact = isinstance(simple, int) and abs(simple) < 10**100
    return simple if exact or (isinstance(simple, float) and math.isfinite(simple)) else None


def _rich(part: Any, files: Files, downloads: bool) -> tuple[str, list[ev.Media | Table]]:
    if isinstance(part, bytes):
        return "answer.bin", [files.keep("answer.bin", part)]
    if isinstance(part, str | PurePath):
        name = PurePath(part).name if len(str(part)) < 500 else ""
        if "." in name or isinstance(part, PurePath):
            with suppress(ToolError), files.work.open(part) as file:
                return name, [files.keep(name, file)]
        return str(part), []
    from stepglass.sandbox.show import shown

    match shown(part):
        case Picture(png=png):
            return "picture.png", [files.keep("picture.png", png)]
        case Table() as table:
            frame = with_index(part, keep_row_numbers=True)
            text = frame.to_string(index=False, max_rows=TEXT_ROWS)
            return text, [table, files.keep("table.csv", _csv(frame))] if downloads else [table]
    return str(part), []


def _csv(frame: Any) -> bytes:
    """With text that a spreadsheet would run as a formula kept as text."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell

    frame = frame.apply(lambda column: column if column.dtype.kind in "biufmM" else column.map(inert))
    return frame.rename(columns=inert).to_csv(index=False).encode("utf-8-sig", errors="replace")
