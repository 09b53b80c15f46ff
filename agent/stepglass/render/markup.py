"""Untrusted text as HTML in which nothing of it takes effect."""

import re
from collections.abc import Callable, Sequence
from html import escape
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String, Text

from stepglass.core.events import Media
from stepglass.core.files import kind_of
from stepglass.core.projections import file_size
from stepglass.core.types import Table

HIGHLIGHT_CHARS = 30_000
CLASSES = {Comment: "c", Keyword: "k", Operator.Word: "k", String: "s", Number: "n", Name.Builtin: "f"}
CLASSES |= {Name.Function: "f", Name.Class: "f", Name.Decorator: "f"}
NUMBER = re.compile(r"[-+]?[\d,.]+(e[-+]?\d+)?|nan|NaN|")
ABSOLUTE = re.compile(r"(https?://|mailto:)", re.IGNORECASE)
FORMULA = re.compile(
    r"\\\(.{1,500}?\\\)|\\\[(?=[^\]]{0,500}[\\^_=]).{1,500}?\\\]|\$\$.{1,500}?\$\$", re.DOTALL
)
LITERAL = re.compile(r"(?<=[a-zA-Z0-9)\]])\*\*?(?=[a-zA-Z0-9(])|__[a-z_]{1,40}__|(?<=\b[A-Z]):\\[^\s`]+")
BOLD = re.compile(r"\*\*(?=\S)([^*\n]{1,500})(?<=\S)\*\*")
CJK = re.compile("[\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]")
_lexer = PythonLexer()


def code_block(source: str, highlight: bool = True, buttons: str = "") -> str:
    plain = not highlight or len(source) > HIGHLIGHT_CHARS
    lines = [""]
    for _, token, text in [(0, Text, source)] if plain else _lexer.get_tokens_unprocessed(source):
        style = next((name for kind, name in CLASSES.items() if token in kind), None)
        for index, piece in enumerate(text.split("\n")):
            if index:
                lines[-1] += "\n"
                lines.append("")
            lines[-1] += f'<span class="{style}">{escape(piece)}</span>' if style and piece else escape(piece)
    body = "".join(f'<span class="line">{line}</span>' for line in lines)
    tools = f'<div class="sg-tools">{buttons}<button data-do="copy">Copy</button></div>'
    return f'<div class="sg-code">{tools}<code>{body}</code></div>'


def markdown(text: str, file_url: Callable[[str], str | None]) -> str:
    """`file_url` gives the address of a file in the working folder, for links that name one."""
    return f'<div class="sg-prose" dir="auto">{_markdown.render(text, {"file_url": file_url})}</div>'


def _address(target: object, env: Any) -> str:
    link = str(target)
    return link if ABSOLUTE.match(link) else env["file_url"](unquote(link)) or ""


def _anchor(address: str) -> str:
    return f'<a href="{escape(address)}" target="_blank" rel="noopener noreferrer">' if address else "<a>"


def _link(_: Any, tokens: Sequence[Any], index: int, options: Any, env: Any) -> str:
    return _anchor(_address(tokens[index].attrs["href"], env))


def _image(_: Any, tokens: Sequence[Any], index: int, options: Any, env: Any) -> str:
    """A remote image would tell its host what the model put in the address, so it is only a link."""
    target, label = str(tokens[index].attrs["src"]), escape(tokens[index].content)
    address = _address(target, env)
    if address and not ABSOLUTE.match(target) and kind_of(target) == "picture":
        return f'<img src="{escape(address)}" alt="{label}">'
    return f"{_anchor(address)}{label or escape(target)} (image)</a>"


def _fence(_: Any, tokens: Sequence[Any], index: int, options: Any, env: Any) -> str:
    return code_block(tokens[index].content.removesuffix("\n"), tokens[index].info.lower().startswith("py"))


def _formula(state: StateInline, silent: bool) -> bool:
    """LaTeX is shown as it was written, where Markdown would eat its backslashes and underscores."""
    if not (found := FORMULA.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("code_inline", "code", 0).content = found[0]
    state.pos = found.end()
    return True


def _literal(state: StateInline, silent: bool) -> bool:
    """2*3*4, __init__.py and C:\\_x mean what they say."""
    if not (found := LITERAL.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _cjk_bold(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space beside **「this」**, and Japanese has none."""
    found = BOLD.match(state.src, state.pos, state.posMax)
    if not found or not CJK.search(found[0]):
        return False
    if not silent:
        end, (state.pos, state.posMax) = state.posMax, found.span(1)
        state.push("strong_open", "strong", 1)
        state.md.inline.tokenize(state)
        state.push("strong_close", "strong", -1)
        state.posMax = end
    state.pos = found.end()
    return True


_markdown = MarkdownIt("gfm-like", {"html": False, "breaks": True})
_markdown.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # type: ignore[union-attr]
_markdown.inline.ruler.before("escape", "formula", _formula)
_markdown.inline.ruler.before("escape", "literal", _literal)
_markdown.inline.ruler.before("emphasis", "cjk_bold", _cjk_bold)
for _rule, _render in (("link_open", _link), ("image", _image), ("fence", _fence)):
    _markdown.add_render_rule(_rule, _render)


def table(shown: Table) -> str:
    numeric = [all(NUMBER.fullmatch(cell) for cell in column) for column in zip(*shown.rows, strict=False)]

    def row(tag: str, cells: list[str]) -> str:
        classes = [' class="num"' if is_number else "" for is_number in numeric] or [""] * len(cells)
        return "<tr>" + "".join(
            f"<{tag}{c}>{escape(v)}</{tag}>" for c, v in zip(classes, cells, strict=False)
        )

    rows, columns = shown.shape
    part = f", the first {len(shown.rows):,} rows shown" if len(shown.rows) < rows else ""
    body = "".join(row("td", cells) for cells in shown.rows)
    return (
        f'<figure class="sg-table"><div><table><thead>{row("th", shown.columns)}</thead><tbody>{body}</tbody>'
        f"</table></div><figcaption>{rows:,} × {columns:,}{part}</figcaption></figure>"
    )


def media(item: Media, url: str) -> str:
    name, address = escape(item.name), escape(url)
    label = f"{name} <small>{file_size(item.size)}</small>"
    download = f'<a class="sg-file" href="{address}" download="{name}">{label}</a>'
    if item.kind == "picture":
        return (
            f'<a class="sg-picture" href="{address}" download="{name}"><img src="{address}" alt="{name}"></a>'
        )
    if item.kind == "audio":
        return f'<audio controls preload="metadata" src="{address}"></audio>{download}'
    return download
