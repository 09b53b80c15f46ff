import pytest

from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.parse import parse
from tests.stepglass_tools.formats.samples import page, rows


def table_of(lines, language="en"):
    return page(f"<table>{lines}</table>", language).tables[0]


def test_text_has_headings_and_no_navigation():
    document = page(
        '<header><a href="/">Home</a></header><nav><a href="?page=2">Next</a></nav>'
        '<div class="cookie-banner">We use cookies</div><ul class="main-menu"><li><a href="/x">Shop</a></ul>'
        '<div class="has-sidebar"><h1>Otters</h1><p>They <a href="swim">swim</a>\n well.'
        '<sup><a href="#n1">1</a></sup><script>x()</script></p><h2>Food</h2>'
        "<ul><li><p>Fish<li>5 m<sup>2</sup></ul>"
        "<pre>a\n  b</pre></div><footer>Imprint</footer>"
    )
    assert document.text == "# Otters\nThey swim well.\n## Food\n- Fish\n- 5 m²\na\n  b"
    assert document.links["swim"] == "https://example.org/a/swim"
    assert document.links["Next"] == "https://example.org/a/b?page=2"


def test_links_with_the_same_words_are_all_kept():
    links = page('<a href="/1">PDF</a> <a href="//b.org/2">PDF</a> <a href="javascript:x()">Go</a>').links
    assert links == {"PDF": "https://example.org/1", "PDF (2)": "https://b.org/2"}


def test_spans_headers_sections_and_notes():
    table = table_of(
        "<tr><th colspan=4>Songs<tr><th rowspan=2>Song<th rowspan=2>Year<th colspan=2>Peak"
        "<tr><th>US<sup class=reference>[1]</sup><th>UK<tr><th colspan=4>Early"
        "<tr><th>One[a]<td rowspan=2>1990<td>1<td>—<tr><th>Two †<td colspan=2>7"
        "<tr><td colspan=99>A dash means that it did not chart."
    )
    assert list(table) == ["Song", "Year", "Peak US", "Peak UK", "Section"]
    assert rows(table) == [["One", 1990, 1, None, "Early"], ["Two", 1990, 7, 7, "Early"]]
    assert table.attrs["caption"] == "Songs"


def test_hidden_helpers_go_and_folded_tables_stay():
    document = page(
        '<h2>Areas</h2><div hidden><table style="display:none"><tr><th>Land<th>Area<tr><td>'
        '<span style="display: none">Aa</span>Ä<td>'
        '<span style="visibility:hidden">0</span>5.748</table></div>',
        "de",
    )
    assert rows(document.tables[0]) == [["Ä", 5748]]
    assert document.tables[0].attrs["caption"] == "Areas"


@pytest.mark.parametrize(
    ("language", "value"), [("en", 1.234), ("de", 1234), ("de-CH", 1.234), ("", "1.234")]
)
def test_numbers_follow_the_language(language, value):
    assert rows(table_of("<tr><th>a<th>b<tr><td>x<td>1.234", language)) == [["x", value]]


def test_words_tell_the_language_of_a_fragment():
    html = "<p>Die Fläche der Länder und der Städte<table><tr><th>a<th>b<tr><td>x<td>1.234</table>"
    assert rows(parse(html.encode(), "a.html").tables[0]) == [["x", 1234]]


def test_stacked_and_raised_digits_do_not_join():
    table = table_of("<tr><th>a<th>b<th>c<tr><td>12<br>345<td>10<sup>6</sup><td>1,200<sup>3</sup>")
    assert rows(table) == [["12; 345", "10⁶", 1200]]


def test_layout_tables_are_text_and_name_value_tables_have_no_header():
    inner = "<table><tr><th>Mass<td>5<tr><th>Legs<td>4</table>"
    document = page(f"<table><tr><td>Left<td>{inner}<tr><td>Low<td>Right</table>")
    assert [rows(table) for table in document.tables] == [[["Mass", 5], ["Legs", 4]]]
    assert "Mass | 5" in document.text


def test_a_bold_total_is_not_part_of_the_header():
    table = table_of("<tr><th>Land<th>n<tr><th>World<th>9<tr><td>Peru<td>4<tr><td>Chile<td>5")
    assert (list(table), rows(table)[0]) == (["Land", "n"], ["World", 9])


def test_colour_strips_and_rows_of_prose():
    table = table_of(
        "<tr><th colspan=2>Party<th>Leader<tr><td><td>Red<td>Ann"
        f"<tr><td colspan=3>{'She won. ' * 20}<tr><td><td>Blue<td><code>bob[1]</code>"
    )
    assert (list(table), rows(table)) == (["Party", "Leader"], [["Red", "Ann"], ["Blue", "bob[1]"]])


def test_a_bold_header_with_tags_left_open():
    table = table_of("<tr><td><b>Size<td><b>10<td><b>20<tr><td><font>A<td>1<td><i>2<tr><td>B<td>3<td>4")
    assert (list(table), rows(table)) == (["Size", "10", "20"], [["A", 1, 2], ["B", 3, 4]])


def test_a_page_without_a_body_tag():
    document = parse(b"<title>T</title><nav>Menu</nav><main><p>Words</main>", "a.html")
    assert (document.title, document.text) == ("T", "Words")


def test_declared_encodings():
    assert parse("<p>Łódź".encode("iso-8859-2"), "a", "text/html; charset=ISO-8859-2").text == "Łódź"
    assert parse('<meta charset="cp1250"><p>Łódź'.encode("cp1250"), "a.html").text == "Łódź"
    assert parse(b"<p>caf\xc3\xa9 \xff", "a", "text/html; charset=utf-8").text == "café \ufffd"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("<table>" + "<tr><th colspan=1000 rowspan=9999>x" * 2000, "Merged cells"),
        ("<div>" * 5000 + "deep", "too deeply"),
    ],
    ids=["spans", "depth"],
)
def test_refusals(body, reason):
    with pytest.raises(ToolError, match=reason):
        page(body)


def test_a_relative_link_that_begins_with_http():
    assert page('<a href="http-guide.html">Guide</a>').links == {
        "Guide": "https://example.org/a/http-guide.html"
    }


def test_forms_and_source():
    document = page(
        '<p>Trains<nav><form action="find" method=post><input name=q value=x><select name=day>'
        "<option value=1>Mon<option selected>Tue</select><input type=submit></form></nav>"
    )
    [form] = document.forms
    assert [(field["name"], field["value"]) for field in form["fields"]] == [("q", "x"), ("day", "Tue")]
    assert ".forms[0] POST https://example.org/a/find: q, day" in str(document)
    assert "<option selected>" in document.html


@pytest.mark.parametrize(
    "script",
    [
        '<script type="application/json">{"items": [{"name": "Zo\\u00eb", "n": 4}]}</script>',
        '<script>var a = [{x}]; window.STATE = {"items": [{"name": "Zoë", "n": 4}]}; start()</script>',
    ],
)
def test_a_page_that_scripts_draw(script):
    document = page(f"<div id=app>Loading…</div>{script}")
    assert "drawn by scripts" in document.notes[0]
    assert ("Loading" in document.text, "Zoë" in document.text) == (False, True)
    assert rows(document.tables[0]) == [["Zoë", 4]]


def test_a_short_page_with_a_script_is_just_short():
    document = page("<p>Loading docks open at six.</p><script>count()</script>")
    assert (document.text, document.notes) == ("Loading docks open at six.", ())


def test_struck_words_and_the_numbers_of_a_list():
    items = "<ol start=3><li>Pets<ol><li>Cats</ol><li>Rent<li value=9>Keys</ol><ul><li>Map</ul>"
    text = page(f"<p>Now <del>20</del><ins>15</ins></p>{items}").text
    assert text == "Now ~~20~~15\n3. Pets\n1. Cats\n4. Rent\n9. Keys\n- Map"
