"""Prepares a file for anydoc, which knows no superscripts, slide numbers, page headers or Word comments."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lxml import etree

from stepglass_tools.formats.archive import open_zip, parse_xml
from stepglass_tools.formats.office.charts import chart_rows
from stepglass_tools.formats.tables.grid import Grid
from stepglass_tools.formats.text import raised, tidy

# A noncharacter, which no text has. It starts a slide's title, and ends the name of a chart.
MARK = "\ufdd0"
_PICTURES = re.compile(r"(?i)\.(?:png|jpe?g|gif|bmp|tiff?|[ew]mf|mp[34]|wav|mov|wmv|[ot]tf|odttf)$")
_CHART = (
    '<chartSpace xmlns="http://schemas.openxmlformats.org/drawingml/2006/chart"><chart><plotArea>'
    "<barChart><ser><cat><strRef><strCache><pt idx='0'><v>{name}</v></pt></strCache></strRef></cat>"
    "<val><numRef><numCache><pt idx='0'><v>0</v></pt></numCache></numRef></val></ser></barChart>"
    "</plotArea></chart></chartSpace>"
)
_RAISED_RTF = re.compile(rb"(\\super\b(?:\s*\\[a-z]+-?\d*)*\s+)(\d+)(?=\s*[}\\])")


@dataclass
class Package:
    content: bytes
    title: str = ""
    lines: list[str] = field(default_factory=list)  # to follow the text
    paragraphs: list[list[str]] = field(default_factory=list)  # as runs; the text must have them all
    charts: dict[str, Grid] = field(default_factory=dict)


def prepared(content: bytes, kind: str) -> Package:
    if kind == "rtf":
        return Package(_RAISED_RTF.sub(lambda found: found[1] + _rtf(raised(found[2].decode())), content))
    if kind in ("doc", "ppt"):
        return Package(content)
    package, archive, copy = Package(b""), open_zip(content), io.BytesIO()
    with zipfile.ZipFile(copy, "w") as target:
        for part in archive.NameToInfo:
            data = b"" if _PICTURES.search(part) else archive.read(part)
            if part.endswith((".xml", "html", ".htm")):
                try:
                    data = _part(package, part, parse_xml(data)) or data
                except (etree.XMLSyntaxError, ValueError) as error:  # anydoc may still make sense of it
                    if "chart" in part:
                        package.lines.append(f"[The chart in {part} could not be read: {error}]")
            target.writestr(part, data)
    package.content, package.lines = copy.getvalue(), list(dict.fromkeys(package.lines))
    return package


def _rtf(text: str) -> bytes:
    return b"{\\uc0 %b}" % "".join(f"\\u{ord(letter)} " for letter in text).encode()


def _part(package: Package, part: str, root: Any) -> bytes | None:
    """The part as anydoc should see it, if that differs."""
    tag = etree.QName(root).localname
    if tag == "chartSpace" and root.find(".//{*}ser") is not None:
        name, rows = f"chart {len(package.charts)}", chart_rows(root)
        titles = filter(
            None, map(_paragraphs, root.iter("{*}title"))
        )  # the chart's own, and those of its axes
        package.charts[name] = Grid(rows, "; ".join(titles), marked=1, raw=rows)
        return _CHART.format(name=name + MARK).encode()
    if part == "docProps/core.xml":
        package.title = tidy(root.findtext("{*}title") or "")
    if tag in ("hdr", "ftr", "comments", "cmLst", "document-styles"):
        etree.strip_elements(root, "{*}Fallback", with_tail=False)  # a text box again, for old programs
        package.lines += _margins(root)
        return None
    if tag not in ("document", "footnotes", "endnotes", "sld", "dataModel", "document-content", "html"):
        return None
    for comment in list(root.iter("{*}annotation")) if tag == "document-content" else ():
        package.lines.append(f"Comment by {comment.findtext('{*}creator')}: {_paragraphs(comment)}")
        comment.clear(keep_tail=True)
    for text in _superscripts(root):
        text.text = raised(text.text or "")
    runs = ([t.text for t in paragraph.iterfind("{*}r/{*}t") if t.text] for paragraph in root.iter("{*}p"))
    package.paragraphs += filter(None, runs)
    if tag == "sld":
        _name_slide(root)
    for page in root.iterfind(".//{*}presentation/{*}page"):
        etree.strip_elements(page, "{*}page-number", with_tail=False)
        _name_page(page)
    return bytes(etree.tostring(root))


def _margins(root: Any) -> Iterator[str]:
    places = {"hdr": "Header", "header": "Header", "ftr": "Footer", "footer": "Footer"}
    for element in root.iter(*(f"{{*}}{tag}" for tag in (*places, "comment", "cm"))):
        author = next((f" by {value}" for key, value in element.items() if key.endswith("}author")), "")
        if words := _paragraphs(element) or element.findtext("{*}text"):
            yield f"{places.get(etree.QName(element).localname, 'Comment')}{author}: {words}"


def _paragraphs(element: Any) -> str:
    etree.strip_elements(element, "{*}instrText", "{*}delText", "{*}posOffset", "{*}align", with_tail=False)
    for gap in element.iter("{*}tab", "{*}br", "{*}s", "{*}p"):
        gap.tail = f" {gap.tail or ''}"
    outer = (
        p for p in element.iter("{*}p") if next(p.iterancestors("{*}p"), None) in (None, element.getparent())
    )
    return tidy(" ".join("".join(paragraph.itertext()) for paragraph in outer))


def _superscripts(root: Any) -> Iterator[Any]:
    """The elements that hold raised text, in each of these formats."""
    yield from root.iter("{*}sup") if root.tag.endswith("html") else ()
    for style in root.iter("{*}vertAlign", "{*}position"):
        if any(re.fullmatch(r"superscript|[5-9]|\d\d", value) for value in style.values()):  # in half points
            yield from style.getparent().getparent().iterchildren("{*}t")
    for style in root.iterfind(".//{*}rPr[@baseline]"):
        if not style.get("baseline").startswith(("0", "-")):
            yield from style.getparent().iterchildren("{*}t")
    names = {
        value
        for style in root.iter("{*}text-properties")
        if any(key.endswith("text-position") and re.match("super|[1-9]", v) for key, v in style.items())
        for key, value in style.getparent().items()
        if key.endswith("}name")
    }
    yield from (span for span in root.iter("{*}span") if names.intersection(span.values())) if names else ()


def _name_slide(slide: Any) -> None:
    """Puts the mark and the title in a shape of their own, before all others."""
    shapes = slide.find("{*}cSld/{*}spTree")
    if shapes is None:
        return
    title = ""
    for role in shapes.iterfind("{*}sp/{*}nvSpPr/{*}nvPr/{*}ph"):
        if role.get("type") in ("title", "ctrTitle"):
            shape = next(role.iterancestors("{*}sp"))
            title = _paragraphs(shape)
            shapes.remove(shape)
            break
    own = etree.QName(slide).namespace
    drawing = own.replace("presentationml", "drawingml")
    shape = parse_xml(
        f'<sp xmlns="{own}"><txBody><p xmlns="{drawing}"><r><t/></r></p></txBody></sp>'.encode()
    )
    shape.find(".//{*}t").text = MARK + title + (" (hidden)" if slide.get("show") in ("0", "false") else "")
    shapes.insert(0, shape)


def _name_page(page: Any) -> None:
    """The same for OpenDocument slides."""
    frame = next((frame for frame in page.iterchildren("{*}frame") if "title" in frame.values()), None)
    title = "" if frame is None else _paragraphs(frame)
    if frame is not None:
        page.remove(frame)
    draw = etree.QName(page).namespace
    box = etree.SubElement(etree.SubElement(page, f"{{{draw}}}frame"), f"{{{draw}}}text-box")
    etree.SubElement(box, f"{{{draw.replace('drawing', 'text')}}}p").text = MARK + title
    page.insert(0, box.getparent())
