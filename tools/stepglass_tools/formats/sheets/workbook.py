"""Excel and OpenDocument spreadsheets."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.limits import check_extent
from stepglass_tools.formats.sheets.extras import Extras, shown_as
from stepglass_tools.formats.sheets.legacy import survey_xls, xml_sheets
from stepglass_tools.formats.sheets.ods import survey_ods
from stepglass_tools.formats.sheets.xlsb import survey_xlsb
from stepglass_tools.formats.sheets.xlsx import survey_xlsx
from stepglass_tools.formats.tables.cells import Row, as_text, is_blank
from stepglass_tools.formats.tables.frame import Found, document_of
from stepglass_tools.formats.tables.locale import Locale
from stepglass_tools.formats.tables.sheet import data_first, tables_on

_SURVEYS = {"ods": survey_ods, "xlsx": survey_xlsx, "xlsb": survey_xlsb}


def read_workbook(content: bytes, name: str, kind: str) -> Document:
    lines, found, notes = [], [], []
    for title, rows, extras in xml_sheets(content) if kind == "xml sheet" else _sheets(content, name, kind):
        for row, column, meaning in extras.formats:
            with suppress(IndexError):  # A format may lie beyond the last value.
                rows[row][column] = shown_as(rows[row][column], meaning)
        lines += [f"# {title}", *_lines(rows, extras), *extras.lines]
        found += _tables(title, rows, extras)
        if extras.lines:
            notes.append(f"Sheet {title!r} has comments or text boxes, which are in .text.")
    return document_of(name, "\n".join(lines), data_first(found), notes=tuple(notes))


def _sheets(content: bytes, name: str, kind: str) -> Iterator[tuple[str, list[Row], Extras]]:
    import python_calamine as calamine

    # The reader sets aside memory for every cell up to the farthest, so a survey checks the extent first.
    surveys = _SURVEYS[kind](content) if kind in _SURVEYS else {}
    try:
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    except calamine.PasswordError:
        raise ToolError(f"{name} is encrypted. Ask for a copy without a password.") from None
    unsurveyed = []
    if kind == "xls":
        try:
            surveys = survey_xls(content)
        except Exception as error:  # xlrd is stricter than the reader of values, and has no class of errors.
            unsurveyed = [f"[Number formats and hidden rows could not be read: {error}]"]
    visible = calamine.SheetVisibleEnum.Visible
    for about in sorted(workbook.sheets_metadata, key=lambda sheet: sheet.visible != visible):
        if about.typ != calamine.SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=kind != "ods")
        bottom, right = sheet.end or (0, 0)
        check_extent(bottom + 1, right + 1)
        rows: list[Row] = [
            [cell.value if type(cell) is calamine.CellError else cell for cell in row]
            for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
        ]
        extras = surveys.get(about.name) or Extras(lines=unsurveyed)
        if kind != "ods":
            extras.merges = sheet.merged_cell_ranges or []
        yield about.name + ("" if about.visible == visible else " (hidden)"), rows, extras


def _lines(rows: list[Row], extras: Extras) -> Iterable[str]:
    for number, row in enumerate(rows):
        if line := "\t".join(map(as_text, row)).rstrip():
            yield f"{line}\t(hidden row)" if number in extras.hidden_rows else line


def _tables(title: str, rows: list[Row], extras: Extras) -> list[Found]:
    found = tables_on(rows, Locale(), title, extras.merges, extras.hidden_rows)
    columns = ([row[n] for row in rows] for n in sorted(extras.hidden_columns) if rows and n < len(rows[0]))
    hidden = [
        next(repr(as_text(c)[:40]) for c in column if c != "") for column in columns if not is_blank(column)
    ]
    for table, _ in found:
        if extras.uncalculated:
            table.attrs["notes"].insert(
                0, "Formulas in this file were saved without results, and read as empty."
            )
        if hidden:
            table.attrs["notes"].append(f"Columns hidden in the sheet are included: {', '.join(hidden[:6])}.")
    return found
