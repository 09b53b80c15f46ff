import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.parse import parse
from tests.stepglass_tools.formats.samples import csv_table, notes, rows

CLEAN = "fruit,kilos,price\nApple,3,1.5\nPear,10,2.25\nPlum,7,4\n"
ROWS = [["Apple", 3, 1.5], ["Pear", 10, 2.25], ["Plum", 7, 4]]
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "old line ends": CLEAN.replace("\n", "\r"),
    "double spacing": CLEAN.replace("\n", "\r\r\n"),
    "mark and sep line": "\ufeffsep=;\n" + CLEAN.replace(",", ";"),
    "last separator": CLEAN.replace("\n", ",\n") + ",,,\n",
    "empty rows": CLEAN.replace("Pear", ",,\n\nPear"),
    "title": "Fruit sales, by kind\n\n" + CLEAN,
    "title with no gap": "Fruit sales,,\n" + CLEAN,
    "details": "Shop:,North\nYear:,2020\n\n" + CLEAN,
    "details with no colons": "Shop,North\nYear,2020\nOwner,Ann\n\n" + CLEAN,
    "details with no gap": "Shop,North\nYear,2020\n" + CLEAN,
    "comments": "# made by a till, model 2\n# v2\n" + CLEAN,
    "source": CLEAN + "Source: the till\n",
    "notes after a gap": CLEAN + "\nPrices include tax\n",
    "repeated header": CLEAN.replace("Plum", "fruit,kilos,price\nPlum"),
    "fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_as_people_save_it(text):
    table = csv_table(text)
    assert (list(table), rows(table)) == (["fruit", "kilos", "price"], ROWS)


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("Muñoz São Paulo", "cp1252"),
        ("Wrocław i Łódź", "cp1250"),
        ("Świętokrzyskie i Śląsk", "iso8859-2"),
        ("Oslo at 12°C", "cp1252"),
        ("山田太郎 営業部", "cp932"),
        ("Москва и Казань", "cp1251"),
        ("東京のさとう", "cp932"),
        ("Zoë", "utf-16"),
        ("€ ✓", "utf-8"),
    ],
)
def test_encodings(words, encoding):
    document = parse(f"name,n\n{words},1\n".encode(encoding), "a.csv")
    assert rows(document.tables[0]) == [[words, 1]]
    assert ("a guess" in str(document)) == (not encoding.startswith("utf"))


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("price\n1,5\n2,25\n", ["price"], [[1.5], [2.25]]),
        ("name\nAnn\nLee, Bob\nCy\n", ["name"], [["Ann"], ["Lee, Bob"], ["Cy"]]),
        ("name,tags\nAnn,a;b\nBob,c;d\n", ["name", "tags"], [["Ann", "a;b"], ["Bob", "c;d"]]),
        ("a,b\n", ["a", "b"], []),
        (
            'Name:,Code:\n---,---\nAnn,="007"\nBob,="12"\n',
            ["Name:", "Code:"],
            [["Ann", "007"], ["Bob", "12"]],
        ),
        ("N,A\nAnn,3\n\nCy,unknown\nDi,5\n", ["N", "A"], [["Ann", 3], ["Cy", "unknown"], ["Di", 5]]),
        ("N,T,A\nAnn,Red,3\n\nCy,Blue,Absent\nDi,Blue,5\n", ["N", "T", "A"], None),
        ("part,n\n1E5,1\n12E10,2\n", ["part", "n"], [["1E5", 1], ["12E10", 2]]),
        ("n,due\nAnn, $5.00 \nBob, $ -   \n", ["n", "due"], [["Ann", 5], ["Bob", 0]]),
        ("land,2020,2021,2022\nPeru,1990,2001,1875\n", ["land", "2020", "2021", "2022"], None),
        ("a,a,\n1,2,3\n", ["a", "a (2)", "column 3"], [[1, 2, 3]]),
        ("Ann,3\nBob,4\n", ["column 1", "column 2"], [["Ann", 3], ["Bob", 4]]),
        ("land,2019,2020\nPeru,5,6\n", ["land", "2019", "2020"], [["Peru", 5, 6]]),
        ("name,born\nAnn,1990\nBob,1985\n", ["name", "born"], [["Ann", 1990], ["Bob", 1985]]),
        (",x\nAnn,1\nBob,2\n", ["column 1", "x"], [["Ann", 1], ["Bob", 2]]),
        (
            "n,a,b\nAnn,,\nBob,1,2\nCy,,\n",
            ["n", "a", "b"],
            [["Ann", None, None], ["Bob", 1, 2], ["Cy", None, None]],
        ),
        ("n,a\nAnn,absent\nBob,1\nCy,2\n", ["n", "a"], [["Ann", "absent"], ["Bob", 1], ["Cy", 2]]),
        ("n,mass\n,kg\nAnn,60\nBob,70\n", ["n", "mass kg"], [["Ann", 60], ["Bob", 70]]),
        (
            ",Men,,Women,\nland,n,%,n,%\nPeru,1,2,3,4\n",
            ["land", "Men n", "Men %", "Women n", "Women %"],
            None,
        ),
        ('a\tb\n"5 nails\t1\nbolts\t2\n', ["a", "b"], [['"5 nails', 1], ["bolts", 2]]),
        ("n,c\nAnn,Oslo\nBob,Rome\n\nCy,Bern\nDi,Riga\nEd,Lima\n", ["n", "c"], None),
    ],
)
def test_layouts(text, names, expected):
    [table] = parse(text.encode(), "a.csv").tables
    assert list(table) == names
    assert expected is None or rows(table) == expected


def test_two_tables_with_titles():
    first, second = parse(f"Fruit\n{CLEAN}\nNuts\n\nnut,bags\nPecan,4\n".encode(), "a.csv").tables
    assert (first.attrs["caption"], rows(first)) == ("Fruit", ROWS)
    assert (second.attrs["caption"], rows(second)) == ("Nuts", [["Pecan", 4]])


def test_a_long_row_is_pointed_out():
    assert "longer than the header" in notes(csv_table(CLEAN + "Fig,1,200,3\n"))


def test_an_open_quotation_mark_is_refused():
    with pytest.raises(ToolError, match="line 3"):
        csv_table(CLEAN.replace("Pear", '"Pear'))


def test_tabbed_text_is_a_table_and_code_is_not():
    assert rows(csv_table(CLEAN.replace(",", "\t"), "export.txt")) == ROWS
    assert parse(b"def f():\n\treturn 1, 2\n", "a.txt").tables == []


words = st.from_regex(r"[B-D][a-z]{2,5}([ ,;\"\n][a-z]{1,4})?", fullmatch=True)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(words, st.none() | words, st.none() | st.integers(-5, 3000)), min_size=1, max_size=8),
    st.permutations(range(3)),
    st.sampled_from(",;\t"),
)
def test_no_row_of_a_clean_file_is_lost_or_changed(records, order, separator):
    lines = [[line[n] for n in order] for line in [("name", "town", "count"), *records]]
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows(lines)
    table = csv_table(file.getvalue())
    assert [list(table), *rows(table)] == lines
