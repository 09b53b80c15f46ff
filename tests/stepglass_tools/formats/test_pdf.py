import pytest

from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.parse import parse, pdf_tables
from tests.stepglass_tools.formats.samples import drawn_table, drawn_text, pdf, rows

HEADER = ["Firm name", "Jobs"]
LINES = [HEADER, ["Acme Ltd", "12"], ["Bolt", "1,300.5"]]
ROWS = [["Acme Ltd", 12], ["Bolt", 1300.5]]


def test_text_comes_at_once_and_tables_later():
    document = parse(pdf(drawn_text("First"), drawn_text("Second")), "a.pdf")
    assert document.text == "# Page 1\nFirst\n# Page 2\nSecond"
    assert (document.known_tables, document.source) == (None, "a.pdf")


@pytest.mark.parametrize("ruled", [True, False])
@pytest.mark.parametrize("repeated", [[], [HEADER]])
def test_a_table_goes_on_over_pages(ruled, repeated):
    more = [["Cog", "3"], ["Dent", "4"], ["Elm", "5"]]
    [table] = pdf_tables(pdf(drawn_table(LINES, ruled), drawn_table(repeated + more, ruled)))
    assert (list(table), rows(table)) == (HEADER, [*ROWS, ["Cog", 3], ["Dent", 4], ["Elm", 5]])


def test_another_header_starts_another_table():
    tables = pdf_tables(pdf(drawn_table(LINES), drawn_table([["Town", "Size"], ["Oslo", "7"]])))
    assert [table.attrs["caption"] for table in tables] == ["Page 1", "Page 2"]


def test_spanning_headers():
    [table] = pdf_tables(pdf(drawn_table([["", "Jobs", None], ["Firm", "Old", "New"], ["Acme", "1", "2"]])))
    assert list(table) == ["Firm", "Jobs Old", "Jobs New"]


def test_a_page_that_is_turned():
    [table] = pdf_tables(pdf("0 1 -1 0 800 0 cm " + drawn_table(LINES), options="/Rotate 90"))
    assert rows(table) == ROWS


def test_stripes_and_a_short_line_do_not_break_a_table():
    lines = [*LINES, ["Closed", ""], ["Cog", "3"], ["Dent", "4"]]
    stripes = "".join(f"{x} {y} 120 20 re S " for x in (50, 170) for y in (680, 620))
    [table] = pdf_tables(pdf(stripes + drawn_table(lines, ruled=False)))
    assert rows(table) == [*ROWS, ["Closed", None], ["Cog", 3], ["Dent", 4]]


def test_prose_in_columns_is_no_table():
    assert pdf_tables(pdf(drawn_table([["some words", "more words"]] * 5, ruled=False))) == []


def test_scans_and_passwords():
    with pytest.raises(ToolError, match="ask_about_image"):
        parse(pdf("0 0 9 9 re f"), "a.pdf")
    lock = f"/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >>"
    with pytest.raises(ToolError, match="encrypted"):
        parse(pdf(drawn_text("x"), trailer=lock), "a.pdf")
