"""What a step shows and answers, on the wire. The server checks its form."""

import functools
from dataclasses import replace
from pickle import PickleBuffer
from typing import Any

from stepglass.core.types import Text
from stepglass.sandbox.contract import Content, Preview, Rendering, View
from stepglass.sandbox.protocol.wire import ProtocolError


@functools.cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter  # which a worker does not need

    return TypeAdapter(kind)


def checked(kind: Any, data: Any) -> Any:
    try:
        return _adapter(kind).validate_python(data)
    except ValueError as error:
        raise ProtocolError("a malformed message") from error


def as_data(view: Preview) -> dict[str, Any]:
    if isinstance(view, Content) and view.data is not None:
        return vars(view) | {"data": PickleBuffer(view.data)}
    return vars(view)


def view_from(data: Any, kind: Any = View) -> View:
    if isinstance(data, dict) and isinstance(data.get("data"), memoryview):
        data = data | {"data": data["data"].tobytes()}
    view: View = checked(kind, data)
    return view


def rendering_as_data(rendering: Rendering) -> list[Any]:
    # A part that is the whole text goes as its format alone, or a long one would count twice.
    parts = [
        part.format if isinstance(part, Text) and part.text == rendering.text else as_data(part)
        for part in rendering.parts
    ]
    return [vars(replace(rendering, parts=[])), parts]


def rendering_from(data: Any) -> Rendering:
    from pydantic import JsonValue

    rendering, parts = checked(tuple[Rendering, list[Any]], data)
    checked(JsonValue, rendering.value)
    whole = ({"text": rendering.text, "format": part} if isinstance(part, str) else part for part in parts)
    return replace(rendering, parts=list(map(view_from, whole)))
