import docx
import pptx
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from stepglass_tools.formats.parse import parse
from tests.stepglass_tools.formats.samples import rows, saved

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
