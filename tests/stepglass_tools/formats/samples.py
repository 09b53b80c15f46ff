"""Small files, built where they are needed."""

import io
import zipfile

import openpyxl

from stepglass_tools.formats.parse import parse


def csv_table(text, name="data.csv"):
    return parse(text.encode(), name).tables[0]


def page(body, language="en"):
    html = f'<html lang="{language}"><head><title>Test</title></head><body>{body}</body></html>'
    return parse(html.encode(), "page.html", "text/html; charset=utf-8", "https://example.org/a/b")


def rows(table):
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


def notes(table):
    return " ".join(table.attrs["notes"])


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def xlsx(*sheets, merged=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, lines in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Sheet{number}")
        for line in lines:
            sheet.append(line)
    for cells in merged:
        book.worksheets[0].merge_cells(cells)
    return saved(book)


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def drawn_table(lines, ruled=True):
    """PDF drawing commands for a table. None continues the cell on its left."""
    commands = []
    for down, line in enumerate(lines):
        for across, text in enumerate(line):
            x, y = 50 + 120 * across, 700 - 20 * down
            if text is not None:
                width = 240 if line[across + 1 : across + 2] == [None] else 120
                commands.append(f"{x} {y} {width} 20 re S " * ruled + drawn_text(text, x + 4, y + 6))
    return "\n".join(commands)


def drawn_text(text, x=50, y=760):
    return f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n"


def pdf(*pages, options="", trailer="", font=""):
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    font = f"/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica {font} >> >> >>"
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    for commands in pages:
        contents = f"/Contents {len(objects) + 2} 0 R"
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 800 800] {font} {contents} {options} >>")
        objects.append(f"<< /Length {len(commands)} >>\nstream\n{commands}\nendstream")
    text, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(text)}\n%%EOF"
    return (text + index + end).encode()
