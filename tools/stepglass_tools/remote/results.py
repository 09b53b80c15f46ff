"""A Gradio component's output as a value that code can use."""

import base64
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from gradio_client.utils import traverse

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.remote.endpoint import PICTURES, Slot
from stepglass_tools.remote.peer import FILES_ID, arrow_address, table_of

Download = Callable[[dict[str, Any]], bytes]


def result(slot: Slot, value: Any, download: Download) -> Any:
    def fetched(file: dict[str, Any]) -> Any:
        name = file.get("orig_name") or PurePosixPath(file["path"].partition("?")[0]).name
        kind = str(file.get("mime_type")) if slot.props.get("elem_id") == FILES_ID else ""
        if address := arrow_address(kind):
            return current().isolate(table_of, download({"path": address, "url": address}))
        content = download(file)
        is_picture = slot.component in PICTURES or kind.startswith("image/")
        return picture_or_file(name, content) if is_picture else saved(name, content)

    value = traverse(value, fetched, _is_file)
    if slot.component == "gallery" and isinstance(value, list):
        return [_captioned(item.get("image") or item.get("video"), item.get("caption")) for item in value]
    if not isinstance(value, dict):
        return value
    if slot.component == "dataframe":
        import pandas as pd

        return pd.DataFrame([row for row in value["data"] if row], columns=value.get("headers") or None)
    if slot.component == "video" and not value.get("subtitles"):
        return value.get("video")
    if slot.component == "plot" and value.get("type") == "matplotlib":
        return picture_or_file("plot", base64.b64decode(value["plot"].partition(",")[2]))
    return value


def saved(name: str, content: bytes) -> Path:
    return Path(current().folder.add(name, content))


def picture_or_file(name: str, content: bytes) -> Any:
    """What is no picture to Pillow, such as an SVG or a gallery's video, stays a file."""
    from stepglass_tools.media.pictures import decode

    try:
        return current().isolate(decode, content)
    except ToolError:
        return saved(name, content)


def _captioned(item: Any, caption: str | None) -> Any:
    if caption and hasattr(item, "info"):
        item.info["caption"] = caption
    return item


def _is_file(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(value.get("path"), str):
        return False
    # Gradio 4 had no mark at first.
    return (
        value.get("meta") == {"_type": "gradio.FileData"} or {"url", "orig_name", "mime_type"} <= value.keys()
    )
