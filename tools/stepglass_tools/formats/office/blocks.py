"""Word-processor files, slides and e-books, from the blocks that anydoc finds in them."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.office.package import MARK, Package, prepared
from stepglass_tools.formats.tables.cells import as_text
from stepglass_tools.formats.tables.frame import document_of
from stepglass_tools.formats.tables.grid import Grid, tables_from
from stepglass_tools.formats.tables.locale import locale_of
from stepglass_tools.formats.text import tidy

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10}
_ROMAN |= {"ix": 9, "v": 5, "iv": 4, "i": 1}
_LOST = {
    "doc": "Raised digits are read as ordinary ones, and page headers and comments are not read.",
    "rtf": "Page headers and comments are not read.",
    "ppt": "Slide numbers and charts are not read, and tables only as text.",
}


def read_office(content: bytes, name: str, kind: Any) -> Document:
    import anydoc

    package = prepared(content, kind)
    try:
        parsed = anydoc.to_document(package.content, kind)
    except anydoc.EncryptedError:
        raise ToolError(f"{name} is encrypted. Ask for a copy without a password.") from None
    reader = _BlockReader(package, [note.id for note in parsed.notes], is_deck=kind in ("pptx", "ppt", "odp"))
    lines = list(reader.lines(parsed.blocks))
    lines += [line for chart in list(package.charts) for line in reader.chart(chart)]  # any not yet placed
    for number, note in enumerate(parsed.notes, 1):
        lines.append(f"[{number}] " + "\n".join(reader.lines(note.blocks)))
    text = "\n".join(lines + package.lines)
    if left_out := list(dict.fromkeys(_left_out(package.paragraphs, text))):
        text = "\n".join([text, "# Other text", *left_out])
    notes = (_LOST[kind],) if kind in _LOST else ()
    title = package.title if kind == "docx" else ""  # A deck has its template's.
    return document_of(title or name, text, tables_from(reader.grids, locale_of(text)), notes=notes)


def _left_out(paragraphs: list[list[str]], text: str) -> Iterator[str]:
    """Paragraphs in places where anydoc does not look. Each is given as its runs."""
    letters, place = "".join(tidy(text).split()), 0
    for runs in paragraphs:
        wanted = "".join(tidy(max(runs, key=len)).split())
        nearby = letters.find(wanted, place, place + len(wanted) + 5000)  # Most come in order.
        if (found := nearby if nearby >= 0 else letters.find(wanted)) >= 0:
            place = found
        else:
            yield "".join(runs)


class _BlockReader:
    def __init__(self, package: Package, note_ids: list[str], is_deck: bool) -> None:
        self.grids: list[Grid] = []
        self._charts, self._is_deck = package.charts, is_deck
        self._note_numbers = {key: number for number, key in enumerate(note_ids, 1)}
        self._slides = 0
        self._section = self._caption = ""

    def lines(self, blocks: list[Any]) -> Iterator[str]:
        for block in blocks:
            if block.kind == "table":
                yield from self._table(block.table)
            elif block.kind == "list":
                yield from self._list(block.list)
            elif block.kind == "block_quote":
                if text := "\n".join(self.lines(block.blocks)):
                    yield f"Notes: {text}" if self._is_deck else text
            elif text := (block.text or self._words(block.content or [])).strip():
                yield self._line(text, block.level)

    def _line(self, text: str, level: int | None) -> str:
        if text.startswith(MARK):
            self._slides += 1
            text, level = f"Slide {self._slides}: {' '.join(text[1:].split())}".rstrip(": "), 1
        if level:
            self._section = text
        is_caption = len(text) < 80 or re.match(r"\w+ \d", text)
        self._caption = text if is_caption and not self._is_deck else self._section
        return f"{'#' * level} {text}" if level else text

    def _words(self, inlines: list[Any]) -> str:
        pieces = []
        for is_struck, run in groupby(inlines, lambda inline: bool(inline.style and inline.style.strike)):
            text = "".join(map(self._word, run))
            pieces.append(f"~~{text}~~" if is_struck and text.strip() else text)
        return "".join(pieces)

    def _word(self, inline: Any) -> str:
        match inline.kind:
            case "link":
                return self._words(inline.content)
            case "line_break":
                return "\n"
            case "checkbox":
                return "☒" if inline.checked else "☐"
            case "note_ref":
                return f"[{self._note_numbers.get(inline.note_id, 'note')}]"
            case "image":
                return f"[Picture: {inline.alt}]" if inline.alt else ""
        return inline.text or ""

    def _list(self, items: Any) -> Iterator[str]:
        for number, item in enumerate(items.items, items.start):
            first, *rest = list(self.lines(item.blocks)) or [""]
            yield f"{item.marker_label or _marker(items.marker, number)} {first}"
            yield from (f"  {line}" for line in rest)

    def _table(self, table: Any) -> Iterator[str]:
        cells = [
            (top, left, slot.cell) for top, row in enumerate(table.grid) for left, slot in enumerate(row)
        ]
        cells = [(top, left, cell) for top, left, cell in cells if cell]
        if table.kind == "layout":
            for _, _, cell in cells:
                yield from self.lines(cell.blocks)
            return
        grid = Grid(caption=self._caption)
        place, section, slides = len(self.grids), self._section, self._slides
        for top, left, cell in cells:
            words = "\n".join(self.lines(cell.blocks))
            if words.endswith(MARK) and words[:-1] in self._charts:
                yield from self.chart(words[:-1])
                return
            grid.put(top, left, words, cell.row_span, cell.col_span)
        # anydoc takes a first row for a header by its looks too, even a title.
        if table.header_rows > 1 or (table.header_rows and all(grid.raw[0][1:])):
            grid.marked = table.header_rows
        self.grids.insert(place, grid)
        self._caption, self._section, self._slides = section, section, slides
        yield from _lines_of(grid)

    def chart(self, name: str) -> Iterator[str]:
        grid = self._charts.pop(name)
        yield f"Chart: {grid.caption}".removesuffix(": ")
        grid.caption = ": ".join(filter(None, [self._caption, grid.caption]))
        self.grids.append(grid)
        yield from _lines_of(grid)


def _lines_of(grid: Grid) -> Iterator[str]:
    return filter(None, (" | ".join(tidy(as_text(cell)) for cell in row).rstrip(" |") for row in grid.raw))


def _marker(kind: str, number: int) -> str:
    if kind == "bullet":
        return "-"
    label = str(number)
    if kind.endswith("alpha") and 0 < number < 1000:
        label = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif kind.endswith("roman") and 0 < number < 4000:
        label = ""
        for letters, worth in _ROMAN.items():
            count, number = divmod(number, worth)
            label += letters * count
    return f"{label.upper() if kind.startswith('upper') else label}."
