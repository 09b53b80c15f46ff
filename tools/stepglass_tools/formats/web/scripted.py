"""What a page keeps for its scripts, which are never run."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from stepglass_tools.formats.web.boilerplate import Element

DRAWN = "This page is drawn by scripts, which are not run, so its content is missing. .html has its source."
PARTLY_DRAWN = "Parts of this page may be filled in by scripts, which are not run. .html has its source."
THIN = 2000  # characters; a page with fewer may have its substance in its scripts
_WAITING = re.compile(
    r"(?im)^\W*(?:(?:loading|please wait|just a moment|lädt|wird geladen|chargement|cargando"
    r"|読み込み中|加载中)(?:[\w ]{0,25}(?:\.\.\.|…)|\.?)"
    r"|.{0,80}(?:enable|turn on|requires?|activate) javascript.{0,80})$"
)
_ASSIGNMENT = re.compile(r"([\w$.]{1,60})\s*=\s*(?=\{\s*\"|\[\s*[{\[])")
_APP_ROOT = "//div[(@id='root' or @id='app' or @id='__next' or @id='__nuxt') and not(*)] | //app-root[not(*)]"


def scripts_of(page: Element) -> list[tuple[str, str, str]]:
    """Each script's type, id and text."""
    return [(one.get("type", "").lower(), one.get("id", ""), one.text or "") for one in page.iter("script")]


def without_placeholders(page: Element, text: str) -> tuple[str, str]:
    """The text of a page that has scripts, and what to say of them, if anything."""
    if len(text) > 10 * THIN:
        return text, ""
    rest, count = _WAITING.subn("", text)
    if len(rest.strip()) < 100 and (count or not text or page.xpath(_APP_ROOT)):
        return f"[{DRAWN}]\n{rest.strip()}".strip(), DRAWN
    return (f"[{PARTLY_DRAWN}]\n{text}", PARTLY_DRAWN) if count else (text, "")


def data_in(scripts: list[tuple[str, str, str]], is_thin: bool) -> Iterator[tuple[str, Any]]:
    """Each piece of JSON and its name. Beside a full text, metadata and variables are only noise."""
    decoder = json.JSONDecoder(strict=False)
    for kind, name, code in scripts:
        if kind == "application/json" or (is_thin and "json" in kind):
            with suppress(ValueError, RecursionError):
                yield name or kind, decoder.decode(code)
        elif is_thin:
            end = 0
            for _ in range(50):  # Minified code has countless assignments.
                if not (found := _ASSIGNMENT.search(code, end)):
                    break
                end = found.end()
                with suppress(ValueError, RecursionError):
                    value, end = decoder.raw_decode(code, end)
                    yield found[1], value
