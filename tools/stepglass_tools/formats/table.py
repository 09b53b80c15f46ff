"""The one table cleaner: a grid of cells from any format becomes a DataFrame."""

import re
from collections import Counter

import pandas as pd

from stepglass_tools.formats.cells import (
    Cell,
    Row,
    Spanned,
    as_text,
    filled,
    is_banner,
    is_label,
    is_value,
    line_of,
)
from stepglass_tools.formats.columns import Columns
from stepglass_tools.formats.header import find_header, is_remark, names_of, value_columns
from stepglass_tools.formats.limits import check_extent
from stepglass_tools.formats.locale import Locale

_NOTE = re.compile(r"(?i)[*†©]|\(\d\) |(?:sources?|notes?|quellen?|fuente|generated|exported)\b|出典|注")
_TOTAL = re.compile(
    r"(?i)(?:grand |sub)?totals?\b.{0,30}|sum|summe|gesamt|insgesamt|totale|итого|[合総总]?[計计]"
)


def clean_table(
    rows: list[Row], locale: Locale, caption: str = "", marked: int = 0, headed: bool = True
) -> pd.DataFrame | None:
    """None if the grid is empty. `marked` counts the first rows that the format itself calls a header."""
    marked -= sum(not filled(row) for row in rows[:marked])
    rows, gap = _squared(rows)
    if not rows:
        return None
    typed = value_columns(rows[max(marked - 1, 0) :])
    header = find_header(rows, typed, marked) if headed else range(is_banner(rows[0]), is_banner(rows[0]))
    above, head = rows[: header.start], rows[header.start : header.stop]
    end = _end_of_data(rows, header.stop, typed, gap)
    body, sections = _without_banners([row for row in rows[header.stop : end] if row not in head])

    names = names_of(head, len(rows[0]))
    cells = list(zip(*body, strict=True)) or [()] * len(names)
    kept = [n for n in range(len(names)) if _is_column(n, names, head, cells)]
    names, cells = [names[n] for n in kept], [cells[n] for n in kept]
    columns = Columns(cells, locale)
    if head and names and not names[-1]:
        columns.notes.append("Some rows are longer than the header: check that their cells are not shifted.")
    if sections:
        names, cells = [*names, "Section"], [*cells, tuple(sections)]
    data = {name: columns.read(name, column) for name, column in zip(_unique(names), cells, strict=True)}
    table = pd.DataFrame(data, copy=False)

    titles = [line_of(row) for row in above if len(filled(row)) == 1 and re.search(r"\w", line_of(row))]
    table.attrs["caption"] = ": ".join(dict.fromkeys(filter(None, [caption, *titles[:1]])))[:300]
    notes = _layout_notes(above, body, rows[end:], bool(head) or not headed, typed) + columns.notes
    # What calls for action comes first, since the outline shows few notes.
    table.attrs["notes"] = sorted(notes, key=lambda note: "stays text" not in note)
    return table


def _squared(rows: list[Row]) -> tuple[list[Row], int]:
    """The rows of equal length without empty rows and columns, and where the last gap after data was."""
    width = max(map(len, rows), default=0)
    check_extent(len(rows), width)
    full: list[Row] = []
    gap = 0
    for row in rows:
        if row.count("") < len(row):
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
        if is_banner(row) or (len(filled(row)) == 1 and (_NOTE.match(line_of(row)) or is_remark(row))):
            return number
    return len(rows)


def _without_banners(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """The data rows and, if banners divide them, the section of each."""
    body, sections, section = [], [], ""
    for row in rows:
        if is_banner(row):
            section = row[0] if len(row[0]) < 100 else section  # A long one describes the row above it.
        else:
            body.append(row)
            sections.append(section)
    return (body, sections if any(sections) else []) if body else (rows, [])


def _unique(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    taken = set(names)
    unique = []
    for number, given in enumerate(names, 1):
        name = base = given or f"column {number}"
        seen[base] += 1
        while (seen[base] > 1 or not given) and name in taken:
            seen[base] = max(seen[base], 2) + (name != base)
            name = f"{base} ({seen[base]})"
        taken.add(name)
        unique.append(name)
    return unique


def _layout_notes(
    above: list[Row], body: list[Row], below: list[Row], named: bool, typed: list[int]
) -> list[str]:
    notes = [] if named else ["No header was found: the first row looks like data."]
    for place, rows in (("above", [row for row in above if len(filled(row)) > 1][-1:]), ("below", below)):
        if rows and not is_banner(rows[0]):
            notes.append(f"Left out {place} the table, and kept in .text: {line_of(rows[0])[:60]!r}")
    if typed and len(body) > 2:
        edges = {n: filled(body[n]) for n in (0, len(body) - 1)}
        for number, cells in edges.items():
            if total := next((cell for cell in cells[:2] if _TOTAL.fullmatch(as_text(cell))), None):
                notes.append(f"Row {number} ({total!r}) looks like a total: leave it out of sums.")
    return notes
