"""The practice set's attachments, made from its data."""

import io
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

Rows = Sequence[Sequence[Any]]


def workbook(sheets: Mapping[str, Rows]) -> bytes:
    import openpyxl

    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(file)
    return file.getvalue()


def csv(rows: Rows) -> bytes:
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def page(title: str, tables: Mapping[str, Rows]) -> bytes:
    def line(tag: str, cells: Sequence[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>\n"

    body = "".join(
        f"<h2>{heading}</h2>\n<table>\n{line('th', rows[0])}"
        f"{''.join(line('td', row) for row in rows[1:])}</table>\n"
        for heading, rows in tables.items()
    )
    menu = '<nav><a href="/">Home</a> <a href="/about">About</a></nav>'
    head = f'<!doctype html>\n<html lang="en">\n<head><meta charset="utf-8"><title>{title}</title></head>'
    return f"{head}\n<body>\n{menu}\n<main>\n<h1>{title}</h1>\n{body}</main>\n</body>\n</html>\n".encode()


def pdf(pages: Sequence[tuple[Sequence[str], Rows]]) -> bytes:
    """Each page has lines of text, and perhaps a ruled table below them."""
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure
    from matplotlib.transforms import Bbox

    file = io.BytesIO()
    with PdfPages(file) as document:
        for lines, rows in pages:
            figure = Figure(figsize=(8.3, 11.7))
            for number, line in enumerate(lines):
                figure.text(0.1, 0.92 - 0.025 * number, line, size=11, weight="normal" if number else "bold")
            if rows:
                axes = figure.add_axes((0.1, 0.8 - 0.025 * len(rows), 0.8, 0.025 * len(rows)))
                axes.axis("off")
                axes.table([list(map(str, row)) for row in rows], bbox=Bbox.unit(), cellLoc="left")
            document.savefig(figure)
    return file.getvalue()


def _canvas(width: int, height: int) -> tuple[Any, Any]:
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (width, height), "white")
    return image, ImageDraw.Draw(image)


def _png(image: Any) -> bytes:
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def sign(lines: Sequence[str]) -> bytes:
    image, draw = _canvas(520, 40 + 60 * len(lines))
    for number, line in enumerate(lines):
        draw.text((30, 25 + 60 * number), line, fill="black", font_size=40)
    return _png(image)


def discs(colours: Sequence[str]) -> bytes:
    image, draw = _canvas(420, 20 + 100 * -(-len(colours) // 4))
    for number, colour in enumerate(colours):
        draw.circle((60 + 100 * (number % 4), 60 + 100 * (number // 4)), 36, fill=colour)
    return _png(image)


def bars(title: str, heights: Mapping[str, int]) -> bytes:
    image, draw = _canvas(40 + 120 * len(heights), 360)
    draw.text((20, 12), title, fill="black", font_size=24)
    for number, (label, height) in enumerate(heights.items()):
        left = 40 + 120 * number
        draw.rectangle((left, 310 - 250 * height // max(heights.values()), left + 80, 310), fill="steelblue")
        draw.text((left + 40, 330), label, fill="black", font_size=22, anchor="mm")
    return _png(image)
