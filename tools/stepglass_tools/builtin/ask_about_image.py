import os
from typing import TYPE_CHECKING, Any

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_PICTURES = 8


def ask_about_image(image: "Image | str", question: str) -> str:
    """Answers a question about an image, an image file or its URL."""
    if not isinstance(question, str) or not question.strip():
        raise ToolError("ask_about_image needs a question, as text, after the image.")
    images = image if isinstance(image, list | tuple) else [image]
    if not 0 < len(images) <= MOST_PICTURES:
        raise ToolError(f"Give from 1 to {MOST_PICTURES} images at a time.")
    return current().ask(question, [_prepared(one) for one in images])


def _prepared(image: Any) -> bytes:
    from stepglass_tools.media.pictures import as_picture, for_model
    from stepglass_tools.net.fetch import bytes_of

    if isinstance(image, str | os.PathLike):
        image = bytes_of(image)
    return current().isolate(for_model, image) if isinstance(image, bytes) else for_model(as_picture(image))
