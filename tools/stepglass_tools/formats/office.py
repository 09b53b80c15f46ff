"""Word documents and PowerPoint slides."""

import io
from collections.abc import Iterator
from typing import Any

from lxml import etree

from stepglass_tools.base.document import Document
from stepglass_tools.formats.grid import Grid, tables_from
from stepglass_tools.formats.locale import locale_of
from stepglass_tools.formats.text import raised

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_BREAKS = {f"{_W}tab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}


def read_docx(content: bytes, name: str) -> Document:
    import docx

    document = docx.Document(io.BytesIO(content))
    styles = {style.style_id: (style.name or "").lower() for style in document.styles}
    # A text box is stored twice, once for old programs; moved text is stored at both places.
    etree.strip_elements(document.element, "{*}Fallback", f"{_W}moveFrom", with_tail=False)
    lines: list[str] = []
    grids: list[Grid] = []
    caption = section = ""
    for block in _children(document.element.body, "p", "tbl"):
        if block.tag == f"{_W}tbl":
            found = [_word_table(table, caption) for table in block.iter(f"{_W}tbl")]
            grids += found
            lines += found[0].lines()
            caption = section
        elif text := _words(block).strip():
            style = styles.get(block.style, "")
            level = (
                int(style[-1]) if style[:-1] == "heading " and style[-1].isdigit() else int(style == "title")
            )
            section = text if level else section
            caption = text if style == "caption" or len(text) < 80 else section
            is_item = style.startswith("list") or block.find(f"{_W}pPr/{_W}numPr") is not None
            lines.append(f"{'#' * level} {text}" if level else f"- {text}" if is_item else text)
    for relation in document.part.rels.values():
        if relation.reltype.endswith(("/footnotes", "/endnotes")):
            notes = etree.fromstring(relation.target_part.blob, etree.XMLParser(resolve_entities=False))
            lines += filter(None, (_words(note).strip() for note in notes))
    return _document(document.core_properties.title or name, lines, grids)


def read_pptx(content: bytes, name: str) -> Document:
    import pptx

    deck = pptx.Presentation(io.BytesIO(content))
    lines: list[str] = []
    grids: list[Grid] = []
    for number, slide in enumerate(deck.slides, 1):
        title = slide.shapes.title
        caption = f"Slide {number}" + (f": {title.text}" if title is not None and title.text else "")
        lines.append(f"# {caption}")
        for shape in _shapes(slide.shapes):
            if getattr(shape, "has_table", False) or getattr(shape, "has_chart", False):
                grids.append(_slide_table(shape.table) if shape.has_table else _chart(shape.chart))
                grids[-1].caption = caption
                lines += grids[-1].lines()
            elif shape.has_text_frame and shape != title and shape.text_frame.text.strip():
                lines.append(shape.text_frame.text.replace("\v", "\n"))
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text:
            lines.append(f"Notes: {notes.text}")
    return _document(name, lines, grids)


def _document(title: str, lines: list[str], grids: list[Grid]) -> Document:
    text = "\n".join(lines)
    return Document(title, text, tables_from(grids, locale_of(text)))


def _children(parent: Any, *tags: str) -> Iterator[Any]:
    """Also those inside content controls, which forms and templates wrap around anything."""
    for child in parent:
        if child.tag in (f"{_W}sdt", f"{_W}sdtContent", f"{_W}customXml"):
            yield from _children(child, *tags)
        elif child.tag in [_W + tag for tag in tags]:
            yield child


def _words(element: Any) -> str:
    """With tracked insertions and text boxes, which python-docx's own `text` leaves out."""
    pieces = []
    for part in element.iter(f"{_W}p", f"{_W}r"):
        if part.tag == f"{_W}p":
            pieces.append("\n")
            continue
        text = "".join(c.text or "" if c.tag == f"{_W}t" else _BREAKS.get(c.tag, "") for c in part)
        is_raised = part.find(f"{_W}rPr/{_W}vertAlign[@{_W}val='superscript']") is not None
        pieces.append(raised(text) if is_raised else text)
    return "".join(pieces)


def _word_table(table: Any, caption: str) -> Grid:
    grid = Grid(caption=caption)
    above: dict[int, str] = {}
    for top, row in enumerate(_children(table, "tr")):
        left = min(row.grid_before, 100)
        for cell in _children(row, "tc"):
            above[left] = above.get(left, "") if cell.vMerge == "continue" else _words(cell).strip()
            grid.put(top, left, above[left], across=cell.grid_span)
            left += cell.grid_span
        if grid.marked == top and row.find(f"{_W}trPr/{_W}tblHeader") is not None:
            grid.marked += 1
    return grid


def _shapes(shapes: Any) -> Iterator[Any]:
    for shape in shapes:
        yield from _shapes(shape.shapes) if hasattr(shape, "shapes") else [shape]


def _slide_table(table: Any) -> Grid:
    grid = Grid()
    for top, row in enumerate(table.rows):
        for left, cell in enumerate(row.cells):
            if not cell.is_spanned:
                grid.put(top, left, cell.text, cell.span_height, cell.span_width)
    return grid


def _chart(chart: Any) -> Grid:
    columns = [["Category", *plot.categories] for plot in list(chart.plots)[:1]]
    columns += [[series.name, *series.values] for plot in chart.plots for series in plot.series]
    height = max(map(len, columns), default=0)
    rows = [["" if n >= len(c) or c[n] is None else c[n] for c in columns] for n in range(height)]
    return Grid(rows, marked=1)
