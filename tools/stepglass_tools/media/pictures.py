"""Bytes to pictures and back. Bytes from outside go through these only under `isolate`."""

import io
from typing import Any

from PIL import Image, ImageOps

from stepglass_tools.base.errors import ToolError

MOST_PIXELS = 110_000_000
LONGEST_SIDE = 2048  # hosted models scale anything larger down


def decode(content: bytes) -> Image.Image:
    """An upright picture that needs no palette."""
    try:
        # Not EPS and the like, for which Pillow starts other programs.
        formats = ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "ICO", "PPM"]
        picture: Image.Image = Image.open(io.BytesIO(content), formats=formats)
        if picture.width * picture.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        picture = ImageOps.exif_transpose(picture)
    except Image.DecompressionBombError:
        raise ToolError(f"The picture has over {MOST_PIXELS:,} pixels. Use a smaller one.") from None
    except (OSError, SyntaxError, ValueError):
        raise ToolError("This is no whole PNG, JPEG, WebP, GIF, BMP, TIFF or AVIF picture.") from None
    if picture.mode in ("P", "PA", "CMYK", "YCbCr"):
        return picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    return picture


def as_picture(value: Any) -> Image.Image:
    """A PIL image, or an array of bytes or of fractions from 0 to 1."""
    if isinstance(value, Image.Image):
        return value
    import numpy as np

    if not isinstance(value, np.ndarray) or value.ndim not in (2, 3) or not value.size:
        raise ToolError(
            f"Give a picture as a PIL image, an array or a file name, not {type(value).__name__}."
        )
    if value.dtype.kind in "fb" and value.max() <= 1:
        value = value * 255.0
    return Image.fromarray(value.clip(0, 255).round().astype("uint8"))


def png(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    if picture.mode not in ("1", "L", "LA", "I;16", "P", "RGB", "RGBA"):
        picture = picture.convert("RGB")
    picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def for_model(source: bytes | Image.Image, side: int = LONGEST_SIDE) -> bytes:
    """A PNG, or a JPEG where that would be large, of a size that every vision model takes."""
    picture = decode(source) if isinstance(source, bytes) else source.copy()
    if picture.mode.startswith(("I", "F")):
        import numpy as np

        levels = np.asarray(picture, dtype="float32")
        picture = as_picture((levels - levels.min()) / (np.ptp(levels) or 1))
    picture.thumbnail((side, side))
    # Dropping the alpha instead would turn black writing on a clear ground all black.
    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    flat = flat.convert("RGB")
    if len(lossless := png(flat)) < 1_000_000:
        return lossless
    buffer = io.BytesIO()
    flat.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()
