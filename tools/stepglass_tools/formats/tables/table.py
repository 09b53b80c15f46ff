"""The one table cleaner: a grid of cells from any format becomes a DataFrame."""

import re
from collections.abc import Container
from itertools import pairwise

import pandas as pd

from stepglass_tools.formats.limits import check_extent
from stepglass_tools.formats.tables.cells import (
    Cell,
    Row,
    Spanned,
    filled,
    is_banner,
    is_blank,
    is_label,
    is_value,
    line_of,
)
from stepglass_tools.formats.tables.frame import frame_of
from stepglass_tools.formats.tables.header import find_header, is_remark, names_of, value_columns
from stepglass_tools.formats.tables.locale import Locale
from stepglass_tools.formats.tables.signs import with_signs_joined

REPEATED_HEADER = "The header comes again among the rows, and is left out there."
LONGER_ROWS = "Some rows are longer than the header: check that their cells are not shifted."
_NOTE = re.compile(
    r"(?i)[*†©]|\(\d\) |(?:sources?|notes?|quellen?|fuente)(?: ?\d| ?[:.–-]|$)|(?:generated|exported) \w+ "
    r"|出典|注"
)


def clean_table(
    rows: list[Row],
    locale: Locale,
    caption: str = "",
    marked: int = 0,
    headed: bool = True,
    hidden: Container[int] = (),
) -> pd.DataFrame | None:
    """None if the grid is empty. `marked` counts the first rows that the format itself calls a header."""
    marked -= sum(not filled(row) for row in rows[:marked])
    places = [number for number, row in enumerate(rows) if not is_blank(row)]
    rows, gap = _squared(rows)
    if not rows or not rows[0]:
        return None
    rows = with_signs_joined(rows)
    typed = value_columns(rows[max(marked - 1, 0) :])
    header = find_header(rows, typed, marked) if headed else range(is_banner(rows[0]), is_banner(rows[0]))
    above, head = rows[: header.start], rows[header.start : header.stop]
    end = _end_of_data(rows, header.stop, typed, gap)
    # Among words alone, a row like the header may be data.
    repeats = {n for n in range(header.stop, end) if rows[n] in head} if typed or marked else set()
    numbers, sections = _without_banners(
        rows, [n for n in range(header.stop, end) if n not in repeats], typed
    )

    names = names_of(head, len(rows[0]))
    cells = list(zip(*(rows[n] for n in numbers), strict=True)) or [()] * len(names)
    kept = [n for n in range(len(names)) if _is_column(n, names, head, cells)]
    names, cells = [names[n] for n in kept], [cells[n] for n in kept]
    notes = layout_notes(above, rows[end:], bool(head) or not headed)
    if head and names and not names[-1]:
        notes.append(LONGER_ROWS)
    if repeats and not marked:
        notes.append(REPEATED_HEADER)
    if sections:
        names, cells = [*names, "Section"], [*cells, tuple(sections)]
    table = frame_of(
        names,
        cells,
        locale,
        sections=[n for n, pair in enumerate(pairwise(sections), 1) if pair[0] != pair[1]],
        hidden=[row for row, number in enumerate(numbers) if places[number] in hidden],
    )
    titles = [line_of(row) for row in above if len(filled(row)) == 1 and re.search(r"\w", line_of(row))]
    table.attrs["caption"] = ": ".join(dict.fromkeys(filter(None, [caption, *titles[:1]])))[:300]
    table.attrs["notes"][:0] = notes
    return table


def is_note(row: Row) -> bool:
    """One cell below the data, such as "Source: the till"."""
    return len(filled(row)) == 1 and (bool(_NOTE.match(line_of(row))) or is_remark(row))


def _squared(rows: list[Row]) -> tuple[list[Row], int]:
    """The rows of equal length without empty rows and columns, and where the last gap after data was."""
    width = max(map(len, rows), default=0)
    check_extent(len(rows), width)
    full: list[Row] = []
    gap = 0
    for row in rows:
        if not is_blank(row):
            full.append(row if len(row) == width else row + [""] * (width - len(row)))
        elif full and any(map(is_value, full[-1][1:])):
            gap = len(full)
    used = [n for n in range(width) if any(row[n] != "" and type(row[n]) is not Spanned for row in full)]
    return ([[row[n] for n in used] for row in full] if len(used) < width else full), gap


def _is_column(number: int, names: list[str], head: list[Row], cells: list[tuple[Cell, ...]]) -> bool:
    """Not the mere rest of a span, nor an empty strip (a party's colour) under its neighbour's name."""
    if any(cell != "" and type(cell) is not Spanned for cell in cells[number]):
        return True
    is_strip = names[number + 1 : number + 2] == [names[number]] and any(cells[number + 1])
    return bool(filled([row[number] for row in head])) and (any(cells[number]) or not is_strip)


def _end_of_data(rows: list[Row], start: int, typed: list[int], gap: int) -> int:
    """Where the notes below the table begin. A last row that merely has empty cells is data."""
    end, width = len(rows), len(rows[0])
    while end > start + 1 and width > 1:
        row = rows[end - 1]
        sparse = 2 * len(filled(row)) <= width or is_remark(row)
        if not sparse or any(is_value(row[column]) for column in typed):
            break
        end -= 1
    tail = rows[end:]
    if end <= gap < len(rows) and typed and (len(tail) > 1 or " " in line_of(tail[0])):
        return gap
    scattered = len(tail) > 1 and any(row[0] == "" for row in tail)
    if scattered and any(is_label(row[column]) for row in tail for column in typed):
        return end
    for number, row in enumerate(tail, end):
        if is_banner(row) or is_note(row):
            return number
    return len(rows)


def _without_banners(rows: list[Row], numbers: list[int], typed: list[int]) -> tuple[list[int], list[str]]:
    """The data rows' numbers and, if banners divide them, the section of each."""
    body, sections, section = [], [], ""
    starts_with_values = 0 in typed and len(rows[0]) > 2
    for number in numbers:
        row = rows[number]
        # Words alone, where a date or a number belongs, need no merged cells to be a banner.
        if is_banner(row) or (starts_with_values and row.count("") == len(row) - 1 and is_label(row[0])):
            section = row[0] if len(row[0]) < 100 else section  # A long one describes the row above it.
        else:
            body.append(number)
            sections.append(section)
    return (body, sections if any(sections) else []) if body else (numbers, [])


def layout_notes(above: list[Row], below: list[Row], named: bool) -> list[str]:
    notes = [] if named else ["No header was found: the first row looks like data."]
    for place, rows in (("above", [row for row in above if len(filled(row)) > 1][-1:]), ("below", below)):
        if rows and not is_banner(rows[0]):
            more = f" and {len(rows) - 1} more rows" if len(rows) > 1 else ""
            notes.append(f"Left out {place} the table, and kept in .text: {line_of(rows[0])[:60]!r}{more}")
    return notes
