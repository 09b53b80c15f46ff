import docx
import pptx
import pytest

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.builtin.read_file import read_file
from stepglass_tools.formats.parse import parse
from stepglass_tools.formats.reading import read_download
from tests.stepglass_tools.formats.samples import drawn_table, pdf, rows, saved, xlsx

REPORT = pdf(drawn_table([["Firm", "Jobs"], ["Acme", "12"]]))


def test_a_sheet_arrives_with_its_caption_notes_and_mixed_column(tool_context):
    tool_context.folder.add("race.xlsx", xlsx([["Runner", "Place"], ["Ann", 1], ["Bob", "DNF"], ["Cy", 2]]))
    document = read_file("race.xlsx")
    assert rows(document.tables[0]) == [["Ann", 1], ["Bob", "DNF"], ["Cy", 2]]
    assert ".tables[0] Sheet1 (3 × 2): 'Runner', 'Place'\n  Note: 'Place' has text" in str(document)


def test_libraries_and_codecs_load_in_the_confined_process(tool_context):
    word, deck = docx.Document(), pptx.Presentation()
    word.add_paragraph("東京のさとう")
    deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = "東京のさとう"
    files = {"a.docx": saved(word), "a.pptx": saved(deck), "a.txt": "東京のさとう".encode("cp932")}
    for name, content in files.items():
        assert "東京のさとう" in read_file(tool_context.folder.add(name, content)).text


def test_pdf_tables_are_read_on_first_use(tool_context):
    (tool_context.folder.root / "in").mkdir()
    (tool_context.folder.root / "in" / "a.pdf").write_bytes(REPORT)
    document = read_file("in/a.pdf")
    assert "read on first use" in str(document)
    assert document.known_tables is None
    assert rows(document.tables[0]) == [["Acme", 12]]


def test_a_download_is_saved_and_a_page_is_not(tool_context):
    tool_context.folder.add("report", b"mine")
    assert read_download(b"<a href=/b>Hi</a>", "a", "text/html", "https://a.org/").links == {
        "Hi": "https://a.org/b"
    }
    assert rows(read_download(REPORT, "report", "application/pdf").tables[0]) == [["Acme", 12]]
    assert tool_context.folder.names() == ["report", "report-2"]


@pytest.mark.parametrize(
    ("path", "reason"), [("no.csv", "no file"), ("../a", "outside"), ("a.png", "picture")]
)
def test_errors(tool_context, path, reason):
    tool_context.folder.add("a.png", b"\x89PNG\r\n")
    with pytest.raises(ToolError, match=reason):
        read_file(path)


def test_find_gives_passages_then_links():
    document = Document("T", "Intro\nSea\notters swim.\nEnd", [], links={"Sea otters": "https://a.org/"})
    assert document.find("sea OTTERS") == ["Sea\notters swim.", "[Sea otters](https://a.org/)"]
    assert document.find("whale") == document.find("") == []


def test_the_outline_stays_short():
    html = "<p>" + "word " * 50_000 + "<table><tr><th>a<th>b<tr><td>1<td>2</table>" * 300
    outline = str(parse(html.encode(), "a.html"))
    assert len(outline) < 3000
    assert outline.endswith("240 more tables")


def test_a_document_can_be_taken_for_its_text():
    document = Document("T", "One two", [])
    assert "two" in document
    assert (document[:3], document.split(), document["title"]) == ("One", ["One", "two"], "T")
    with pytest.raises(AttributeError, match="title, text, tables"):
        _ = document.content


def test_a_named_encoding_overrules_the_guess(tool_context):
    name = tool_context.folder.add("a.csv", "town,n\nWrocław,1\n".encode("cp1250"))
    assert "encoding=" in str(read_file(name))
    table = read_file(name, encoding="cp1250").tables[0]
    assert (rows(table), table.attrs["notes"]) == ([["Wrocław", 1]], [])
    with pytest.raises(ToolError, match="no encoding 'polish'"):
        read_file(name, encoding="polish")
