"""Values on their way into Monty, which has no numpy, pandas or PIL, and on their way out."""

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from pydantic_monty import MontyClassProxy

from stepglass.sandbox.contract import MB, Opaque
from stepglass.sandbox.failures import OverLimit
from stepglass.sandbox.protocol import values
from stepglass.sandbox.protocol.wire import BYTES_PER_CONTAINER
from stepglass.sandbox.show import image_of, is_a
from stepglass_tools.base.document import Document
from stepglass_tools.base.hit import Hit
from stepglass_tools.base.tables import with_index

PLAIN = (type(None), bool, int, float, str, bytes, Decimal, dt.datetime, dt.date, dt.time, dt.timedelta)
DOCUMENT_FIELDS = ("title", "text", "links", "source", "forms", "html", "notes", "read_as")


def mount_point(folder: Path) -> PurePosixPath:
    """The folder's own path, where that is one that Monty can spell."""
    return PurePosixPath("/", *folder.parts[1:])


def _rows(frame: Any) -> list[list[Any]]:
    frame = with_index(frame, keep_row_numbers=True)
    return [list(frame.columns), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


def inward(value: Any, folder: Path) -> tuple[Any, bool]:
    """Also says whether it holds marked pairs, which the prelude makes into objects."""
    marked = False

    def mark(name: str, **fields: Any) -> tuple[str, dict[str, Any]]:
        nonlocal marked
        marked = True
        return f"<{name}>", fields

    def convert(value: Any) -> Any:
        if type(value) in PLAIN:
            return value
        if isinstance(value, Hit):
            return mark("Hit", **value)
        if isinstance(value, Document):
            kept = {name: getattr(value, name) for name in DOCUMENT_FIELDS}
            tables, grids = convert(value.known_tables), convert(value.known_grids)
            return mark("Document", **kept, tables=tables, grids=grids, outline=repr(value))
        if isinstance(value, dict) or is_a(value, "pandas", "Series"):
            return {convert(key): convert(item) for key, item in value.items()}
        for kind in (list, tuple, set, frozenset):
            if isinstance(value, kind):
                return kind(map(convert, value))
        if isinstance(value, PurePath):
            return PurePosixPath(
                *(value.relative_to(folder) if value.is_relative_to(folder) else value).parts
            )
        if is_a(value, "pandas", "DataFrame"):
            return convert(_rows(value))
        if is_a(value, "pandas", "Timestamp"):
            return value.to_pydatetime(warn=False)
        if is_a(value, "numpy", "ndarray") or is_a(value, "numpy", "generic"):
            return convert(value.tolist())
        if (image := image_of(value)) is not None:
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
            return mark("Image", mode=image.mode, size=image.size, data=image.tobytes())
        return float(value) if isinstance(value, Fraction) else str(value)

    return convert(value), marked


def outward(value: Any, folder: Path, limits: Mapping[str, Any]) -> Any:
    # What is shared inside Monty is copied here, so count the copies.
    room = limits["value_mb"] * MB

    def convert(value: Any, depth: int) -> Any:
        nonlocal room
        room -= BYTES_PER_CONTAINER + (len(value) if type(value) in (str, bytes) else 0)
        if room < 0 or depth > limits["value_depth"]:
            raise OverLimit("SizeLimit" if room < 0 else "NestingLimit", limits)
        if type(value) in PLAIN:
            return value
        if isinstance(value, dict):
            return {convert(key, depth + 1): convert(item, depth + 1) for key, item in value.items()}
        for kind in (list, tuple, set, frozenset):
            if isinstance(value, kind):
                return kind([convert(item, depth + 1) for item in value])
        if isinstance(value, PurePosixPath):
            inside = value.is_relative_to(mount_point(folder))
            return Path(value.relative_to(mount_point(folder)) if inside else value)
        if isinstance(value, MontyClassProxy):
            return _object(value.name, convert(value.attributes, depth + 1))
        return Opaque(*values.opaque(value)[1:])

    return convert(value, 0)


def _frame(header: list[Any], *rows: list[Any]) -> Any:
    import pandas as pd

    if any(len(row) != len(header) for row in rows):
        raise ValueError("A table's rows must be as long as its header.")
    return pd.DataFrame(list(rows), columns=header)


def _object(name: str, fields: dict[str, Any]) -> Any:
    """The prelude's objects become the real thing. The code's own classes may have the same names."""
    if name == "Hit" and "fields" in fields:
        return Hit(fields["fields"])
    if name == "Image" and fields.keys() >= {"mode", "size", "data"}:
        return values.builder("image")(fields["mode"], *fields["size"], memoryview(fields["data"]), {})
    if name == "Document" and "outline" in fields:
        tables = fields["tables"] and [_frame(*rows) for rows in fields["tables"]]
        kept = {name: fields[name] for name in DOCUMENT_FIELDS if name in fields}
        return Document(**kept, known_tables=tables, known_grids=fields.get("grids"))
    return Opaque(name, f"{name}({', '.join(f'{key}={item!r}' for key, item in fields.items())})")
