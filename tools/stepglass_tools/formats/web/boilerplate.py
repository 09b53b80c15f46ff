"""Removes from a web page what is not its content: navigation, footnote marks and hidden helpers."""

import re
from functools import lru_cache
from typing import Any

from lxml import etree

Element = Any  # lxml has no types

# Not <head>: where a page omits <body>, libxml2 leaves its content there.
_NEVER_TEXT = (
    *("script", "style", "template", "svg", "iframe", "object", "select", "textarea", "dialog", "nav"),
    *("title", "rt", "rp", "annotation", "audio", "video", "canvas"),
)
_ROLES = {"navigation", "banner", "contentinfo", "search", "dialog", "menu", "menubar", "doc-noteref"}
_CLASSES = re.compile(
    r"(?:^|\s)(?:sortkey|sorttext|noprint|navbox|navbar|vertical-navbox|catlinks|printfooter|toc|ambox"
    r"|mw-(?:editsection|cite-backlink|jump-link|indicators|ref)|sr-only|visually-?hidden|screen-reader-text"
    r"|pagelib_collapse_table_collapsed\w*|pcs-collapse-table-collapsed[\w-]*|headerlink|advert\w*|ads?"
    r"|(?:cookie|consent|gdpr)[-_]?(?:banner|notice|bar|consent|popup|modal)[\w-]*)(?:\s|$)",
    re.IGNORECASE,
)
# These names are also given to content, so they count only on something that is mostly links.
_SUSPECT = re.compile(
    r"(?:^|[\s_-])(?:nav\w*|menu|sidebar|footer|header|masthead|breadcrumbs?|share|sharing|social|related"
    r"|pagination|skip|toolbar|dropdown|portlet)(?:[\s_-]|$)",
    re.IGNORECASE,
)
_CONTAINERS = {"div", "ul", "ol", "section", "aside", "header", "footer", "table", "p", "form", "a"}
_TELLING_TAGS = {"sup", "header", "footer", "button", "noscript", "aside"}
_TELLING_ATTRIBUTES = {"class", "id", "style", "role", "hidden"}
_HIDDEN = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?<!-)color\s*:\s*transparent", re.IGNORECASE
)
_FOLDED = {"table", "thead", "tbody", "tr", "ul", "ol", "li", "section", "body"}
_NOTE_MARK = re.compile(r"\[.{1,25}\]|[*†‡]+|\d{1,2}\)")


_names_clutter = lru_cache(1000)(_CLASSES.search)
_hides = lru_cache(1000)(_HIDDEN.search)
_is_suspect = lru_cache(1000)(_SUSPECT.search)


def text_of(element: Element) -> str:
    if not len(element):
        return element.text or ""
    return etree.tostring(element, method="text", encoding="unicode", with_tail=False)


def content_of(page: Element) -> Element:
    """The element that holds the content, with everything else inside it removed."""
    etree.strip_elements(page, *_NEVER_TEXT, with_tail=False)
    size = _size(page)
    mains = [*page.iter("main")] or page.xpath("//*[@role='main']")
    root = next((main for main in mains if 4 * _size(main) > size), page)
    for element in root.iterdescendants():
        if element.tag not in _TELLING_TAGS and _TELLING_ATTRIBUTES.isdisjoint(element.keys()):
            continue
        # A wrapper with an unlucky name must not take the whole page with it.
        if _is_clutter(element) and not (element.tag in _CONTAINERS and _holds_content(element, size)):
            element.tag = "clutter"
    etree.strip_elements(root, "clutter", with_tail=False)
    return root


def _size(element: Element) -> int:
    text = text_of(element)
    return len(text) - sum(map(text.count, " \n\t"))


def _holds_content(element: Element, size: int) -> bool:
    return next(element.iter("h1", "main"), None) is not None or 2 * _size(element) > size > 500


def _is_clutter(element: Element) -> bool:
    tag = element.tag
    names = element.get("class", "")
    if tag == "sup":
        is_link = any(link.get("href", "").startswith("#") for link in element.iter("a"))
        return is_link or "reference" in names or bool(_NOTE_MARK.fullmatch(text_of(element).strip()))
    if tag in ("header", "footer"):
        if next(element.iterancestors("article", "section", "main", "blockquote", "figure"), None) is None:
            return True
    elif tag in ("button", "noscript"):
        in_heading = next(element.iterancestors("th", "h2", "h3", "h4", "dt"), None) is not None
        return not in_heading and element.find(".//table") is None
    if _hides(element.get("style", "")) or element.get("hidden") is not None:
        # Tables and sections are folded until a tap, while a hidden span is a sort key or padding.
        return tag not in _FOLDED and next(element.iter("table", "li", "h2", "h3"), None) is None
    if (_names_clutter(names) and tag not in ("td", "th")) or element.get("role") in _ROLES:
        return True
    if tag == "aside" or (tag in _CONTAINERS and (_is_suspect(names) or _is_suspect(element.get("id", "")))):
        is_data = tag != "aside" and next(element.iter("th"), None) is not None and "nav" not in names
        return not is_data and 2 * sum(map(_size, element.iter("a"))) > _size(element)
    return False
