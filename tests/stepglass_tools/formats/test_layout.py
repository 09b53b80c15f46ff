"""The default is the right table, and whatever it leaves out is still there."""

import io
import json

import docx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass_tools.formats.parse import parse, parse_whole
from tests.stepglass_tools.formats.samples import csv_table, drawn_table, notes, page, pdf, rows, saved, xlsx


def sheet(*lines):
    return parse(xlsx(lines), "a.xlsx").tables[0]


@pytest.mark.parametrize("place", range(3))
def test_a_groups_name_over_any_of_its_columns(place):
    years = [[year if n == place else None for n in range(3)] for year in ("FY 2023", "FY 2022")]
    table = sheet([None, *years[0], *years[1]], ["Land", *"ABCABC"], ["Peru", *range(6)], ["Cuba", *range(6)])
    assert list(table)[1:] == [f"FY {year} {part}" for year in (2023, 2022) for part in "ABC"]


def test_signs_in_cells_of_their_own():
    document = page(
        "<table><tr><td><td colspan=3>2025<td colspan=2>Change<tr><td>Sales<td>$<td>9,400<td><td>4<td>%"
        "<tr><td>Hire<td colspan=2>(1,250<td>)<td>(2<td>)%<tr><td>Gifts<td><td>20<td><td>1<td>%</table>"
    )
    assert list(document.tables[0])[1:] == ["2025", "Change"]
    assert rows(document.tables[0]) == [["Sales", 9400, 4], ["Hire", -1250, -2], ["Gifts", 20, 1]]
    assert document.grids[0][2] == ["Hire", "(1,250", "", ")", "(2", ")%"]


def test_a_named_column_of_currencies_is_data():
    assert rows(sheet(["Currency", "Amount"], ["$", 5], ["€", 6])) == [["$", 5], ["€", 6]]


def test_triangles_are_minus_signs_unless_they_are_arrows():
    assert rows(csv_table("月,損益\n4月,120\n5月,△525\n6月,▲50\n"))[1:] == [["5月", -525], ["6月", -50]]
    assert rows(csv_table("land,change\nPeru,▲5\nCuba,▼2\n")) == [["Peru", "▲5"], ["Cuba", "▼2"]]


def test_status_lines_are_sections():
    table = csv_table("Date,Payee,Paid\nCleared\n03/14/2025,Grocer,20\nOn hold\n03/15/2025,Garage,80\n")
    assert (table["Date"].dtype.kind, table["Section"].tolist()) == ("M", ["Cleared", "On hold"])


def test_a_header_of_many_rows():
    table = csv_table(",,shop,shop\n,,A,B\n,,Quay,Mill\nNo.,Shelf,,\n1,Art,20,17\n2,Law,7,5\n3,War,2,4\n")
    assert list(table) == ["No.", "Shelf", "shop A Quay", "shop B Mill"]


@pytest.mark.parametrize(
    ("lines", "totals"),
    [
        ([["A", 400], ["B", 250], ["Account Total", 650]], ["Account Total"]),
        ([["Total", 650], ["A", 400], ["B", 250]], ["Total"]),
        (
            [["A", 1], ["B", 2], ["Subtotal", 3], ["C", 4], ["Subtotal", 4], ["Total", 7]],
            ["Subtotal"] * 2 + ["Total"],
        ),
        ([["A", 33.3], ["B", 33.3], ["C", 33.3], ["Total", 100]], ["Total"]),
        ([["A", 400], ["B", 250], [None, 650]], [None]),
        ([["A", 40_017], ["B", 250], ["C", 12], ["Surplus", 40_279]], ["Surplus"]),
        ([["A", 1], ["B", 2], ["C", 3], ["D", 6]], []),
        ([["A", 1], ["B", 2], ["All Saints", 3]], []),
        ([["A", 400], ["B", 250], ["Total", 900]], []),
    ],
)
def test_totals_are_set_apart_where_they_add_up(lines, totals):
    table = sheet(["Name", "Value"], *lines)
    assert [total["Name"] for total in table.attrs["totals"]] == totals
    assert rows(table) == [line for line in lines if line[0] not in totals]
    assert ("Total" in notes(table)) >= any(line[0] == "Total" for line in lines)


def test_a_table_with_totals_is_an_ordinary_one():
    table = csv_table("day,n\n2024-01-01,4\n2024-01-02,5\nTotal,9\n")
    assert table["day"].dtype.kind == "M"
    assert json.loads(json.dumps(table.attrs))["totals"] == [{"day": "Total", "n": 9}]
    pd.concat([table, table]).to_parquet(io.BytesIO())


def as_docx(lines):
    file = docx.Document()
    table = file.add_table(len(lines), len(lines[0]))
    for row, line in zip(table.rows, lines, strict=True):
        for cell, text in zip(row.cells, line, strict=True):
            cell.text = text
    return saved(file)


WRITERS = {
    "csv": lambda lines: "\n".join(map(";".join, lines)).encode() + b"\n",
    "xlsx": xlsx,
    "html": lambda lines: ("<table>" + "".join("<tr><td>" + "<td>".join(line) for line in lines)).encode(),
    "docx": as_docx,
    "pdf": lambda lines: pdf(drawn_table(lines)),
}
SHAPES = ["", "", "w{}", "Name {}:", "{}", "{}.5", "Total {}", "Source: {}", "${}"]


@pytest.mark.parametrize("suffix", WRITERS)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.lists(st.sampled_from(SHAPES), min_size=4, max_size=4), min_size=1, max_size=9))
def test_no_cell_is_lost(suffix, shapes):
    lines = [[shape.format(700 + 4 * y + x) for x, shape in enumerate(line)] for y, line in enumerate(shapes)]
    document = parse_whole(WRITERS[suffix](lines), f"a.{suffix}")
    cells = {cell for line in lines for cell in line}
    assert [cell for cell in cells if cell not in document.text] == []
    for table, grid in zip(document.tables, document.grids, strict=True):
        own = {cell for row in grid for cell in row}
        assert own <= cells | {""}
        assert {cell for row in rows(table) for cell in row if str(cell).startswith("w")} <= own


def test_groups_with_different_columns_named_over_their_last():
    names = ["Land", "Shop", "Bank", "All", "Shop", "Web", "All"]
    table = sheet(
        [*[None] * 3, "Q1 2023", None, None, "Q1 2022"], names, ["Peru", *range(6)], ["Cuba", *range(6)]
    )
    assert list(table)[1:] == [f"Q1 {2023 if n < 3 else 2022} {name}" for n, name in enumerate(names[1:])]


def test_accounts_with_a_margin_among_the_amounts():
    table = csv_table("item;now\nSales;$900\nTax;(70)\nMargin;12%\n")
    assert (table["now"].tolist(), "mixes $ and %" in notes(table)) == ([900, -70, 12], True)


@pytest.mark.parametrize("title", ["", "Sales in May\n\n"])
def test_a_shop_named_total_is_part_of_the_real_total(title):
    rows = "North,10,100.5\nTotal Wine,20,200.25\nSouth,0,50\nEast,5,75\nTotal,35,425.75\n"
    table = csv_table(f"{title}Shop,Units,Revenue\n{rows}")
    assert table["Units"].sum() == 35 == table.attrs["totals"][0]["Units"] and "Wine" not in notes(table)


def test_a_payee_named_total_is_no_total():
    assert len(csv_table("payee,paid\nRent,900\nTotal Wine,900\nShell,20\n")) == 3
