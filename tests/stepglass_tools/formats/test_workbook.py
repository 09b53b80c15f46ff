from datetime import date
from struct import pack

import openpyxl
import pandas as pd
import pytest

from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.parse import parse
from tests.stepglass_tools.formats.samples import notes, rows, saved, xlsx, zipped


def ods(lines):
    names = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    table = f'<office:spreadsheet><table:table table:name="S">{lines}</table:table></office:spreadsheet>'
    content = f"<office:document-content {names}><office:body>{table}</office:body></office:document-content>"
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def ods_cell(text, options=""):
    return (
        f'<table:table-cell office:value-type="string" {options}><text:p>{text}</text:p></table:table-cell>'
    )


def ods_row(cells, options=""):
    return f"<table:table-row {options}>{cells}</table:table-row>"


def test_notes_around_the_table():
    lines = [["Our cats"], ["as", "told", None, "to me"], ["Name", "Age", "Born", "Chip"]]
    lines += [
        ["Tom", 3, date(2020, 5, 1), "007"],
        [],
        ["ConversationTools", "4", "2019-02-03", "120"],
        ["That is"],
    ]
    document = parse(xlsx([*lines, [None, "all"]]), "cats.xlsx")
    [table] = document.tables
    assert list(table) == ["Name", "Age", "Born", "Chip"]
    assert rows(table) == [
        ["Tom", 3, pd.Timestamp("2020-05-01"), "007"],
        ["ConversationTools", 4, pd.Timestamp("2019-02-03"), "120"],
    ]
    assert table.attrs["caption"] == "Sheet1: Our cats"
    assert "That is" in document.text


def test_merged_headers_and_cells():
    lines = [["Land", "Sales", None], [None, 2020, 2021], ["Peru", 1, 2], [None, 3, 4]]
    [table] = parse(xlsx(lines, merged=["A1:A2", "B1:C1", "A3:A4"]), "a.xlsx").tables
    assert list(table) == ["Land", "Sales 2020", "Sales 2021"]
    assert rows(table) == [["Peru", 1, 2], ["Peru", 3, 4]]


def test_tables_side_by_side_after_a_cover_sheet():
    lines = [["a", "b"], [1, 2], [3, 4, None, "c", "d"], [5, 6, None, 7, 8]]
    tables = parse(xlsx([["Read me"], ["It is a draft"]], lines), "a.xlsx").tables
    assert [list(table) for table in tables] == [["a", "b"], ["c", "d"], ["Read me"]]


def test_a_spacer_column_does_not_split_a_table():
    lines = [["n", "a", None, "b", "c"], ["x", 1, None, 2, 3], ["y", 4, None, 5, 6]]
    assert rows(parse(xlsx(lines), "a.xlsx").tables[0]) == [["x", 1, 2, 3], ["y", 4, 5, 6]]


def test_formulas_without_results_are_pointed_out():
    assert "without results" in notes(parse(xlsx([["a", "b"], [1, "=A2*2"]]), "a.xlsx").tables[0])


def test_a_far_cell_is_refused_and_far_formatting_is_not():
    book = openpyxl.Workbook()
    book.active.append(["a", "b"])
    book.active.append([1, 2])
    book.active["XFD100000"].number_format = "0.00"
    assert rows(parse(saved(book), "a.xlsx").tables[0]) == [[1, 2]]
    book.active["XFD100000"] = 1
    with pytest.raises(ToolError, match="stray cell"):
        parse(saved(book), "a.xlsx")


def test_ods_with_merged_cells():
    lines = ods_row(ods_cell("Land") + ods_cell("n"))
    lines += ods_row(ods_cell("Peru", 'table:number-rows-spanned="2"') + ods_cell(1))
    lines += ods_row("<table:covered-table-cell/>" + ods_cell(2))
    assert rows(parse(ods(lines), "a.ods").tables[0]) == [["Peru", 1], ["Peru", 2]]


def test_ods_that_repeats_a_cell_without_end():
    line = ods_row(
        ods_cell("x", 'table:number-columns-repeated="9999"'), 'table:number-rows-repeated="999999"'
    )
    with pytest.raises(ToolError, match="cells"):
        parse(ods(line), "a.ods")


def test_zeros_that_a_number_format_shows_are_kept():
    book = openpyxl.Workbook()
    for row, line in enumerate([["Zip", "Homes"], [501, 3], [10001, 4]], 3):
        for column, value in enumerate(line, 2):
            book.active.cell(row, column, value).number_format = "00000" if column == 2 else "0"
    assert rows(parse(saved(book), "a.xlsx").tables[0]) == [["00501", 3], ["10001", 4]]


def test_a_number_merged_over_rows_is_pointed_out():
    lines = [["Item", "Postage"], ["Cup", 10], ["Pot", None], ["Jug", 5]]
    assert "count it once" in notes(parse(xlsx(lines, merged=["B2:B3"]), "a.xlsx").tables[0])


def test_signs_of_formats_hidden_rows_and_comments():
    book = openpyxl.Workbook()
    for line in [["Firm", "Rate", "Price"], ["Alder", 0.045, 100], ["Birch", 0.12, 90]]:
        book.active.append(line)
    for cell, code in {"B2": "0.0%", "B3": "0%", "C2": '"$"#,##0.00', "C3": "[$€-2] #,##0"}.items():
        book.active[cell].number_format = code
    book.active.row_dimensions[3].hidden = True
    book.active["A2"].comment = openpyxl.comments.Comment("Ask Bo", "Ann")
    document = parse(saved(book), "a.xlsx")
    [table] = document.tables
    assert rows(table) == [["Alder", 0.045, 100, "$"], ["Birch", 0.12, 90, "€"]]
    assert (table.attrs["hidden_rows"], "hidden" in notes(table)) == ([1], True)
    assert document.text.endswith("Alder\t4.5%\t$100\nBirch\t12%\t€90\t(hidden row)\nComment on A2: Ask Bo")


def test_a_sentence_above_a_header_of_words():
    lines = [[None, "These terms are used in every return that we send."], [None, "Field", "Meaning", "Unit"]]
    lines += [
        [None, "loans", "Books lent", "year"],
        [None, "fines", "Money", "week"],
        [1, "See the handbook"],
    ]
    assert "Meaning" in parse(xlsx(lines, merged=["B1:D1"]), "a.xlsx").tables[0]


def test_the_xml_of_excel_2003():
    def cell(text, kind="String", options=""):
        return f'<Cell {options}><Data ss:Type="{kind}">{text}</Data></Cell>'

    space = "urn:schemas-microsoft-com:office:spreadsheet"
    lines = f"<Row>{cell('crop')}{cell('kg')}{cell('day')}</Row>"
    lines += f"<Row>{cell('kale', options='ss:MergeDown=`1`')}{cell(1.234, 'Number')}</Row>".replace("`", '"')
    lines += f"<Row>{cell('2024-03-15T00:00:00.000', 'DateTime', 'ss:Index=`3`')}</Row>".replace("`", '"')
    sheet = f"<Worksheet><Table>{lines}</Table></Worksheet>"
    book = f'<Workbook xmlns="{space}" xmlns:ss="{space}">{sheet}</Workbook>'
    [table] = parse(f'<?xml version="1.0"?>\n{book}'.encode(), "a.xls").tables
    assert rows(table) == [["kale", 1.234, None], ["kale", None, pd.Timestamp("2024-03-15")]]


def test_a_table_without_rows_comes_last():
    book = openpyxl.Workbook()
    book.active.append(["name", "shop", "remark"])
    sheet = book.create_sheet()
    for line in (["item", "n", "kg"], ["Tea", 4, 2]):
        sheet.append(line)
    assert list(map(rows, parse(saved(book), "a.xlsx").tables)) == [[["Tea", 4, 2]], []]


def test_early_dates_stored_as_numbers_get_the_note():
    [table] = parse(xlsx([["name", "Date of birth"], ["Ann", 9788], ["Bo", 21343]]), "a.xlsx").tables
    assert "serial dates" in notes(table)


def xlsb(*cells):
    """A sheet under the names item, share and price, whose last column is hidden."""

    def wide(text):
        return pack("<I", len(text)) + text.encode("utf-16-le")

    def part(*records):
        kinds = (bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) for kind, _ in records)
        return b"".join(k + bytes([len(data)]) + data for k, (_, data) in zip(kinds, records, strict=True))

    def link(target):
        return f'<Relationships><Relationship Id="r" Target="{target}"/></Relationships>'

    head = [(6, pack("<II", n, 0) + wide(name)) for n, name in enumerate(["item", "share", "price"])]
    sheet = [(129, b""), (148, pack("<4I", 0, 2, 0, 2)), (60, pack("<4IH", 2, 2, 0, 0, 1)), (145, b"")]
    styles = [(615, pack("<I", 1)), (44, pack("<H", 164) + wide('"€"0.00')), (626, pack("<I", 1))]
    styles += [(47, pack("<HH12x", 0xFFFF, 0)), (617, pack("<I", 3))]
    styles += [(47, pack("<HH12x", 0, number)) for number in (0, 9, 164)]
    return zipped(
        {
            "xl/workbook.bin": part((156, bytes(8) + wide("r") + wide("Sales")), (144, b""), (157, b"")),
            "xl/_rels/workbook.bin.rels": link("worksheets/sheet1.bin"),
            "xl/styles.bin": part(*styles),
            "xl/worksheets/sheet1.bin": part(*sheet, (0, bytes(17)), *head, *cells, (146, b""), (130, b"")),
            "xl/worksheets/_rels/sheet1.bin.rels": link("../comments1.bin"),
            "xl/comments1.bin": part((635, pack("<5I", 0, 1, 1, 2, 2)), (637, b"\0" + wide("Ask Bo"))),
        }
    )


def test_xlsb_has_formats_hidden_cells_and_comments():
    full = [(5, pack("<IId", n, n, value)) for n, value in enumerate([7, 0.25, 3.5])]
    short = [(16, pack("<Id", n, value)) for n, value in enumerate([8, 0.5, 4])]
    content = xlsb((0, pack("<I13x", 1)), *full, (0, pack("<I7xB5x", 2, 0x10)), *short)
    document = parse(content, "a.xlsb")
    assert document.text.endswith("7\t25%\t€3.5\n8\t50%\t€4\t(hidden row)\nComment on C2: Ask Bo")
    assert rows(document.tables[0]) == [[7, 0.25, 3.5], [8, 0.5, 4]]
    assert "Columns hidden in the sheet are included: 'price'" in notes(document.tables[0])


def test_a_stray_cell_in_xlsb_is_named():
    with pytest.raises(ToolError, match="stray cell"):
        parse(xlsb((0, pack("<I13x", 999_999)), (5, pack("<IId", 16_000, 0, 1))), "a.xlsb")


def test_a_row_in_the_middle_that_adds_up_by_chance_stays():
    lines = [["Apple", 60, 1], ["Basic", 60, 3], ["All-Bran", 120, 4], ["Oats", 110, 6]]
    assert rows(parse(xlsx([["cereal", "kcal", "protein"], *lines]), "a.xlsx").tables[0]) == lines
