from datetime import date

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.stepglass_tools.formats.samples import csv_table, notes, rows

quick = settings(derandomize=True, max_examples=40, deadline=None)


def column(cells, separator=";", name="value"):
    lines = [f"item{separator}{name}"] + [f'item {n}{separator}"{cell}"' for n, cell in enumerate(cells)]
    table = csv_table("\n".join(lines))
    return [row[1] for row in rows(table)], notes(table)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "7"], [1234.5, 7]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1\u202f234,5", "0,25"], [1234.5, 0.25]),
        (["1'234.50", "2"], [1234.5, 2]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["379", "2.590", "1.613"], [379, 2590, 1613]),
        (["0.125", "1.613"], [0.125, 1.613]),
        (["−3", "(4.5)", "6-", "+7"], [-3, -4.5, -6, 7]),
        (["$5", "-$6.50", "$(7)"], [5, -6.5, -7]),
        (["12 %", "0,5%"], [12, 0.5]),
        (["$1.1 million", "$900"], [1_100_000, 900]),
        (["１２", "1E+3"], [12, 1000]),
        (["4*", "n/a", "—", "#DIV/0!", "5"], [4, None, None, None, 5]),
        (["1", "DNF", "3"], [1, "DNF", 3]),
        (["9007199254740993", "", "1"], [9007199254740993, None, 1]),
        (["TRUE", "false"], [True, False]),
    ],
)
def test_numbers_as_people_write_them(cells, expected):
    assert column(cells)[0] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "120"],
        ["+4915112345678", "+4930123456"],
        ["192.168.100.200", "10.0.0.1"],
        ["NA", "DE", "None"],
        ["1999", "Purple Rain", "Kiss"],
        ["1990-1995", "2001-2004"],
        ["12345678901234567890123", "1"],
        ["May 2020", "June 2021"],
    ],
)
def test_what_only_looks_like_a_number_stays_text(cells):
    assert column(cells)[0] == cells


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["1.234", "5.678"], "decimal or thousands"),
        (["1,5", "2.5", "1,234"], "decimal or thousands"),
        (["5 kg", "300 g"], "units differ"),
        (["01/02/2024", "03/04/2024"], "day or the month"),
        (["13/02/2024", "02/13/2024"], "day or the month"),
        (["2024-01-05", "2024-02-30", "2024-03-01"], "'2024-02-30' is not a date"),
    ],
)
def test_doubt_keeps_the_text_and_says_why(cells, reason):
    values, said = column(cells)
    assert values == cells
    assert reason in said


def test_commas_between_fields_mean_english_numbers():
    assert column(["1,234", "5,678"], ",")[0] == [1234, 5678]
    assert column(["1.234", "5.678"], ",")[0] == [1.234, 5.678]


def test_one_column_settles_another():
    table = csv_table("a;b;from;to\n1,5;1.234;31/01/2024;01/02/2024\n2;5.678;05/01/2024;03/02/2024")
    assert rows(table)[0] == [1.5, 1234, pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]


def test_versions_are_not_decimals():
    assert column(["1.1", "1.10"], name="Version")[0] == ["1.1", "1.10"]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-15", "2024/3/15", "15.03.2024", "15/03/2024", "3/15/2024", "3/15/24", "15-Mar-24"),
        *("March 15th, 2024", "Fri, 15 Mar 2024", "15. März 2024", "15 de marzo de 2024", "2024年3月15日"),
        "3/15/2024 12:00 AM",
    ],
)
def test_date_spellings(text):
    assert column([text, ""])[0] == [pd.Timestamp("2024-03-15"), None]


def test_time_zones():
    values, said = column(["2024-01-01T23:00:00-05:00", "2024-07-01T10:00:00Z"])
    assert values[0] == pd.Timestamp("2024-01-02T04:00Z")
    assert "UTC" in said


@quick
@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_amounts_in_any_locale(cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert column(cells)[0] == [n / 100 for n in cents]


@quick
@given(
    st.lists(st.dates(date(1000, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y"]),
)
def test_a_date_is_right_or_left_alone(days, spelling):
    cells = [day.strftime(spelling) for day in days]
    values, said = column(cells)
    assert values == list(map(pd.Timestamp, days)) or (values == cells and "stays text" in said)
