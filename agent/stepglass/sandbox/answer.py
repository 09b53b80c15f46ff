"""Makes the value given to final_answer into parts. It runs in the worker, within the step's limits."""

import io
import itertools
import math
import os
from collections import deque
from collections.abc import Collection, ItemsView, Iterator, KeysView, ValuesView
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any

from stepglass.core.types import Text
from stepglass.sandbox.contract import Content, Opaque, Rendering, View
from stepglass.sandbox.show import is_a, is_table, shown
from stepglass.sandbox.tables import ExactCells
from stepglass_tools.base.document import Document

MOST_PARTS = 200
LISTED = 10_000  # a larger array is a table or a file, and a longer list has no `value`
NUMBERS = {bool, int, float, type(None)}
TOO_MANY = (
    f"An answer has at most {MOST_PARTS} parts. Put them in fewer tables and figures, or in a zip file."
)


class _Shown:
    """Stands in the value for something that is more than its words."""

    def __init__(self, words: str, *parts: View) -> None:
        self.words, self.parts = words, parts

    def __repr__(self) -> str:
        return self.words if self.is_formula else repr(self.words)

    @property
    def is_formula(self) -> bool:
        return isinstance(self.parts[0], Text) and self.parts[0].format == "math"

    @property
    def is_file(self) -> bool:
        return isinstance(self.parts[0], Content) and self.parts[0].data is None


def drained(value: Any) -> Any:
    return list(value) if isinstance(value, Iterator | range) and not isinstance(value, io.IOBase) else value


def render(value: Any, root: Path, cwd: Path, taken: Collection[str] | None) -> Rendering:
    """Without `taken`, the names in use, the answer goes to another agent: only its text is wanted."""
    simple = _Simplifier(root, cwd, taken).simple(value)
    leaves = list(_leaves(simple))
    rich = [leaf for leaf in leaves if isinstance(leaf, _Shown)]
    has_prose = any(isinstance(leaf, str) for leaf in leaves)
    text, parts = _text(simple), None
    if isinstance(simple, str | _Shown):
        parts = _parts(simple)
    elif all(leaf.is_formula for leaf in rich) and not (rich and has_prose):
        pass  # a list of numbers or roots is one value
    elif len(in_order := _parts(simple)) <= MOST_PARTS:
        parts = in_order
        if has_prose or not all(leaf.is_file for leaf in rich):
            text = "\n\n".join(_paragraphs(simple))
    elif not all(leaf.is_file for leaf in rich):
        raise ValueError(TOO_MANY)
    parts = [Text(text, "plain")] if parts is None else parts
    is_prose = isinstance(simple, str) and isinstance(value, str | Document) and not _is_laid_out(simple)
    return Rendering(text, [] if taken is None else parts, is_prose, _json(value, simple), str(cwd))


class _Simplifier:
    def __init__(self, root: Path, cwd: Path, taken: Collection[str] | None) -> None:
        self._root, self._cwd, self._wanted, self._taken = root, cwd, taken is not None, set(taken or ())
        self._made = 0

    def simple(self, value: Any) -> Any:
        """The value in built-in types, with a _Shown for each table, figure and file in it."""
        if type(value) in NUMBERS or isinstance(value, Opaque):
            return value
        if isinstance(value, Document):
            return value.text
        if isinstance(value, str | PurePath):
            return self._file(str.__str__(value) if isinstance(value, str) else str(value))
        if isinstance(value, dict):
            return {
                key.item() if _is_scalar(key) else key: self.simple(inner) for key, inner in value.items()
            }
        if type(value) in (list, tuple, set, frozenset):
            return value if set(map(type, value)) <= NUMBERS else type(value)(map(self.simple, value))
        if isinstance(value, tuple) and hasattr(value, "_fields") and any(map(is_table, value)):
            return self.simple(dict(zip(value._fields, value, strict=True)))
        if isinstance(value, datetime) and str(value).endswith(" 00:00:00"):
            return Opaque("date", str(value.date()))
        if isinstance(value, bytes):
            return self._named(Content("file", "answer.bin", value))
        if is_table(value):
            return self._table(value)
        if is_a(value, "duckdb", "DuckDBPyRelation"):  # its text has only a few rows
            return self._table(value.df())
        if not _is_scalar(value) and (view := shown(value, whole=self._wanted)):
            if isinstance(view, Content):
                return self._named(view)
            return _Shown(view.text if str(value).startswith("<") else str(value), view)
        if hasattr(type(value), "tolist"):
            return self._array(value)
        if isinstance(value := drained(value), list | deque | KeysView | ValuesView | ItemsView):
            return self.simple(list(value))
        return Opaque(type(value).__name__, str(value))

    def _file(self, name: str) -> Any:
        if len(name) < 500 and "\n" not in name and "." in name:
            with suppress(OSError, ValueError):
                if (path := Path(os.path.normpath(self._cwd / name))).is_file():
                    inside = path.relative_to(self._root)
                    # A temporary file may be gone when the step has ended.
                    if inside.parts[0] == ".tmp" and self._wanted:
                        return _Shown(name, Content("file", path.name, path.read_bytes()))
                    return _Shown(name, Content("file", inside.as_posix()))
        return name

    def _named(self, content: Content) -> _Shown:
        """Under a name of its own, by which a later answer can link it."""
        self._made += 1
        if self._made > MOST_PARTS:
            raise ValueError(TOO_MANY)
        stem, _, suffix = content.name.rpartition(".")
        names = (f"{stem}-{number}.{suffix}" if number > 1 else content.name for number in itertools.count(1))
        name = next(name for name in names if name not in self._taken and not (self._cwd / name).exists())
        self._taken.add(name)
        return _Shown(content.text or name, replace(content, name=name))

    def _table(self, value: Any) -> _Shown:
        columns = ExactCells(value)
        csv, arrow = (columns.csv(), columns.arrow()) if self._wanted else (b"", b"")
        download = self._named(Content("file", "table.csv", csv, arrow=arrow))
        return _Shown(columns.text(download.words), columns.table(), *download.parts)

    def _array(self, value: Any) -> Any:
        import numpy as np
        import pandas as pd

        if getattr(value, "size", 0) > LISTED:
            if value.ndim == 1 or (value.ndim == 2 and value.shape[1] <= LISTED):
                return self._table(pd.Series(value) if value.ndim == 1 else pd.DataFrame(value))
            np.save(file := io.BytesIO(), value, allow_pickle=False)
            return self._named(Content("file", "array.npy", file.getvalue()))
        dtype = str(getattr(value, "dtype", ""))
        if dtype in ("float16", "float32"):
            value = value.astype(str).astype(float)  # 0.1, not 0.10000000149011612
        elif dtype.startswith(("datetime64", "timedelta64")) and not isinstance(value, pd.Index):
            value = value.astype(str)  # the finest times would be bare numbers
        listed = value.tolist()
        return Opaque(dtype, str(value)) if type(listed) is type(value) else self.simple(listed)


def _is_scalar(value: Any) -> bool:
    return any(is_a(value, "numpy", kind) for kind in ("number", "bool_", "str_"))


def _inner(simple: Any) -> Collection[Any] | None:
    if isinstance(simple, dict):
        return simple.values()
    return simple if isinstance(simple, list | tuple | set | frozenset) else None


def _leaves(simple: Any) -> Iterator[Any]:
    if (inner := _inner(simple)) is None:
        yield simple
    else:
        for one in inner:
            if type(one) not in NUMBERS:
                yield from _leaves(one)


def _pieces(simple: Any) -> Iterator[Any]:
    """In order. A dict's keys become labels, and a list with nothing to show in it stays one piece."""
    if _inner(simple) is None or not any(isinstance(leaf, _Shown) for leaf in _leaves(simple)):
        yield simple
    elif isinstance(simple, dict):
        for key, inner in simple.items():
            yield Text(str(key), "label")
            yield from _pieces(inner)
    else:
        for inner in simple:
            yield from _pieces(inner)


def _parts(simple: Any) -> list[View]:
    parts: list[View] = []
    for piece in _pieces(simple):
        if isinstance(piece, _Shown):
            parts += piece.parts
        elif isinstance(piece, Text):
            parts.append(piece)
        else:
            is_prose = isinstance(piece, str) and not _is_laid_out(piece)
            parts.append(Text(_text(piece), "markdown" if is_prose else "plain"))
    return parts


def _paragraphs(simple: Any) -> Iterator[str]:
    return (f"{piece.text}:" if isinstance(piece, Text) else _text(piece) for piece in _pieces(simple))


def _is_laid_out(text: str) -> bool:
    """In columns, as pandas prints them, which Markdown would undo."""
    lines = text.splitlines()
    in_columns = len(lines) > 1 and all("  " in line.strip() for line in lines[1:])
    return in_columns and "|" not in text and text.startswith(" ")


def _text(simple: Any) -> str:
    if isinstance(simple, _Shown):
        return simple.words
    # str() refuses integers of over 4,300 digits.
    if type(simple) is int:
        return str(Decimal(simple))
    try:
        return str(simple)
    except ValueError:
        if isinstance(simple, dict):
            return "{" + ", ".join(f"{key!r}: {_text(inner)}" for key, inner in simple.items()) + "}"
        return f"[{', '.join(map(_text, simple))}]"


def _json(value: Any, simple: Any) -> Any:
    if is_table(value) and value.shape[1:] in ((), (1,)) and len(value) <= LISTED:
        return [
            cell if (cell := _json(None, one)) is not None else str(one)
            for one in value.to_numpy(object).flat
        ]
    if isinstance(simple, list | tuple | set | frozenset):
        if len(simple) > LISTED:
            return None
        ordered = simple if isinstance(simple, list | tuple) else sorted(simple, key=str)
        return [_text(one) if isinstance(one, str | Opaque | _Shown) else _json(None, one) for one in ordered]
    exact = isinstance(simple, int) and abs(simple) < 10**100
    return simple if exact or (isinstance(simple, float) and math.isfinite(simple)) else None
