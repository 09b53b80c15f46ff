"""The code's values in the form that a Gradio component takes."""

import io
import re
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any, BinaryIO

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.tables import with_index
from stepglass_tools.media.audio import wav
from stepglass_tools.remote.endpoint import Slot, is_file_schema
from stepglass_tools.remote.plain import as_json

Upload = Callable[[str, BinaryIO], str]  # name and content -> the path on the app's machine


def argument(slot: Slot, value: Any, upload: Upload) -> Any:
    if value is None:
        return None
    if slot.component == "dataframe":
        return _table(value, slot.props.get("headers") or [])
    definitions = slot.schema.get("$defs", {})

    def convert(schema: dict[str, Any], value: Any) -> Any:
        """The schema alone says what is a file: text that happens to name one stays text."""
        if "$ref" in schema:
            return convert(definitions.get(schema["$ref"].rpartition("/")[2], {}), value)
        if value is None:
            return None
        if is_file_schema(schema):
            return _file(value, upload)
        options = [option for option in schema.get("anyOf", []) if option.get("type") != "null"]
        if len(options) == 1 or (options and slot.component == "gallery"):
            return convert(options[-1 if isinstance(value, dict) and "video" in value else 0], value)
        if "prefixItems" in schema and isinstance(value, list | tuple):
            return [convert(*pair) for pair in zip(schema["prefixItems"], value, strict=True)]
        if schema.get("type") == "array" and schema.get("items"):
            several = isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) == 1
            return [convert(schema["items"], item) for item in (value if several else [value])]
        if fields := schema.get("properties"):
            value = _spelled_out(slot.component, value)
            if isinstance(value, dict):
                return {key: convert(fields.get(key, {}), item) for key, item in value.items()}
        return as_json(value)

    return convert(slot.schema, value)


def _spelled_out(component: str, value: Any) -> Any:
    """Lets the code give just the picture, the video or the text where a component wants a dict."""
    if component == "multimodaltextbox":
        return {"text": "", "files": []} | (value if isinstance(value, dict) else {"text": value})
    if isinstance(value, dict):
        return value
    if component == "gallery":
        return dict(
            zip(("image", "caption"), value if isinstance(value, tuple) else (value, None), strict=True)
        )
    if component == "imageeditor":
        return {"background": value, "layers": [], "composite": value}
    return {"video": value} if component == "video" else value


def _table(value: Any, headers: list[str]) -> Any:
    import pandas as pd

    if isinstance(value, dict) and {"headers", "data"} <= value.keys():
        return as_json(value)
    try:
        if isinstance(value, list) and value and all(isinstance(row, list | tuple) for row in value):
            # Monty's tables start with their header. Bare rows get the app's own.
            if list(value[0]) == headers or (_all_text(value[0]) and not all(map(_all_text, value))):
                headers, value = list(value[0]), value[1:]
            value = pd.DataFrame(
                value, columns=headers if not value or len(headers) == len(value[0]) else None
            )
        table = with_index(pd.DataFrame(value))
    except ValueError as error:
        raise ToolError(f"Give the table as a DataFrame, not {type(value).__name__}: {error}") from None
    rows = as_json(list(table.itertuples(index=False, name=None)))
    return {"headers": [str(column) for column in table.columns], "data": rows}


def _all_text(row: list[Any]) -> bool:
    return all(isinstance(cell, str | None) for cell in row)


def _file(value: Any, upload: Upload) -> dict[str, Any]:
    content: BinaryIO
    if isinstance(value, str) and re.match(r"https?://", value):
        return {"path": value, "url": value, "meta": {"_type": "gradio.FileData"}}  # The app fetches it.
    if isinstance(value, str | PurePath):
        name, content = Path(value).name, current().folder.open(value)
    elif isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], int):
        name, content = "audio.wav", io.BytesIO(wav(*value))
    elif isinstance(value, bytes):
        name, content = "file", io.BytesIO(value)
    elif hasattr(value, "to_csv"):
        name, content = "table.csv", io.BytesIO(with_index(value).to_csv(index=False).encode())
    elif hasattr(value, "__array__") or hasattr(value, "getpixel"):
        from stepglass_tools.media.pictures import as_picture, png

        name, content = "image.png", io.BytesIO(png(as_picture(value)))
    else:
        raise ToolError(f"Give a file as its name in the working folder, not as {type(value).__name__}.")
    with content:
        return {"path": upload(name, content), "orig_name": name, "meta": {"_type": "gradio.FileData"}}
