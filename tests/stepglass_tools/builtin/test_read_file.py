import io
from email.message import EmailMessage

import docx
import pptx
import pypdfium2
import pytest

from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError
from stepglass_tools.builtin.read_file import read_file
from stepglass_tools.formats.parse import parse
from stepglass_tools.formats.reading import read_download
from tests.scripted import code
from tests.stepglass_tools.formats.samples import drawn_table, drawn_text, pdf, rows, saved, xlsx
from tests.talk import ask, printed

REPORT = pdf(drawn_table([["Firm", "Jobs"], ["Acme", "12"]]))


def test_a_sheet_arrives_with_its_caption_notes_and_mixed_column(tool_context):
    tool_context.folder.add("race.xlsx", xlsx([["Runner", "Place"], ["Ann", 1], ["Bob", "DNF"], ["Cy", 2]]))
    document = read_file("race.xlsx")
    assert rows(document.tables[0]) == [["Ann", 1], ["Bob", "DNF"], ["Cy", 2]]
    assert ".tables[0] Sheet1 (3 × 2): 'Runner', 'Place'\n  Note on .tables[0]: 'Place' has text" in str(
        document
    )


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
    assert rows(table) == [["Wrocław", 1]]
    assert "guess" not in str(read_file(name, encoding="cp1250"))
    with pytest.raises(ToolError, match="no encoding 'polish'"):
        read_file(name, encoding="polish")


@pytest.mark.slow
def test_a_scan_is_read_by_ocr_and_marked(tool_context):
    lines = [["Firm", "Jobs"], ["Acme", "12"], ["Bolt", "30"], ["Cog", "7"]]
    page = pypdfium2.PdfDocument(pdf(drawn_text("Harbour report") + drawn_table(lines)))[0]
    page.render(scale=2).to_pil().save(scan := io.BytesIO(), "PDF")
    document = read_file(tool_context.folder.add("scan.pdf", scan.getvalue()))
    assert document.text.startswith("# Page 1\n[Read by OCR]\nHarbour report")
    assert rows(document.tables[0]) == [["Acme", 12], ["Bolt", 30], ["Cog", 7]]
    assert "OCR" in document.notes[0]
    assert "not read: page 1" in parse(scan.getvalue(), "scan.pdf").notes[0]


def test_mail_with_attachments(tool_context):
    mail = EmailMessage()
    mail["Subject"], mail["From"] = "Café order", "ann@example.org"
    mail.set_content("It comes to 64.50 €.", cte="base64")
    mail.add_alternative("<p>It comes to <b>64.50</b> €.", subtype="html")
    mail.add_attachment(REPORT, maintype="application", subtype="pdf", filename="report.pdf")
    mail.add_attachment(b"\x89PNG\r\n", maintype="image", subtype="png", filename="../logo.png")
    name = tool_context.folder.add("order.eml", bytes(mail))
    document = read_file(name)
    assert (document.title, document.text.count("It comes to 64.50 €.")) == ("Café order", 1)
    assert rows(document.tables[0]) == [["Acme", 12]]
    assert tool_context.folder.names() == ["logo.png", "order.eml", "report.pdf"]
    read_file(name)
    assert "report-2.pdf" not in tool_context.folder.names()


def test_grids_of_a_long_file_are_read_on_first_use_as_the_file_was(tool_context):
    name = tool_context.folder.add("a.csv", ("town,n\n" + 'Łódź,"1,000"\n' * 9000).encode("iso-8859-2"))
    document = read_file(name, encoding="iso-8859-2")
    assert document.known_grids is None
    assert (len(document.grids[0]), document.grids[0][1]) == (9001, ["Łódź", "1,000"])


def test_a_table_of_several_megabytes_arrives_whole_and_can_be_changed(tool_context):
    lines = "".join(f"{n},Firm {n},2024-03-15\n" for n in range(150_000))
    document = read_file(tool_context.folder.add("a.csv", f"n,firm,day\n{lines}".encode()))
    [table] = document.tables
    assert document.text.endswith(lines)
    assert table["firm"].tolist() == [f"Firm {n}" for n in range(150_000)]
    table.loc[0, "n"] = 7
    assert table["n"].sum() == sum(range(150_000)) + 7


def test_an_empty_file_is_called_empty(tool_context):
    with pytest.raises(ToolError, match="is empty"):
        read_file(tool_context.folder.add("a.csv", b""))


def test_a_name_in_another_unicode_form(tool_context):
    (tool_context.folder.root / "e\u0301te\u0301").mkdir()
    (tool_context.folder.root / "e\u0301te\u0301" / "caf\xe9.txt").write_text("found")
    assert read_file("\xe9t\xe9/cafe\u0301.txt").text == "found"


@pytest.mark.parametrize("sandbox", [{}, {"sandbox": "monty"}], ids=["box", "monty"])
def test_a_guess_reaches_the_model_once(make_app, model, sandbox):
    chat = make_app(**sandbox).create("local")
    chat.files.work.add("a.csv", b"item;n\nTea;1.234\nJam;5.678\n")
    chat.files.work.add("a.pdf", REPORT)
    steps = ["d = read_file('a.csv')", "print(read_file('a.csv'))", "print(read_file('a.pdf').grids, d.html)"]
    model.say(*map(code, steps), code("final_answer(1)"))
    assert "[[['Firm', 'Jobs'], ['Acme', '12']]]" in printed(ask(chat))
    said = [str(message).count("stays text") for message in model.requests[-1]["messages"]]
    assert [count for count in said if count] == [1, 1]
