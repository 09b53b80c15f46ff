import fnmatch
import io
import zipfile
from datetime import date

import docx
import pandas as pd
import pptx
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE

from stepglass_tools.formats.parse import parse
from tests.stepglass_tools.formats.samples import rows, saved, zipped

LINES = [["Team", "Won", "Lost"], ["Reds", "3", "1"], ["", "4", ""]]
ROWS = [["Reds", 3, 1], ["Reds", 4, 4]]


def fill_and_merge(table):
    for top, line in enumerate(LINES):
        for left, text in enumerate(line):
            if text:
                table.cell(top, left).text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    table.cell(2, 1).merge(table.cell(2, 2))


def test_word():
    file = docx.Document()
    file.add_heading("Season", 2)
    file.add_paragraph("Pitch: 90 m").add_run("2").font.superscript = True
    file.add_paragraph("Results", style="Caption")
    fill_and_merge(file.add_table(3, 3))
    document = parse(saved(file), "a.docx")
    assert document.text.startswith("## Season\nPitch: 90 m²\nResults\nTeam | Won | Lost")
    assert (document.tables[0].attrs["caption"], rows(document.tables[0])) == ("Results", ROWS)


def test_slides_with_a_table_a_chart_and_notes():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Season"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "In a group"
    fill_and_merge(slide.shapes.add_table(3, 3, 0, 0, 900, 900).table)
    data = CategoryChartData()
    data.categories = ["Home", "Away"]
    data.add_series("Goals", [5, 2.5])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    slide.notes_slide.notes_text_frame.text = "Smile"
    document = parse(saved(deck), "a.pptx")
    assert document.text.startswith("# Slide 1: Season\nIn a group\n")
    assert document.text.endswith("Notes: Smile")
    assert list(map(rows, document.tables)) == [ROWS, [["Home", 5], ["Away", 2.5]]]


def edited(content, part, *replacements):
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = {name: archive.read(name) for name in archive.namelist()}
    for name in fnmatch.filter(members, part):
        for old, new in replacements:
            members[name] = members[name].replace(old.encode(), new.encode())
    return zipped(members)


def test_what_word_keeps_beside_its_paragraphs():
    file = docx.Document()
    for clause in ("Rent is due.", "Pets need consent."):
        paragraph = file.add_paragraph(clause, style="List Number")
    file.add_comment(paragraph.runs[0], "Not fish", author="Ann")
    file.add_paragraph("FORMULA").add_run("Old term").font.strike = True
    file.sections[0].header.paragraphs[0].text = "Ref. QX-5"
    file.sections[0].footer.paragraphs[0].text = "Pay in 21 days"
    formula = ("<w:r><w:t>FORMULA</w:t></w:r>", "<m:oMath><m:r><m:t>25+3d</m:t></m:r></m:oMath>")
    assert set(parse(edited(saved(file), "word/document.xml", formula), "a.docx").text.splitlines()) == {
        *("1. Rent is due.", "2. Pets need consent.", "25+3d~~Old term~~"),
        *("Comment by Ann: Not fish", "Header: Ref. QX-5", "Footer: Pay in 21 days"),
    }


def test_strict_word_and_a_paragraph_in_an_unknown_place():
    file = docx.Document()
    file.add_paragraph("The ferry leaves.")
    strict = [
        (f"schemas.openxmlformats.org/{part}/2006/", f"purl.oclc.org/ooxml/{part}/")
        for part in ("wordprocessingml", "officeDocument")
    ]
    odd = ("</w:body>", "<w:odd><w:p><w:r><w:t>Bring coins.</w:t></w:r></w:p></w:odd></w:body>")
    text = parse(edited(saved(file), "*", odd, *strict), "a.docx").text
    assert [text.count(words) for words in ("The ferry leaves.", "Bring coins.")] == [1, 1]


def deck_with(kind, data, *replacements):
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_chart(kind, 0, 0, 9, 9, data)
    return parse(edited(saved(deck), "ppt/charts/*.xml", *replacements), "a.pptx")


def test_a_scatter_chart_keeps_each_x():
    data = XyChartData()
    data.add_series("Oak").add_data_point(5, 1.234)
    data.add_series("Elm").add_data_point(7, 30)
    assert rows(deck_with(XL_CHART_TYPE.XY_SCATTER, data).tables[0]) == [[5, 1.234, "Oak"], [7, 30, "Elm"]]


def test_odd_charts():
    data = CategoryChartData()
    data.categories = [date(2024, 1, 1), date(2024, 2, 1)]
    data.add_series("kg", [11, 22])
    odd = deck_with(XL_CHART_TYPE.PIE, data, ("pieChart", "pie3DChart"), (">22<", ">#N/A<"))
    assert rows(odd.tables[0]) == [[pd.Timestamp("2024-01-01"), 11], [pd.Timestamp("2024-02-01"), None]]
    broken = deck_with(XL_CHART_TYPE.PIE, data, ("</c:chartSpace>", "<"))
    assert broken.text.startswith("# Slide 1")
    assert "could not be read" in broken.text


def test_rtf_odt_and_epub():
    assert parse(rb"{\rtf1\ansi Caf\'e9: 90 m{\super 2}\par}", "a.doc").text == "Café: 90 m²"
    names = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "text"))
    body = "<office:body><office:text><text:p>At nine</text:p></office:text></office:body>"
    odt = {
        "mimetype": "application/vnd.oasis.opendocument.text",
        "content.xml": f"<office:document-content {names}>{body}</office:document-content>",
    }
    assert parse(zipped(odt), "a.odt").text == "At nine"
    epub = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfile full-path="a.opf"/></container>',
        "a.opf": '<package><manifest><item id="a" href="a.xhtml" media-type="application/xhtml+xml"/>'
        '</manifest><spine><itemref idref="a"/></spine></package>',
        "a.xhtml": "<html><body><h1>One</h1><p>10<sup>6</sup></p></body></html>",
    }
    assert parse(zipped(epub), "a.epub").text == "# One\n10⁶"


def test_a_chart_in_word_with_its_titles():
    data = CategoryChartData()
    data.categories = ["Home"]
    data.add_series("Goals", [5])
    deck = pptx.Presentation()
    chart = (
        deck.slides.add_slide(deck.slide_layouts[6])
        .shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, data)
        .chart
    )
    chart.chart_title.text_frame.text, chart.value_axis.axis_title.text_frame.text = "Season", "per game"
    with zipfile.ZipFile(file := io.BytesIO(saved(docx.Document())), "a") as archive:
        archive.writestr("word/charts/chart1.xml", chart.part.blob)
    for content in (file.getvalue(), saved(deck)):
        assert parse(content, "a").text.endswith("Chart: Season; per game\nCategory | Goals\nHome | 5")
