import gzip
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.parse import parse
from tests.stepglass_tools.formats.samples import rows, xlsx, zipped

COMPOUND = b"\xd0\xcf\x11\xe0" + bytes(600)
REFUSED = {
    "empty": (b"", "a.csv", "empty"),
    "picture": (b"\x89PNG\r\n\x1a\n", "a.txt", "ask_about_image"),
    "audio": (b"RIFF\x00\x00\x00\x00WAVEfmt ", "a.wav", "transcribe"),
    "binary": (gzip.compress(bytes(range(256)) * 9, mtime=0), "a.bin", "not text"),
    "misnamed": (b"Not found", "a.pdf", "not what its name says"),
    "cut short": (xlsx([["a"]])[:200], "a.xlsx", "damaged"),
    "password": (COMPOUND + "EncryptedPackage".encode("utf-16-le"), "a.xlsx", "encrypted"),
    "another program's": (COMPOUND, "a.vsd", "a format that cannot be read"),
    "bad JSON": (b'{"a": 1,\n oops}', "a.json", "line 2"),
    "deep JSON": (b"[" * 200_000, "a.json", "nested"),
}


@pytest.mark.parametrize(("content", "name", "reason"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_cause(content, name, reason):
    with pytest.raises(ToolError, match=reason):
        parse(content, name)


def test_a_zip_bomb_is_not_unpacked():
    content = bytearray(zipped({"word/document.xml": "x"}))
    struct.pack_into("<I", content, content.index(b"PK\x01\x02") + 24, 2**31)
    with pytest.raises(ToolError, match="unpacks to 2,048 MB"):
        parse(bytes(content), "a.docx")


def test_content_outweighs_the_name():
    assert rows(parse(xlsx([["a", "b"], [1, 2]]), "export.csv").tables[0]) == [[1, 2]]
    assert rows(parse(b"<table><tr><th>a<th>b<tr><td>1<td>2</table>", "export.xls").tables[0]) == [[1, 2]]
    assert rows(parse(b"a,b\n1,2", "download", "text/csv").tables[0]) == [[1, 2]]


def test_zips_are_listed():
    assert rows(parse(zipped({"a/b.txt": "four"}), "a.zip").tables[0]) == [["a/b.txt", 4]]


def test_code_is_kept_as_it_is():
    assert parse(b"if a:\n    b = 1\n", "a.py").text == "if a:\n    b = 1\n"


def test_json_records_are_tables():
    [table] = parse(b'{"data": {"items": [{"id": "01", "at": {"x": 1}}, {"id": "02"}]}}', "a.json").tables
    assert (table.attrs["caption"], list(table)) == ("data.items", ["id", "at.x"])
    assert rows(table) == [["01", 1], ["02", None]]
    assert rows(parse(b'{"a": 1}\n{"a": 2}\n', "a.jsonl").tables[0]) == [[1], [2]]


CELLS = [
    "",
    "",
    "",
    "a",
    "b:",
    "1",
    "2020",
    "1,5",
    "1.234",
    "-",
    "kg",
    "01/02/2024",
    "2024-01-02T03:04Z",
    "true",
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.lists(st.tuples(st.sampled_from(CELLS), st.integers(0, 7)), max_size=6), max_size=9))
def test_any_grid_gives_tables_with_distinct_names(lines):
    text = "\n".join(";".join(cell for cell, _ in line) for line in lines) + "\n"
    tags = ["td", "td", "td", "th", "th", "td colspan=2", "td rowspan=2", "th colspan=9"]
    html = "<table>" + "".join("<tr>" + "".join(f"<{tags[n]}>{cell}" for cell, n in line) for line in lines)
    for table in parse(text.encode(), "a.csv").tables + parse(html.encode(), "a.html").tables:
        assert table.columns.is_unique
        assert all(table.columns)
