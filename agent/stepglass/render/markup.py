"""Prose and the parts of an answer as HTML in which nothing of theirs takes effect."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from stepglass.core import events as ev
from stepglass.core import prose
from stepglass.core.files import kind_of
from stepglass.core.projections import file_size
from stepglass.core.references import REMOTE
from stepglass.core.types import Table, Text
from stepglass.render.code import code_block
from stepglass.render.maths import formula

NUMBER = re.compile(r"[-+]?[\d,.]+(e[-+]?\d+)?|nan|NaN|")
SHEETS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".feather", ".sqlite", ".db")
Links = Mapping[str, ev.Media] | None


@dataclass(frozen=True)
class Addresses:
    """Gives the URLs of an answer's files."""

    media: Callable[[ev.Media], str]
    # For prose whose files were not kept with it: the address of a link's target in the working folder.
    file: Callable[[str], str | None] = lambda target: None


def parts(shown: Iterable[ev.Part], addresses: Addresses, links: Links = None) -> str:
    drawn, after_table = [], False
    for is_file, group in groupby(shown, lambda part: isinstance(part, ev.Media) and part.kind == "file"):
        html = ""
        for part in group:
            html += _part(part, addresses, links)
            if isinstance(part, ev.Media) and part.name.lower().endswith(SHEETS):
                html += view_button(part, exact=after_table and part.name.startswith("table"))
            after_table = isinstance(part, Table)
        drawn.append(f'<div class="sg-items">{html}</div>' if is_file else html)
    return "".join(drawn)


def view_button(item: ev.Media, exact: bool = False) -> str:
    """Opens the page's viewer. `exact` is for the CSV that follows an answer's table."""
    kind, label = ("table", "Open table") if exact else ("media", "View")
    names = f'data-name="{escape(item.stored)}" data-title="{escape(item.name)}"'
    return f'<button data-do="view" data-kind="{kind}" {names}>{label}</button>'


def _part(part: ev.Part, addresses: Addresses, links: Links) -> str:
    if isinstance(part, Table):
        return table(part)
    if isinstance(part, ev.Media):
        return media(part, addresses.media(part))
    return text(part, addresses, links)


def text(part: Text, addresses: Addresses, links: Links = None) -> str:
    if part.format == "markdown" and (tokens := prose.parse(part.text)) is not None:
        html = _ProseRenderer(addresses, links).render(tokens, prose.parser.options, {})
        return f'<div class="sg-prose" dir="auto">{html}</div>'
    if part.format == "math":
        return f'<div class="sg-prose">{formula(part.text, display=True)}</div>'
    style = {"label": "sg-label", "notice": "sg-note warning"}.get(part.format, "words")
    if part.format == "plain" and "\n" in part.text:
        return f'<div class="words lines" dir="auto" tabindex="0">{escape(part.text)}</div>'
    return f'<div class="{style}" dir="auto">{escape(part.text)}</div>'


class _ProseRenderer(RendererHTML):
    """Each public method draws the tokens of its name."""

    def __init__(self, addresses: Addresses, links: Links) -> None:
        super().__init__()
        self._addresses, self._links = addresses, links

    def _file(self, target: str) -> tuple[str | None, str]:
        """The address and the name of a file of the conversation."""
        if self._links is None:
            return self._addresses.file(target), target
        kept = self._links.get(target)
        return (self._addresses.media(kept), kept.name) if kept else (None, target)

    def _anchor(self, target: str) -> str:
        if REMOTE.match(target):
            return f'<a href="{escape(target)}" target="_blank" rel="noopener noreferrer">'
        address, name = self._file(target)
        if not address:
            return f'<a class="missing" data-target="{escape(target)}">'
        place = "" if "#" in name else "".join(target.partition("#")[1:])
        return f'<a href="{escape(address + place)}" download="{escape(PurePosixPath(name).name)}">'

    def link_open(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        return self._anchor(str(tokens[index].attrs["href"]))

    def image(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        """A remote image would tell its host what the model put in the address, so it is only a link."""
        target, label = str(tokens[index].attrs["src"]), escape(tokens[index].content)
        address, name = (None, "") if REMOTE.match(target) else self._file(target)
        if address and kind_of(name) == "picture":
            return f'<img src="{escape(address)}" alt="{label}">'
        return f"{self._anchor(target)}{label or escape(target)} (image)</a>"

    def fence(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        source, language = tokens[index].content.removesuffix("\n"), tokens[index].info.strip()
        # Words after the fence that are no language's name would be lost.
        words = "" if re.fullmatch(r"[a-zA-Z][\w+#-]*|", language) else f"<p>{escape(language)}</p>"
        return words + code_block(source, language.lower().startswith("py"))

    def list_item_open(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        """Each keeps its own number, where Markdown would count on from the first."""
        number = tokens[index].info
        return f'<li value="{int(number)}">' if number else "<li>"

    def math_inline(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        return formula(tokens[index].content, tokens[index].meta["display"])

    math_block = math_inline


def table(shown: Table, caption: str = "") -> str:
    numeric = [all(NUMBER.fullmatch(cell) for cell in column) for column in zip(*shown.rows, strict=False)]

    def row(tag: str, cells: list[str]) -> str:
        classes = [' class="num"' if is_number else "" for is_number in numeric] or [""] * len(cells)
        return "<tr>" + "".join(
            f"<{tag}{c}>{escape(v)}</{tag}>" for c, v in zip(classes, cells, strict=False)
        )

    body = "".join(row("td", cells) for cells in shown.rows)
    return (
        f'<figure class="sg-table"><div tabindex="0"><table><thead>{row("th", shown.columns)}</thead>'
        f"<tbody>{body}</tbody></table></div><figcaption>{caption or shown.caption}</figcaption></figure>"
    )


def media(item: ev.Media, url: str) -> str:
    name, address = escape(item.name), escape(url)
    link = f'href="{address}" download="{escape(PurePosixPath(item.name).name)}"'
    download = f'<a class="sg-file" {link}>{name} <small>{file_size(item.size)}</small></a>'
    match item.kind:
        case "picture":
            return f'<a class="sg-picture" {link} title="{name}"><img src="{address}" alt="{name}"></a>'
        case "audio":
            player = f'<audio controls preload="metadata" src="{address}"></audio>'
            return f'<div class="sg-items">{player}{download}</div>'
        case "html" | "plotly":  # static/frames.js puts the frame in place of the words
            return (
                f'<sg-frame kind="{item.kind}" src="{address}" title="{name}">{escape(item.text)}</sg-frame>'
            )
    return download
