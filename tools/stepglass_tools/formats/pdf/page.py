"""Where a PDF page has letters and straight lines. PDFium finds them ten times faster than pdfminer."""

import ctypes
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from stepglass_tools.formats.pdf.annotations import typed_on
from stepglass_tools.formats.text import RAISED, raised

Box = tuple[float, float, float, float]  # left, top, right, bottom
_ALEF_LAM = re.compile("[\u0622\u0623\u0625\u0627]\u0644")
_SIGN, _NUMBER = re.compile("[-−0-9]"), re.compile("[0-9][-−0-9.,]*[0-9]")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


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


def text_on(page: Any) -> str:
    text = page.get_textpage()
    words = text.get_text_bounded()
    if _ALEF_LAM.search(words):
        words = "".join(_characters(text))
    words = _with_raised_digits(words, text, page.get_rotation())
    return str(words.replace("\r\n", "\n").replace("\x02", "").replace("\ufffe", "").strip())


def _with_raised_digits(words: str, text: Any, turn: int) -> str:
    """A power or a footnote's mark must not join a number. For speed, its ends are measured first."""
    import pypdfium2.raw as raw

    # Only this text leads to the letters' boxes, by its units of UTF-16. It has more breaks than `words`.
    whole = text.get_text_range(errors="replace")
    indexes = [sign.start() for sign in _SIGN.finditer(_ASTRAL.sub("??", whole))]
    source = words if len(_SIGN.findall(words)) == len(indexes) else whole  # Some lie off the page.
    index_of = dict(zip((sign.start() for sign in _SIGN.finditer(source)), indexes, strict=True))
    box, found = raw.FS_RECTF(), list(source)

    def letter(place: int) -> Letter:
        order = raw.FPDFText_GetCharIndexFromTextIndex(text.raw, index_of[place])
        raw.FPDFText_GetLooseCharBox(text.raw, order, box)
        return Letter(*_shown(box.left, box.top, box.right, box.bottom, turn), source[place], order)

    for number in _NUMBER.finditer(source):
        first, last = letter(number.start()), letter(number.end() - 1)
        base, other = (first, last) if first.bottom > last.bottom else (last, first)
        for place in range(*number.span()) if _is_above(other, base) else ():
            if place in index_of and _is_above(letter(place), base):
                found[place] = source[place].translate(RAISED)
    return words if (marked := "".join(found)) == source else marked


def _characters(text: Any) -> list[str]:
    """PDFium reverses right-to-left text letter by letter, even inside a ligature. Those are put back."""
    import pypdfium2.raw as raw

    codes = (raw.FPDFText_GetUnicode(text.raw, order) for order in range(text.count_chars()))
    found = [chr(code) if code < 0xD800 or 0xDFFF < code < 0x110000 else "?" for code in codes]
    if not _ALEF_LAM.search("".join(found)):
        return found
    runs = groupby(range(len(found)), lambda n: "\u0621" <= found[n] <= "\u06d3" and text.get_charbox(n))
    ligatures = [slice(run[0], run[-1] + 1) for box, group in runs if box and len(run := list(group)) > 1]
    # No font joins alef to a following lam, so that pair shows that the ligatures are backwards.
    if any(_ALEF_LAM.fullmatch("".join(found[ligature])) for ligature in ligatures):
        for ligature in ligatures:
            found[ligature] = found[ligature][::-1]
    return found


def letters_on(page: Any) -> list[Letter]:
    """From the top of the page down. What was typed into a field counts as one letter."""
    import pypdfium2.raw as raw

    text, turn = page.get_textpage(), page.get_rotation()
    box = raw.FS_RECTF()
    letters: list[Letter] = []
    for order, letter in enumerate(_characters(text)):
        if not letter.isspace() and raw.FPDFText_GetLooseCharBox(text.raw, order, box):
            place = _shown(box.left, box.top, box.right, box.bottom, turn)
            found = Letter(*place, "-" if letter in "\x02\ufffe" else letter, order)
            letters.append(_raised_if_so(found, letters[-1]) if letters and letter.isdigit() else found)
    for number, field in enumerate((one for one in typed_on(page) if one.name), text.count_chars()):
        letters.append(Letter(*_shown(*field.box, turn), field.value, 2 * number))
    return sorted(letters, key=lambda letter: letter.middle)


def _raised_if_so(digit: Letter, before: Letter) -> Letter:
    """A footnote's mark must not join the number before it."""
    if _is_above(digit, before) and -1 < digit.left - before.right < (before.bottom - before.top) / 2:
        return digit._replace(text=raised(digit.text), top=before.top, bottom=before.bottom)
    return digit


def _is_above(letter: Letter, base: Letter) -> bool:
    height = base.bottom - base.top
    is_small = letter.bottom - letter.top < 0.85 * height
    return is_small and 0.2 < (base.bottom - letter.bottom) / (height or 1) < 0.7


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
                yield edge(left, top, right, bottom)


def edge(left: float, top: float, right: float, bottom: float) -> dict[str, Any]:
    width, height = right - left, bottom - top
    place = {"x0": left, "x1": right, "top": top, "bottom": bottom, "width": width, "height": height}
    return place | {"orientation": "h" if width > height else "v", "object_type": "line"}


def _shown(x0: float, y0: float, x1: float, y1: float, turn: int) -> Box:
    y0, y1 = -y0, -y1
    for _ in range(turn // 90):
        x0, y0, x1, y1 = -y0, x0, -y1, x1
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
