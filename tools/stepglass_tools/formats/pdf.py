"""PDF. The text is quick to read and the tables are slow, so they are read apart."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pandas as pd

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.cells import is_label, is_value
from stepglass_tools.formats.grid import Grid, tables_from
from stepglass_tools.formats.locale import locale_of
from stepglass_tools.formats.pdfpage import Letter, letters_on, rules_on
from stepglass_tools.formats.unruled import unruled_tables

_SLACK = 3  # points by which lines may miss each other and still meet


@dataclass
class _Piece:
    grid: Grid
    page: int
    edges: list[float]  # of ruled columns


def read_pdf(content: bytes, name: str) -> Document:
    import pypdfium2 as pdfium

    try:
        pdf = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if "password" in str(error).lower():
            raise ToolError(f"{name} is encrypted. Ask for a copy without a password.") from None
        raise
    pages = []
    for page in pdf:
        text = page.get_textpage().get_text_bounded()
        pages.append(text.replace("\r\n", "\n").replace("\x02", "").replace("\ufffe", "").strip())
        page.close()
    if not any(pages):
        raise ToolError(
            f"{name} has no text: it is probably a scan. Make a picture of a page with "
            "pypdfium2.PdfDocument(path)[0].render(scale=2).to_pil() and call ask_about_image."
        )
    text = "\n".join(f"# Page {n}\n{words or '(no text: a picture?)'}" for n, words in enumerate(pages, 1))
    return Document(pdf.get_metadata_value("Title").strip() or name, text, None, source=name)


def read_pdf_tables(content: bytes) -> list[pd.DataFrame]:
    import pypdfium2 as pdfium

    locale = locale_of(read_pdf(content, "The file").text)
    pieces: list[_Piece] = []
    for page_number, page in enumerate(pdfium.PdfDocument(content), 1):
        for number, piece in enumerate(_pieces_on(page, page_number)):
            if number == 0 and pieces and _continues(pieces[-1], piece):
                pieces[-1].grid.rows += piece.grid.rows
                pieces[-1].page = piece.page
            else:
                piece.grid.caption = f"Page {piece.page}"
                pieces.append(piece)
        page.close()
    return tables_from([piece.grid for piece in pieces], locale)


def _pieces_on(page: Any, number: int) -> list[_Piece]:
    from pdfplumber import table

    letters = sorted(letters_on(page), key=lambda letter: letter.middle)
    rules = table.merge_edges(list(rules_on(page)), _SLACK, _SLACK, _SLACK, _SLACK)
    crossings = table.edges_to_intersections(rules, _SLACK, _SLACK)
    found = []
    boxed = table.cells_to_tables(table.intersections_to_cells(crossings))
    tall = [boxes for boxes in boxed if len({box[1] for box in boxes}) > 1]
    # Several lone rows of boxes are the stripes of one unruled table.
    for boxes in tall if len(boxed) - len(tall) > 1 else boxed:
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        if len(set(lefts)) > 1 and (piece := _ruled(boxes, letters, number)):
            left, top, right, bottom = min(lefts), min(tops), max(rights), max(bottoms)
            found.append((top, piece))
            letters = [c for c in letters if not (top <= c.middle < bottom and left <= c.centre < right)]
    found += [(top, _Piece(grid, number, [])) for top, grid in unruled_tables(letters)]
    return [piece for _, piece in sorted(found, key=lambda pair: pair[0])]


def _text_of(letters: list[Letter]) -> str:
    letters.sort(key=lambda letter: letter.order)
    pieces = [letter.text for letter in letters[:1]]
    for before, letter in pairwise(letters):
        gap = "" if letter.order == before.order + 1 else "\n" if letter.middle > before.bottom else " "
        pieces.append(gap + letter.text)
    return "".join(pieces)


def _ruled(boxes: list[Any], letters: list[Letter], page: int) -> _Piece | None:
    lefts, tops = sorted({box[0] for box in boxes}), sorted({box[1] for box in boxes})
    middles, centres = [letter.middle for letter in letters], [letter.centre for letter in letters]
    grid = Grid()
    for left, top, right, bottom in boxes:
        line = range(bisect_left(middles, top), bisect_left(middles, bottom))
        text = _text_of([letters[n] for n in line if left <= centres[n] < right])
        row, column = bisect_left(tops, top), bisect_left(lefts, left)
        grid.put(row, column, text, bisect_left(tops, bottom) - row, bisect_left(lefts, right) - column)
    # A lone row of boxes is a ruled header above unruled rows, unless it ends a table of the page before.
    is_table = len(grid.lines()) > 1 or any(is_value(cell) for row in grid.rows for cell in row)
    return _Piece(grid, page, lefts) if is_table else None


def _continues(before: _Piece, piece: _Piece) -> bool:
    last, first = before.grid.rows[-1], piece.grid.rows[0]
    if piece.page != before.page + 1 or len(last) != len(first) or len(before.edges) != len(piece.edges):
        return False
    if first in before.grid.rows[:3]:  # The header is repeated.
        return True
    aligned = all(abs(a - b) < 5 for a, b in zip(before.edges, piece.edges, strict=True))
    pairs = [(is_value(b), is_label(b)) for a, b in zip(last, first, strict=True) if is_value(a)]
    return aligned and sum(value for value, _ in pairs) >= sum(label for _, label in pairs)
