import pytest

from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.parse import parse, parse_whole
from tests.stepglass_tools.formats.samples import drawn_table, drawn_text, pdf, rows


def pdf_tables(content):
    return parse_whole(content, "a.pdf").tables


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


def test_a_password_is_named():
    lock = f"/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >>"
    with pytest.raises(ToolError, match="encrypted"):
        parse(pdf(drawn_text("x"), trailer=lock), "a.pdf")


WARDS = [["Ward", "Spring", "Fall"], ["Quay", "12.5", "9"], ["Mill", "7.2", "8"], ["Ford", "21", "18"]]
TOWNS = [["Name", "Town", "Role"], ["Ann", "Oslo", "Chair"], ["Bo", "Lima", "Clerk"], ["Cy", "Rome", "Judge"]]
# The level lines above these rows, and the upright lines before these columns.
RULES = {
    "between columns only": ([0, 1, 4], [0, 1, 2, 3]),
    "open sides": (range(5), [1, 2]),
    "no frame": ([1, 2, 3], [1, 2]),
    "between rows only": (range(5), []),
    "three lines": ([0, 1, 4], []),
}


def ruled(lines, levels, uprights):
    drawn = [f"50 {720 - 20 * n} m 410 {720 - 20 * n} l S\n" for n in levels]
    drawn += [f"{50 + 120 * n} 720 m {50 + 120 * n} 640 l S\n" for n in uprights]
    return pdf("".join(drawn) + drawn_table(lines, ruled=False))


@pytest.mark.parametrize("rules", RULES.values(), ids=RULES)
@pytest.mark.parametrize("lines", [WARDS, TOWNS], ids=["numbers", "words"])
def test_partly_ruled_tables(lines, rules):
    [table] = pdf_tables(ruled(lines, *rules))
    assert [list(table), *([f"{c:g}" if c != str(c) else c for c in row] for row in rows(table))] == lines


def test_a_line_after_the_first_column_only():
    assert pdf_tables(ruled(WARDS, range(5), [0, 1, 3]))[0]["Fall"].tolist() == [9, 8, 18]


def test_names_that_wrap():
    lines = [["Site", "weather", "worked"], ["Quay and", "", ""], ["harbour", "4", "40"], *WARDS[2:]]
    [table] = pdf_tables(pdf(drawn_text("Days lost to", 174, 717) + drawn_table(lines, ruled=False)))
    assert (list(table)[1], rows(table)[0]) == ("Days lost to weather", ["Quay and harbour", 4, 40])


def test_an_empty_corner():
    assert list(pdf_tables(pdf(drawn_table([["", "Oak", "Elm"], *TOWNS[1:]])))[0])[1:] == ["Oak", "Elm"]


def test_form_values_and_comments():
    field = "<< /Subtype /Widget /FT /Tx /T (f1) /V (418.60) /Rect [130 755 200 772] >>"
    comment = "<< /Subtype /Text /Contents (Too high) /Rect [0 0 9 9] >>"
    text = parse(pdf(drawn_text("Amount:"), options=f"/Annots [{field} {comment}]"), "a.pdf").text
    assert text.splitlines()[2:] == ["Field f1 (beside 'Amount:'): 418.60", "Comment: Too high"]


def test_an_arabic_ligature():
    letters = "3 beginbfchar <61> <0645> <62> <06440627> <63> <0633> endbfchar"
    # The second page's stream serves as the font's table of letters.
    content = pdf(drawn_text("abc"), letters, font="/ToUnicode 6 0 R")
    assert parse(content, "a.pdf").text.splitlines()[1] == "سلام"


def test_a_raised_digit_does_not_join_its_number():
    mark = "BT /F 10 Tf 174 646 Td (1,200) Tj /F 6 Tf 4 Ts (3) Tj 0 Ts ET\n"
    [table] = pdf_tables(pdf(mark + drawn_table([*LINES, ["Cog", ""]])))
    assert rows(table)[-1] == ["Cog", 1200]


def test_raised_digits_do_not_join_their_number_in_the_text():
    def up(digits):
        return f"/F 6 Tf 4 Ts ({digits}) Tj /F 10 Tf 0 Ts"

    line = f"(Paid 1,250) Tj {up(12)} ( at 10) Tj {up(-3)} ( a piece in 2020.) Tj {up(4)} ( See 1-25.) Tj"
    page = f"BT /F 10 Tf 50 700 Td {line} 0 -50 Td {up(4)} (2019 is revised.) Tj ET\n"
    for beside in ("", drawn_text("7", x=900)):  # The 7 is off the page.
        words = " ".join(parse(pdf(page + beside), "a.pdf").text.split())
        assert "Paid 1,250¹² at 10⁻³ a piece in 2020.⁴ See 1-25. ⁴2019 is revised." in words
