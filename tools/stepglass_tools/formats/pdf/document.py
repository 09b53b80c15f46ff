"""PDF. The text is quick to read and the tables are slow, so they are read apart."""

from typing import Any

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.pdf.annotations import annotations_on
from stepglass_tools.formats.pdf.ocr import UNREAD, Scans, letters_of
from stepglass_tools.formats.pdf.page import text_on
from stepglass_tools.formats.pdf.tables import grids_in
from stepglass_tools.formats.pdf.unruled import lines_of, unruled_tables
from stepglass_tools.formats.tables.frame import document_of
from stepglass_tools.formats.tables.grid import tables_from
from stepglass_tools.formats.tables.locale import locale_of

STAMP = 100  # A scan may carry this many characters: a page number, or the scanner's name.


def read_pdf(content: bytes, name: str, with_tables: bool = False, scans: Scans | None = None) -> Document:
    import pypdfium2 as pdfium

    try:
        pdf = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if "password" in str(error).lower():
            raise ToolError(f"{name} is encrypted. Ask for a copy without a password.") from None
        raise
    pdf.init_forms()
    recognised = {number: letters_of(boxes) for number, boxes in (scans or {}).items()}
    lines, unread = [], []
    for number, page in enumerate(pdf, 1):
        words = text_on(page)
        if number in recognised:
            rows = ("  ".join(phrase.text for phrase in line) for line in lines_of(recognised[number]))
            words = "\n".join(["[Read by OCR]", *rows])
        elif _is_picture(page, words):
            words = f"{UNREAD}\n{words}".strip()
            unread.append(number)
        lines += [f"# Page {number}", words or "[An empty page]", *annotations_on(page)]
        page.close()
    text, title = "\n".join(lines), pdf.get_metadata_value("Title").strip() or name
    notes = []
    if recognised:
        notes.append(f"Read by OCR, which can mistake letters and digits: {_pages(list(recognised))}.")
    if unread:
        notes.append(f"Pictures that were not read: {_pages(unread)}. Give read_file a PDF of those alone.")
    if pdf.get_formtype() == pdfium.raw.FORMTYPE_XFA_FULL:
        notes.append("This is an XFA form, whose pages and values only Adobe's reader can show.")
    # What OCR found is not there to be asked later.
    if with_tables or any(list(unruled_tables(letters)) for letters in recognised.values()):
        found = tables_from(grids_in(pdf, recognised), locale_of(text))
        return document_of(title, text, found, notes=tuple(notes))
    return Document(title, text, None, source=name, notes=tuple(notes))


def _is_picture(page: Any, words: str) -> bool:
    """A scan, or a page whose letters were turned into outlines."""
    import pypdfium2.raw as raw

    if len(words) > STAMP:
        return False
    if not words and raw.FPDFPage_CountObjects(page.raw) > STAMP:
        return True
    width, height = page.get_size()
    boxes = [image.get_bounds() for image in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE])]
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(boxes) and (not words or 2 * covered > width * height)


def _pages(numbers: list[int]) -> str:
    starts = [number for number in numbers if number - 1 not in numbers]
    ends = [number for number in numbers if number + 1 not in numbers]
    runs = [str(a) if a == b else f"{a} to {b}" for a, b in zip(starts, ends, strict=True)]
    return ("page " if len(numbers) == 1 else "pages ") + ", ".join(runs[:20]) + (", …" if runs[20:] else "")
