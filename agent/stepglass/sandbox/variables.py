"""Short descriptions of values, quick at any size."""

import datetime as dt
import reprlib
from collections import deque
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any

from stepglass.core.types import Variable
from stepglass.sandbox.show import is_a
from stepglass_tools.base.document import Document
from stepglass_tools.base.text import clip

MOST = 200
SHORT = 60
CONTAINERS = (list, tuple, dict, set, frozenset, deque)
SCALARS = (
    int,
    float,
    complex,
    type(None),
    range,
    Decimal,
    Fraction,
    PurePath,
    dt.date,
    dt.time,
    dt.timedelta,
)


def size_of(value: Any) -> str:
    try:
        if isinstance(value, str | bytes):
            unit = "characters" if isinstance(value, str) else "bytes"
            return repr(value) if len(value) <= SHORT else f"{len(value):,} {unit}"
        if is_a(value, "numpy", "generic") or isinstance(value, SCALARS):
            return clip(str(value), SHORT)
        if isinstance(value, CONTAINERS):
            return "1 item" if len(value) == 1 else f"{len(value):,} items"
        if is_a(value, "numpy", "ndarray") or is_a(value, "pandas.core.generic", "NDFrame"):
            return " × ".join(f"{side:,}" for side in value.shape)
        if is_a(value, "PIL.Image", "Image"):
            return f"{value.width:,} × {value.height:,}"
        if isinstance(value, Document):
            return clip(value.title, SHORT)
        if isinstance(value, FunctionType):
            return f"({', '.join(value.__code__.co_varnames[: value.__code__.co_argcount])})"
    except Exception:  # an integer too long to print, a broken subclass
        pass
    return ""


def public(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Without modules and private names."""
    return {
        name: value
        for name, value in list(namespace.items())
        if isinstance(name, str) and not name.startswith("_") and not issubclass(type(value), ModuleType)
    }


def listed(namespace: Mapping[str, Any]) -> list[Variable]:
    newest = list(public(namespace).items())[-MOST:]
    return [Variable(name, type(value).__name__, size_of(value)) for name, value in newest]


def abridged(value: Any, items: int, characters: int) -> str:
    short = reprlib.Repr()
    short.maxlevel = 3
    short.maxlist = short.maxtuple = short.maxdict = short.maxset = short.maxdeque = items
    short.maxstring = short.maxother = short.maxlong = characters
    try:
        return clip(short.repr(value), characters)
    except Exception:
        return f"<{type(value).__name__}>"


def preview_text(value: Any) -> str:
    return clip(str(value), 5000) if isinstance(value, str | Document) else abridged(value, 100, 5000)
