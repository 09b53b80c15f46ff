"""Values as tagged lists of plain data, and back. Rebuilding one never runs code of the sender's choice."""

import dataclasses
import datetime as dt
from collections import deque
from collections.abc import Callable, MappingView
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from pickle import PickleBuffer
from typing import Any

from stepglass.sandbox.contract import Handle, Opaque
from stepglass.sandbox.protocol.flat import Flat, zone_from, zone_of
from stepglass_tools.base.document import Document
from stepglass_tools.base.hit import Hit

OPAQUE_CHARACTERS = 100_000
LONG_TEXT = 100_000  # In the outline, it would be copied three times more.
FRACTION_BITS = 100_000  # reducing a fraction takes quadratic time


def opaque(value: Any) -> Flat:
    try:
        text = str(value)[:OPAQUE_CHARACTERS]
    except Exception:
        text = object.__repr__(value)
    return "opaque", type(value).__name__, text


def _short(fraction: Fraction) -> bool:
    return fraction.numerator.bit_length() + fraction.denominator.bit_length() <= FRACTION_BITS


def _fraction(numerator: int, denominator: int) -> Fraction:
    if numerator.bit_length() + denominator.bit_length() > FRACTION_BITS:
        raise ValueError("the fraction is too long")
    return Fraction(numerator, denominator)


def _clock(tag: str, value: dt.datetime | dt.time) -> Flat:
    zone = zone_of(value.tzinfo, value if isinstance(value, dt.datetime) else None)
    return tag, value.replace(tzinfo=None).isoformat(), zone, value.fold


def _from_clock(kind: Any) -> Callable[..., Any]:
    return lambda text, zone, fold: kind.fromisoformat(text).replace(tzinfo=zone_from(zone), fold=fold)


def _document(document: Document) -> Flat:
    fields = {f.name: getattr(document, f.name) for f in dataclasses.fields(document) if f.init}
    if type(document.text) is str and len(document.text) > LONG_TEXT:
        fields["text"] = PickleBuffer(document.text.encode(errors="replace"))
    return "document", fields


def _from_fields(fields: dict[str, Any]) -> Document:
    if type(fields["text"]) is memoryview:
        fields["text"] = str(fields["text"], "utf-8")
    return Document(**fields)


# A subclass takes the first entry that fits, and arrives as that class.
FLATTEN: dict[type, Callable[[Any], Flat]] = {
    tuple: lambda v: ("tuple", *v),
    set: lambda v: ("set", *v),
    frozenset: lambda v: ("frozenset", *v),
    int: lambda v: ("int", v.to_bytes(v.bit_length() // 8 + 1, signed=True)),
    complex: lambda v: ("complex", v.real, v.imag),
    Decimal: lambda v: ("decimal", str(v)),
    Fraction: lambda v: ("fraction", v.numerator, v.denominator) if _short(v) else opaque(v),
    dt.datetime: lambda v: _clock("datetime", v),
    dt.time: lambda v: _clock("time", v),
    dt.date: lambda v: ("date", v.toordinal()),
    dt.timedelta: lambda v: ("timedelta", v.days, v.seconds, v.microseconds),
    type(Path()): lambda v: ("path", str(v)),
    PurePath: lambda v: ("path", str(v)),
    Hit: lambda v: ("hit", dict(v)),
    Document: _document,
    Opaque: lambda v: ("opaque", v.type, v.text),
    Handle: lambda v: ("handle", v._key, v._shown.type, v._shown.text, v._fields),
    dict: lambda v: ("same", dict(v)),
    list: lambda v: ("same", list(v)),
    deque: lambda v: ("same", list(v)),
    MappingView: lambda v: ("same", list(v)),
    str: lambda v: ("same", str.__str__(v)),
    float: lambda v: ("same", float(v)),
    bytes: lambda v: ("same", bytes(memoryview(v))),
}

BUILD: dict[str, Callable[..., Any]] = {
    "tuple": lambda *items: items,
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "int": lambda data: int.from_bytes(data, signed=True),
    "complex": complex,
    "decimal": lambda text: Decimal(str.__str__(text)),
    "fraction": _fraction,
    "datetime": _from_clock(dt.datetime),
    "time": _from_clock(dt.time),
    "date": dt.date.fromordinal,
    "timedelta": dt.timedelta,
    "path": Path,
    "hit": Hit,
    "document": _from_fields,
    "opaque": lambda kind, text: Opaque(str.__str__(kind), str.__str__(text)),
    "handle": lambda key, kind, text, fields: Handle(
        str.__str__(key), BUILD["opaque"](kind, text), dict.copy(fields)
    ),
    "same": lambda value: value,
}


def flatten(value: Any) -> Flat:
    if exact := FLATTEN.get(type(value)):
        return exact(value)
    from stepglass.sandbox.protocol import arrays

    if flat := arrays.flatten(value):
        return flat
    return next((to_flat for kind, to_flat in FLATTEN.items() if isinstance(value, kind)), opaque)(value)


def builder(tag: str) -> Callable[..., Any]:
    if tag in BUILD:
        return BUILD[tag]
    from stepglass.sandbox.protocol import arrays

    return arrays.BUILD[tag]
