"""HTML as text with headings, tables and links."""

import json
import re
from itertools import islice, takewhile

from lxml import etree

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.data.records import json_tables
from stepglass_tools.formats.data.typed import grid_of
from stepglass_tools.formats.tables.frame import Found, document_of
from stepglass_tools.formats.tables.grid import Grid, tables_from
from stepglass_tools.formats.tables.locale import locale_of
from stepglass_tools.formats.text import raised, tidy
from stepglass_tools.formats.web.boilerplate import Element, content_of, text_of
from stepglass_tools.formats.web.links import base_of, forms_of, links_of
from stepglass_tools.formats.web.scripted import THIN, data_in, scripts_of, without_placeholders

_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_BLOCKS = {
    *(
        "p",
        "div",
        "br",
        "hr",
        "li",
        "ul",
        "ol",
        "dl",
        "dt",
        "dd",
        "table",
        "tr",
        "td",
        "th",
        "caption",
        "pre",
    ),
    *("section", "article", "header", "footer", "aside", "main", "blockquote", "figure", "figcaption"),
    *("details", "summary", "address", "form", "fieldset", "center", *_HEADINGS),
}
_STRUCK = ("del", "s", "strike")
_WIDEST_SPAN = 1000  # as in browsers
MOST_DATA_TABLES = 20


def read_webpage(html: str, name: str, url: str) -> Document:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    page = etree.fromstring(html.encode(errors="replace"), parser)
    if any("depth" in error.message for error in parser.error_log.filter_from_fatals()):
        raise ToolError("The page nests its elements too deeply to be read. Use another source.")
    if page is None:
        return document_of(name, "", [], html=html)
    title = tidy(page.findtext("head/title") or "")
    base = base_of(page, url)
    links, forms, scripts = links_of(page, base), forms_of(page, base), scripts_of(page)
    _close_cells(page)
    root = content_of(page)
    reader = _Reader()
    text = reader.read(root)
    text, note = without_placeholders(page, text) if scripts else (text, "")
    title = title or next((tidy(text_of(heading)) for heading in root.iter("h1")), name)
    declared = page.xpath("string((/html/@lang | /html/body/@lang | /html/body/*[@dir]/@lang)[last()])")
    found = tables_from(reader.grids, locale_of(text, declared))
    is_thin = bool(note) or len(text) < THIN
    for label, value in data_in(scripts, is_thin):
        text += f"\n# Data in the page: {label}\n{json.dumps(value, ensure_ascii=False)}"
        tables = islice(json_tables(value, label), MOST_DATA_TABLES if is_thin else 0)
        found += [Found(table, grid_of(table)) for table in tables]
    notes = (note,) if note else ()
    return document_of(title, text, found, links=links, forms=tuple(forms), html=html, notes=notes)


def _close_cells(page: Element) -> None:
    """After `<td><b>x<td>` a browser starts a new cell, while libxml2 nests it in the open `<b>`."""
    for element in reversed(list(page.iter("td", "th", "tr"))):
        if element.getparent().tag in ("tr", "thead", "tbody", "tfoot", "table"):
            continue
        edge, peers = ("table", ("tr",)) if element.tag == "tr" else ("tr", ("td", "th"))
        inside = takewhile(lambda outer: outer.tag not in (edge, "table"), element.iterancestors())  # noqa: B023
        if around := [outer for outer in inside if outer.tag in peers]:
            around[-1].addnext(element)


class _Reader:
    def __init__(self) -> None:
        self.grids: list[Grid] = []
        self.section = ""
        self._counts: dict[Element, int] = {}  # each numbered list's last number

    def read(self, root: Element, in_cell: bool = False) -> str:
        lines: list[str] = []
        pieces: list[str] = []
        marker = ""  # waits for the first words of a heading or an item
        walk = etree.iterwalk(root, events=("start", "end"))
        for event, element in walk:
            tag = element.tag
            if tag in _BLOCKS or element is root:
                if pieces and (line := tidy("".join(pieces))):
                    lines.append(line if in_cell else marker + line)
                    marker = ""
                pieces = []
            if event == "end":
                if tag in _HEADINGS or tag == "li":
                    marker = ""
                if element is not root and (tail := element.tail):
                    pieces.append(tail)
            elif tag == "table" and (rows := _data_rows(element)):
                lines += self._table(element, rows)
                walk.skip_subtree()
            elif tag == "pre":
                lines.append(text_of(element).strip("\n"))
                walk.skip_subtree()
            elif tag == "sup":
                pieces.append(raised(text_of(element)))
                walk.skip_subtree()
            elif tag in _STRUCK and not any(inner.tag in _BLOCKS for inner in element.iter()):
                pieces.append(re.sub(r"\S(?:.*\S)?", r"~~\g<0>~~", text_of(element), flags=re.DOTALL))
                walk.skip_subtree()
            elif tag == "img" and "math" in element.get("class", ""):
                pieces.append(element.get("alt", ""))
            else:
                if tag in _HEADINGS:
                    marker, self.section = _HEADINGS[tag], tidy(text_of(element))
                elif tag == "li":
                    marker = self._marker(element)
                if text := element.text:
                    pieces.append(text)
        return "\n".join(lines)

    def _marker(self, item: Element) -> str:
        """Text refers to clauses and steps by their numbers. Letters and countdowns stay bullets."""
        parent = item.getparent()
        if parent.tag != "ol" or parent.get("type", "1") != "1" or parent.get("reversed") is not None:
            return "- "
        number = self._counts[parent] + 1 if parent in self._counts else _number(parent, "start")
        self._counts[parent] = _number(item, "value") if item.get("value") else number
        return f"{self._counts[parent]}. "

    def _table(self, table: Element, rows: list[list[Element]]) -> list[str]:
        caption = " ".join(
            tidy(self.read(element, in_cell=True)) for element in table.iterchildren("caption")
        )
        grid = Grid(caption=caption or self.section)
        self.grids.append(grid)
        free_from: dict[int, int] = {}  # for each column, the first row that no span from above covers
        for top, cells in enumerate(rows):
            left = 0
            for cell in cells:
                while free_from.get(left, 0) > top:
                    left += 1
                down = min(_number(cell, "rowspan") or len(rows), len(rows) - top)
                across = min(_number(cell, "colspan") or 1, _WIDEST_SPAN)
                is_code = next(cell.iter("code"), None) is not None
                grid.put(top, left, self._cell(cell), down, across, is_code)
                if down > 1:
                    free_from.update(dict.fromkeys(range(left, left + across), top + down))
                left += across
        grid.marked = next((top for top, cells in enumerate(rows) if not _is_header(cells)), len(rows))
        grid.marked = grid.marked or int(all(map(_is_bold, rows[0])))
        pairs = [[cell.tag for cell in cells] for cells in rows if len(cells) > 1]
        is_infobox = "infobox" in table.get("class", "") and any("td" in tags for tags in pairs[:1])
        grid.headed = not (pairs[:2] == [["th", "td"]] * 2 or is_infobox)
        return [caption, *grid.lines()] if caption else grid.lines()

    def _cell(self, cell: Element) -> str:
        if not len(cell):
            return tidy(cell.text or "")
        if (
            len(cell) == 1 and cell[0].tag in ("a", "b", "i", "span") and not len(cell[0])
        ):  # the next most usual
            return tidy(text_of(cell))
        # A tick, a medal or a flag may be all that a cell shows.
        return self.read(cell, in_cell=True) or " ".join(image.get("alt", "") for image in cell.iter("img"))


def _data_rows(table: Element) -> list[list[Element]]:
    """Each row's cells. Nothing if the table only lays the page out."""
    own = [row for row in table.iter("tr") if next(row.iterancestors("table")) is table]
    own.sort(key=lambda row: {"thead": -1, "tfoot": 1}.get(row.getparent().tag, 0))
    rows = [list(row.iterchildren("td", "th")) for row in own]
    if table.xpath("thead/th"):  # Browsers supply the missing row.
        rows.insert(0, table.xpath("thead/th"))
    if len(rows) < 2 or table.get("role") == "presentation":
        return []
    if any(cell.tag == "th" for cells in rows for cell in cells):
        return rows
    is_layout = next(table.iterdescendants("table", "h1", "h2", "h3"), None) is not None
    return [] if is_layout or max(map(len, rows)) < 2 else rows


def _is_header(cells: list[Element]) -> bool:
    if len(cells) == 1 and _number(cells[0], "colspan") > 1:  # a title
        return True
    return all(
        cell.tag == "th" or cell.getparent().getparent().tag == "thead" or not text_of(cell).strip()
        for cell in cells
    )


def _is_bold(cell: Element) -> bool:
    return "".join(map(text_of, cell.iter("b", "strong"))).strip() == text_of(cell).strip()


def _number(element: Element, attribute: str) -> int:
    given = element.get(attribute)
    return int(digits[1]) if given and (digits := re.match(r"\s*([0-9]{1,9})", given)) else 1
