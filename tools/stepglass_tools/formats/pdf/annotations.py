"""What was typed into a PDF's form, and its comments. Neither is part of a page's own text."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from stepglass_tools.formats.text import tidy

LABEL_POINTS, LABEL_CHARACTERS = 250, 80


class Annotation(NamedTuple):
    box: tuple[float, float, float, float]  # left, bottom, right, top
    name: str  # of a field; "" for a comment
    value: str


def annotations_on(page: Any) -> Iterator[str]:
    """As lines of text. A field's own name is often a code, so the words beside it come too."""
    found = sorted(typed_on(page), key=lambda one: (-round(one.box[3]), one.box[0]))
    text = page.get_textpage() if found else None
    for (left, bottom, right, top), name, value in found:
        if not name or text is None:
            yield f"Comment: {value}"
            continue
        before = tidy(text.get_text_bounded(left - LABEL_POINTS, bottom, left, top))[-LABEL_CHARACTERS:]
        after = tidy(text.get_text_bounded(right, bottom, right + LABEL_POINTS, top))[:LABEL_CHARACTERS]
        above = tidy(text.get_text_bounded(left, top, right, top + 12))[:LABEL_CHARACTERS]
        label = (after or before) if value.startswith("☒") else (before or above)
        yield f"Field {name}{f' (beside {label!r})' if label else ''}: {value}"


def typed_on(page: Any) -> Iterator[Annotation]:
    import pypdfium2.raw as raw

    form = page.pdf.formenv
    for number in range(raw.FPDFPage_GetAnnotCount(page.raw)):
        if not (one := raw.FPDFPage_GetAnnot(page.raw, number)):
            continue
        kind, name, value = raw.FPDFAnnot_GetSubtype(one), "", ""
        if kind == raw.FPDF_ANNOT_WIDGET:
            name, value = _field(form and form.raw, one)
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            value = _text(raw.FPDFAnnot_GetStringValue, one, b"Contents")
        box = raw.FS_RECTF()
        raw.FPDFAnnot_GetRect(one, box)
        raw.FPDFPage_CloseAnnot(one)
        if value:
            (left, right), (bottom, top) = sorted((box.left, box.right)), sorted((box.bottom, box.top))
            yield Annotation((left, bottom, right, top), name, value)


def _field(form: Any, widget: Any) -> tuple[str, str]:
    import pypdfium2.raw as raw

    kind = raw.FPDFAnnot_GetFormFieldType(form, widget) if form else -1
    if kind < 0:  # Joining PDFs often drops the list of fields, and leaves the fields.
        name, value = (_text(raw.FPDFAnnot_GetStringValue, widget, key) for key in (b"T", b"V"))
        return name or "without a name", "" if value == "Off" else value
    name = _text(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
    value = _text(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        value = f"☒ {value}" if raw.FPDFAnnot_IsChecked(form, widget) else ""
    return name or _text(raw.FPDFAnnot_GetFormFieldName, form, widget) or "without a name", value


def _text(function: Callable[..., int], *arguments: Any) -> str:
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    function(*arguments, buffer, size)
    return tidy(bytes(buffer).decode("utf-16-le", "replace"))
