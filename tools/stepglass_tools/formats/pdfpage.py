"""Where a PDF page has letters and straight lines. PDFium finds them ten times faster than pdfminer."""

import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple


class Letter(NamedTuple):
    """Places are in points, from the left and from the top of the page as it is shown."""

    left: float
    top: float
    right: float
    bottom: float
    text: str
    order: int  # Blanks are left out, so a step of more than one is a gap between words.

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2


def letters_on(page: Any) -> list[Letter]:
    import pypdfium2.raw as raw

    text, turn = page.get_textpage(), page.get_rotation()
    box = raw.FS_RECTF()
    letters = []
    for order in range(text.count_chars()):
        code = raw.FPDFText_GetUnicode(text.raw, order)
        letter = (
            "-" if code in (2, 0xFFFE) else chr(code) if code < 0xD800 or 0xDFFF < code < 0x110000 else "?"
        )
        if not letter.isspace() and raw.FPDFText_GetLooseCharBox(text.raw, order, box):
            letters.append(Letter(*_shown(box.left, box.top, box.right, box.bottom, turn), letter, order))
    return letters


def rules_on(page: Any) -> Iterator[dict[str, Any]]:
    """Upright and level lines, as pdfplumber's edges."""
    import pypdfium2.raw as raw

    turn = page.get_rotation()
    x, y = ctypes.c_float(), ctypes.c_float()
    for path in page.get_objects(filter=[raw.FPDF_PAGEOBJ_PATH]):
        matrix, holder = path.get_matrix(), path.container
        while holder is not None:
            matrix, holder = matrix.multiply(holder.get_matrix()), holder.container
        point = (0.0, 0.0)
        for number in range(raw.FPDFPath_CountSegments(path.raw)):
            segment = raw.FPDFPath_GetPathSegment(path.raw, number)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            before, point = point, matrix.on_point(x.value, y.value)
            if raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
                continue
            left, top, right, bottom = _shown(before[0], before[1], point[0], point[1], turn)
            width, height = right - left, bottom - top
            if min(width, height) < 0.5 and max(width, height) >= 1:
                place = {
                    "x0": left,
                    "x1": right,
                    "top": top,
                    "bottom": bottom,
                    "width": width,
                    "height": height,
                }
                yield place | {"orientation": "h" if width > height else "v", "object_type": "line"}


def _shown(x0: float, y0: float, x1: float, y1: float, turn: int) -> tuple[float, float, float, float]:
    y0, y1 = -y0, -y1
    for _ in range(turn // 90):
        x0, y0, x1, y1 = -y0, x0, -y1, x1
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
