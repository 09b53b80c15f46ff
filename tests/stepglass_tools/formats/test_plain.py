"""Data that a program wrote loses no row and changes no value."""

import bz2
import csv
import gzip
import io
import json
import random
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.data import delimited, long
from stepglass_tools.formats.parse import parse
from tests.stepglass_tools.formats.samples import csv_table, notes, rows

PICK = random.Random(1)
START = datetime(2024, 1, 1)
COLUMNS = {
    "whole": lambda: PICK.randrange(-999, 10**9),
    "long": lambda: PICK.randrange(2**62),
    "decimal": lambda: PICK.random() * 1000,
    "gaps": lambda: PICK.choice(["", "n/a", 5, 70, 3]),
    "money": lambda: f"${PICK.randrange(10**8) / 100:,.2f}",
    "German": lambda: f"{PICK.randrange(10**8) / 100:,.2f}".translate(str.maketrans(",.", ".,")),
    "day": lambda: (START + timedelta(PICK.randrange(900))).date(),
    "moment": lambda: f"{START + timedelta(seconds=PICK.randrange(10**8)):%Y-%m-%dT%H:%M:%SZ}",
    "American": lambda: f"{START + timedelta(seconds=PICK.randrange(10**8)):%m/%d/%Y %H:%M}",
    "truth": lambda: PICK.choice(["true", "false"]),
    "words": lambda: PICK.choice(["NA", " Zoë ", 'a "b"\nc', ""]),
    "section": lambda: f"{PICK.randrange(1, 9)}.{PICK.randrange(1, 10)}",
}


def written(lines):
    csv.writer(file := io.StringIO()).writerows(lines)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("type\ncat\ntype\ndog\n", [["cat"], ["type"], ["dog"]]),
        ("a,b\nAda,Oslo\nBo,Lima\n\n\nCy,Rome\nDi,Bern\nEd,Kyiv\n", 5),
        ("order,kg\n2024-03-15-0001,4\n", [["2024-03-15-0001", 4]]),
        ("part,kg\n1.10,4\n1.1,9\n", [["1.10", 4], ["1.1", 9]]),
        ("item,n,price\nTea,4,3.5\nJam,2,5\nSource Code,,\n", 3),
        ("name,n\nZoë  Lee,1\n", [["Zoë  Lee", 1]]),
        ("sex,n\nMen,1\nWomen,2\nTotal,3\nMen,4\nWomen,5\nTotal,9\n", 6),
        ("item,n,cost\nA,1,19.99\nB,2,39.98\nC,3,59.97\nD,6,119.94\n", 4),
    ],
)
def test_what_looks_like_layout_is_data(text, expected):
    [table] = parse(text.encode(), "a.csv").tables
    assert expected in (rows(table), len(table))


@pytest.mark.parametrize("odd", [None, "007", "DNF", "1.10", "1.234", "2024-02-30", "9007199254740993"])
def test_a_long_file_is_read_as_a_short_one_would_be(odd, monkeypatch):
    lines = [list(COLUMNS), *([make() for make in COLUMNS.values()] for _ in range(700))]
    if odd:
        lines[502] = [odd] * len(COLUMNS)  # in no sample
    content = written(lines).encode()
    monkeypatch.setattr(long, "BLOCK", 20_000)
    quick = parse(content, "a.csv")
    assert quick.known_grids is None
    monkeypatch.setattr(delimited, "LONG", len(content))
    pd.testing.assert_frame_equal(quick.tables[0], parse(content, "a.csv").tables[0])


def test_columns_that_are_empty_for_whole_blocks(monkeypatch):
    monkeypatch.setattr(long, "BLOCK", 10_000)
    full = "Annabel,12,0.5,2024-03-15,x\n" * 1000
    table = csv_table("name,n,kg,day,mark\n" + full + "Annabel,,,,\n" * 3000 + full)
    assert rows(table.iloc[3999:4001]) == [
        ["Annabel", None, None, None, None],
        ["Annabel", 12, 0.5, pd.Timestamp("2024-03-15"), "x"],
    ]
    assert table.count().tolist() == [5000, 2000, 2000, 2000, 2000]


def test_a_very_long_file_with_a_title_a_total_and_a_note(monkeypatch):
    monkeypatch.setattr(long, "SEARCHED_BYTES", 0)
    monkeypatch.setattr(delimited, "MOST_DATA_TEXT", 0)
    body = "".join(f"Firm {n};{n},5\n" for n in range(6000))
    document = parse(f"Sales\n\nfirm;kg\n{body}Total;18000000\nSource: the till\n".encode(), "a.csv")
    [table] = document.tables
    assert (list(table), table["kg"].sum(), table.attrs["totals"][0]["kg"]) == (["firm", "kg"], 18e6, 18e6)
    assert document.text.endswith("only.]\nSource: the till\n")
    assert "only the first" in notes(table)


def test_a_line_break_in_a_cell_where_a_block_ends(monkeypatch):
    monkeypatch.setattr(long, "BLOCK", 20_005)
    lines = [[n, "Annabel Lee"] for n in range(10_000, 15_000)]
    lines[1052][1] = "Annabel\n7,Lee"  # Each line would pass for a row. The break is at byte 20,002.
    assert rows(csv_table(written([["n", "name"], *lines]))) == lines


def test_an_open_quotation_mark_far_down_is_refused():
    with pytest.raises(ToolError, match="line 9002"):
        csv_table("n,name\n" + "1,Annabel\n" * 9000 + '2,"Bo\n3,Cy\n')


def test_a_letter_far_down_decides_the_encoding():
    assert rows(csv_table("n,name\n" + "1,Annabel\n" * 30_000 + "2,Zoë\n"))[-1] == [2, "Zoë"]


def test_json_values_keep_their_types():
    records = [{"sku": "1.10", "n": 2**70, "day": "2024-03-15"}, {"sku": "1.1", "n": 1.5, "day": None}]
    [table] = parse(json.dumps(records).encode(), "a.json").tables
    assert rows(table) == [["1.10", 2**70, pd.Timestamp("2024-03-15")], ["1.1", 1.5, None]]
    quoted = b'[{"zip": "10001", "n": "12", "size": "1.50", "day": "15 Mar 2024"}]'
    assert rows(parse(quoted, "a.json").tables[0]) == [["10001", 12, "1.50", pd.Timestamp("2024-03-15")]]
    assert "'size' stays text" in notes(parse(quoted, "a.json").tables[0])
    assert rows(parse(b'[["land", "n"], ["Peru", 1]]', "a.json").tables[0]) == [["Peru", 1]]


@pytest.mark.parametrize("write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather])
def test_parquet_and_arrow(write):
    data = {
        "id": [2**60 + 1, None],
        "code": ["007", "NA"],
        "due": [Decimal("1.10"), None],
        "tags": [["a"], []],
    }
    write(pa.table(data), file := io.BytesIO())
    assert rows(parse(file.getvalue(), "data").tables[0]) == list(map(list, zip(*data.values(), strict=True)))


def test_sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.executescript(
            'PRAGMA journal_mode=WAL; CREATE TABLE "a ""b" (code TEXT, kg); CREATE TABLE none (x);'
            """INSERT INTO "a ""b" VALUES ('1.10', 4), ('Total', NULL);"""
        )
    first, second = parse((tmp_path / "a.db").read_bytes(), "a.db").tables
    assert (first.attrs["caption"], rows(first), list(second)) == (
        'a "b',
        [["1.10", 4], ["Total", None]],
        ["x"],
    )


@pytest.mark.parametrize(("pack", "name"), [(gzip.compress, "a.csv.gz"), (bz2.compress, "a.csv.bz2")])
def test_compressed(pack, name):
    assert rows(parse(pack(b"a,b\nx,1\n"), name).tables[0]) == [["x", 1]]


def test_a_rare_thousands_mark_in_a_long_file():
    lines = [f"Firm {n};{n % 900};0,5" for n in range(6000)]
    lines[3001] = "Big;2.500;0,5"
    assert csv_table("\n".join(["firm;staff;share", *lines]))["staff"].max() == 2500


@pytest.mark.parametrize(
    "text",
    [
        "firm,sales\nShell,120\nBP,80\nTotal,200\nEni,75\n",
        "firm,stations,staff\nShell,12,500\nBP,8,310\nTotal,20,777\n",
        "film,year,minutes\nAlien,1979,117\nHeat,1995,170\nTotal Recall,1990,287\nUp,2009,96\n",
        "cereal,kcal,protein\nApple,60,1\nBasic,60,3\nAll-Bran,120,4\nOats,110,6\n",
        "code,rate\nAED,1\nAFN,2\nALL,3\nAMD,7\n",
        "name,score\nAnn,412\nBob,305\n,717\n",
        "payee,paid\nTotal Wine,45.20\nCafe,20.00\nTaxi,25.20\n",
    ],
)
def test_a_record_that_adds_up_by_chance_stays(text):
    table = csv_table(text)
    assert (len(table), table.attrs["totals"]) == (text.count("\n") - 1, [])
    assert "may be totals" in notes(table)


@pytest.mark.parametrize(
    "text",
    [
        "item,kind,n\nA,x,1\nB,y,2\nC,Total,3\n",
        "item,kind,n\nA,x,1200.25\nB,y,300.5\nC,Total costs,1500.75\nD,z,7\n",
    ],
)
def test_a_total_beyond_doubt_leaves_plain_data(text):
    table = csv_table(text)
    assert [total["item"] for total in table.attrs["totals"]] == ["C"]
    assert "attrs['totals']: 'Total" in notes(table)


@pytest.mark.parametrize("count", [2, 9000])
def test_a_series_keeps_its_empty_rows_in_their_places(count, monkeypatch):
    monkeypatch.setattr(long, "SEARCHED_BYTES", 0)
    table = csv_table("x,y\n,\n" + "1.5,20\n" * count + ",\n3.5,4\n,\n")
    assert rows(table) == [[None, None], *[[1.5, 20]] * count, [None, None], [3.5, 4]]
    assert "keep their places" in notes(table)
    assert "are left out" in notes(table)
    assert rows(csv_table('x\n1\n""\n3\n')) == [[1], [None], [3]]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("name,city,n\nAnn,Oslo,x\nBo,Rome,y\n,,\nCy,,\nDi,Bern,z\nEd,Lima,z\nFa,Riga,k\n", "as 2 tables"),
        ("name,size\nAnn,m\nBo,42\nCy,44\n", "2 of its rows"),
        ("name,n\nAnn,1\n,\nBo,2\n,\n", "are left out"),
        ("name,n\nAnn,1\nBo,2\n,\n", "are left out"),
        ('name,rooms\nAnn,"1,2"\nBo,5\n', "'1,2' is read as 1.2"),
        ("name,clause\nAnn,(1)\nBo,(2)\n", "'(1)' is read as -1"),
        ("name,n\nAnn,1000000000000005632\nBo,3.5\nCy,4\n", "may be a code"),
    ],
)
def test_no_guess_about_a_rectangle_is_silent(text, said):
    assert said in str(parse(text.encode(), "a.csv"))


@pytest.mark.parametrize("count", [1, 3000])
@pytest.mark.parametrize(
    ("name", "cell"),
    [("host", "192.168.100.200"), ("tel", "555 123 456"), ("at", "2024-01-01 00:00:00.123456789")],
)
def test_what_a_conversion_would_change_stays_text(name, cell, count):
    assert csv_table(f"n,{name}\n" + f"100000,{cell}\n" * count)[name].tolist() == [cell] * count


def test_a_guess_at_the_encoding_shows_what_it_gives():
    [note] = parse("item,price\nTea,3\nCrème brûlée,5\n".encode("cp1252"), "a.csv").notes
    assert "a guess that gives 'Crème'" in note


@pytest.mark.parametrize("column", ["small", "cents", "holes", "day", "time", "UTC"])
def test_a_column_that_a_program_wrote_is_read_as_a_short_one_would_be(column, monkeypatch):
    make = {
        "small": lambda: PICK.randrange(-99, 999),
        "cents": lambda: PICK.randrange(-999, 10**5) / 100,
        "holes": lambda: PICK.choice(["", 0, 12, -345]),
        "day": COLUMNS["day"],
        "time": lambda: START + timedelta(seconds=PICK.randrange(10**8)),
        "UTC": COLUMNS["moment"],
    }[column]
    odd = [
        "",
        "-0",
        "007",
        "-07",
        "00.5",
        ".5",
        "5.",
        "-",
        "1-2",
        "1/2",
        "1.2.3",
        "0x1F",
        " 5",
        "5\xa0",
        "1e3",
    ]
    odd += ["9" * 15, "9" * 17, "0024-01-01", "2024-1-011", "20240101", "2024-02-30"]
    odd += ["2024-01-01 10:00+01", "2024-01-01 24:00:00", "2024-01-01T10:00:60Z", "2024-01-01 10:00:00Z"]
    lines = [[make() for _ in odd] for _ in range(1500)]
    lines[1003] = odd  # in no sample
    content = written([[f"c{number}" for number in range(len(odd))], *lines]).encode()
    quick = parse(content, "a.csv")
    assert quick.known_grids is None
    monkeypatch.setattr(delimited, "LONG", len(content))
    pd.testing.assert_frame_equal(quick.tables[0], parse(content, "a.csv").tables[0])


def test_subtotals_among_many_rows():
    group = "".join(f"Shop {number},{number}\n" for number in range(400))
    table = csv_table(f"shop,n\n{group}ИТОГО север,79800\n{group}Итого юг,79800\nВсего,159600\n")
    assert (len(table), len(table.attrs["totals"])) == (800, 3)


@pytest.mark.parametrize("orient", ["records", "columns", "split", "lists"])
def test_json_as_pandas_writes_it(orient):
    data = pd.DataFrame({"n": [1, 2], "name": ["Ann", "Bo"]})
    text = json.dumps(data.to_dict("list")) if orient == "lists" else data.to_json(orient=orient)
    pd.testing.assert_frame_equal(parse(text.encode(), "a.json").tables[0], data)


@pytest.mark.parametrize(
    ("text", "name", "expected", "said"),
    [
        ('[{"a": 1}, null, {"a": 2}]', "a.json", [[1], [None], [2]], ""),
        ('{"a": 1}', "a.jsonl", [[1]], ""),
        ('{"columns": ["a"], "index": ["x"], "data": [[1]]}', "a.json", [["x", 1]], ""),
        ('[{"a": "2024-01-01"}, {"a": "none"}]', "a.json", [["2024-01-01"], ["none"]], "not a date"),
        ('[["Ann", "Oslo"], ["Bo", "Rome"]]', "a.json", [["Bo", "Rome"]], "a guess"),
        ("release,n\n3.9,1\n3.10,2\n", "a.csv", [["3.9", 1], ["3.10", 2]], "may be a code"),
        ("n,python\n1,3.9\n2,3.10\n", "a.csv", [[1, 3.9], [2, 3.1]], "may be a code"),
    ],
)
def test_records_are_kept_or_the_guess_is_told(text, name, expected, said):
    [table] = parse(text.encode(), name).tables
    assert rows(table) == expected
    assert said in notes(table) if said else not notes(table)


@pytest.mark.parametrize("count", [3, 6000])
def test_a_header_that_is_one_name_short(count, monkeypatch):
    monkeypatch.setattr(long, "SEARCHED_BYTES", 0)
    from_r = csv_table('"kg","feed"\n' + "".join(f'"{n + 1}",26.5,2\n' for n in range(count)))
    assert (from_r["kg"].tolist(), from_r["feed"].tolist()) == ([26.5] * count, [2] * count)
    assert "longer than the header" in notes(csv_table("kg,feed\n" + "Anna,26.5,2\n" * count))


def test_an_open_quotation_mark_that_a_later_field_seems_to_close_is_refused():
    sound = '1,"Zoë\nLee"\n' * 6000
    assert parse(f"n,name\n{sound}".encode(), "a.csv").known_grids is None  # Arrow read it.
    with pytest.raises(ToolError, match="line 12002"):
        csv_table(f'n,name\n{sound}2,"Bo\n3,Cy\n4,"Di"\n5,Ed\n')
