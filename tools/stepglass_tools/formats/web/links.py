"""Where a page leads: its links and its forms."""

from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urljoin, urlsplit

from stepglass_tools.formats.text import tidy
from stepglass_tools.formats.web.boilerplate import Element, text_of


def base_of(page: Element, url: str) -> str:
    return _joined(url, page.xpath("string(head/base/@href)"))


def links_of(page: Element, base: str) -> dict[str, str]:
    """All of them, since the next page is often named in the navigation only."""
    links: dict[str, str] = {}
    targets: dict[str, set[str]] = {}  # for the same words
    origin = ""
    with suppress(ValueError):
        origin = "{}://{}".format(*urlsplit(base)) if base else ""
    for link in page.iter("a"):
        target = link.get("href", "").strip()
        if not target or target[0] == "#" or not (words := tidy(text_of(link))[:120]):
            continue
        if target[0] == "/":  # the usual case, and urljoin is slow
            target = (
                f"{origin.partition(':')[0] or 'https'}:{target}" if target[1:2] == "/" else origin + target
            )
        elif not target.startswith(("https://", "http://")):
            if target[:11].lower().startswith(("javascript:", "data:")):
                continue
            target = _joined(base, target)
        if target not in (known := targets.setdefault(words, set())):
            known.add(target)
            links[words if len(known) == 1 else f"{words} ({len(known)})"] = target
    return links


def forms_of(page: Element, base: str) -> list[dict[str, Any]]:
    return [
        {
            "action": _joined(base, form.get("action", "").strip()),
            "method": form.get("method", "get").upper(),
            "fields": [
                _field(one) for one in form.iter("input", "select", "textarea", "button") if one.get("name")
            ],
        }
        for form in page.iter("form")
    ]


def _field(element: Element) -> dict[str, Any]:
    kind = element.get("type", "text").lower() if element.tag == "input" else element.tag
    field = {"name": element.get("name"), "type": kind, "value": element.get("value", "")}
    if kind == "textarea":
        field["value"] = text_of(element)
    elif kind in ("checkbox", "radio"):
        field["checked"] = element.get("checked") is not None
    elif kind == "select":
        options = list(element.iter("option"))
        values = [option.get("value", tidy(text_of(option))) for option in options]
        chosen = (
            value for value, one in zip(values, options, strict=True) if one.get("selected") is not None
        )
        field["value"] = next(chosen, values[0] if values else "")
        field["options"] = dict(zip(values, (tidy(text_of(option)) for option in options), strict=True))
    return field


@lru_cache(1000)
def _joined(base: str, target: str) -> str:
    try:
        return urljoin(base, target)
    except ValueError:
        return target
