"""Scanned pages. The libraries are large, so only a process that reads a scan imports them."""

import re
from typing import Any

from stepglass_tools.formats.limits import THREADS
from stepglass_tools.formats.pdf.page import Letter
from stepglass_tools.formats.text import Content

UNREAD = "[A picture that was not read]"
LONGER_SIDE = 1800  # pixels
# For each page's number, its phrases: left, top, right and bottom in points, and the text.
Scans = dict[int, list[tuple[float, float, float, float, str]]]


def unread_pages(text: str) -> list[int]:
    return [int(number) for number in re.findall(rf"(?m)^# Page (\d{{1,6}})\n{re.escape(UNREAD)}", text)]


def recognise(content: Content, numbers: list[int]) -> Scans:
    import cv2
    import pypdfium2 as pdfium
    from rapidocr import RapidOCR

    cv2.setNumThreads(0)
    threads = {"EngineConfig.onnxruntime.intra_op_num_threads": THREADS}
    engine: Any = RapidOCR(params={"Global.log_level": "critical", **threads})
    pdf = pdfium.PdfDocument(bytes(content))
    scans: Scans = {}
    for number in (number for number in numbers if 0 < number <= len(pdf)):
        page = pdf[number - 1]
        scale = LONGER_SIDE / max(page.get_size())
        result = engine(page.render(scale=scale).to_pil())
        scans[number] = []
        for corners, text in zip(result.boxes / scale, result.txts, strict=True) if result.txts else ():
            (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
            scans[number].append((left, top, right, bottom, text))
    return scans


def letters_of(phrases: list[tuple[float, float, float, float, str]]) -> list[Letter]:
    letters = []
    for order, (left, top, right, bottom, text) in enumerate(phrases):
        margin = min(bottom - top, right - left) / 4  # The boxes are wider than their text.
        letters.append(Letter(left + margin, top, right - margin, bottom, text, 2 * order))
    return sorted(letters, key=lambda letter: letter.middle)
