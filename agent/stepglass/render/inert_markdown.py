"""Writes prose out again as Markdown in which no HTML takes effect and no remote image loads, in any viewer.

It is written from the tree that the page draws, so a viewer finds no mark that the page took as text.
"""

import re
from collections.abc import Callable, Iterable
from urllib.parse import quote

from markdown_it.tree import SyntaxTreeNode

from stepglass.core import prose
from stepglass.core.references import REMOTE
from stepglass.loop.context import fenced
from stepglass.render.maths import with_percents

ENTITIES = {"<": "&lt;", "&": "&amp;"}
MARKS = re.compile(
    r"[\\`*\[\]|~$<]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[ \t]*[-+=#>]|^[ \t]*\d+[.)](?!\S)|!\Z", re.M
)
WRAPPERS = {"strong": "**", "em": "*", "s": "~~"}
FileUrl = Callable[[str], str | None]  # the address of a link's target


def escaped(text: str) -> str:
    """Plain text that reads the same as Markdown."""
    text = MARKS.sub(
        lambda found: ENTITIES.get(found[0]) or f"{found[0][:-1]}\\{found[0][-1]}", text.replace("\r", "")
    )
    return re.sub(r"(?m)^[ \t]+", lambda found: "&nbsp;" * len(found[0]), text).replace("\n", "  \n")


def formula(latex: str, display: bool) -> str:
    # A viewer that knows no maths reads this as Markdown too.
    safe = " ".join(with_percents(latex).split()).replace("<", r"\lt ").replace("![", "! [").replace("`", "'")
    return f"$${safe}$$" if display else f"${safe.strip()}$"


def table(rows: Iterable[Iterable[str]]) -> str:
    """The cells are Markdown already."""
    head, *body = ([re.sub(r"\s*\n", "<br>", cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))


def file_link(label: str, name: str, url: str, embed: bool) -> str:
    """Viewers print a Markdown link to anything but a picture in full, base64 and all."""
    if embed and url.startswith(("data:image/png", "data:image/jpeg", "data:image/gif", "data:image/webp")):
        return f"![{label}]({url})"
    if not url.startswith("data:"):
        return f"[{label}]({url})"
    name = re.sub(r"[^\w. (),+-]", "_", name.partition("#")[0].rpartition("/")[2])
    if embed and url.startswith("data:image"):
        return f'<img alt="{name}" src="{url}">'
    return f'<a download="{name}" href="{url}">{label}</a>'


def inert(text: str, file_url: FileUrl = lambda target: None) -> str:
    tokens = prose.parse(text)
    return fenced(text, "text") if tokens is None else _blocks(SyntaxTreeNode(tokens), file_url)


def _blocks(parent: SyntaxTreeNode, file_url: FileUrl, between: str = "\n\n") -> str:
    return between.join(_block(node, file_url) for node in parent.children)


def _block(node: SyntaxTreeNode, file_url: FileUrl) -> str:
    match node.type:
        case "heading":
            return f"{node.markup} {_inline(node, file_url)}"
        case "blockquote":
            return re.sub(r"(?m)^", "> ", _blocks(node, file_url))
        case "bullet_list" | "ordered_list":
            return _blocks(node, file_url, "\n")
        case "list_item":
            marker = f"{node.info}{node.markup} "
            return marker + _blocks(node, file_url).replace("\n", "\n" + " " * len(marker))
        case "fence" | "code_block":
            language = node.info.strip() if re.fullmatch(r"[\w+#-]*", node.info.strip()) else None
            code = fenced(node.content.removesuffix("\n"), language or "")
            return code if language is not None else f"{escaped(node.info)}\n\n{code}"
        case "table":
            rows = (row for section in node.children for row in section.children)
            return table(
                [re.sub(r"(?<!\\)\|", r"\\|", _inline(cell, file_url)) for cell in row.children]
                for row in rows
            )
        case "math_block":
            return formula(node.content, display=True)
        case "hr":
            return "***"
    return _inline(node, file_url)


def _inline(node: SyntaxTreeNode, file_url: FileUrl) -> str:
    inner = "".join(_inline(child, file_url) for child in node.children)
    match node.type:
        case "text":
            return escaped(node.content).replace(
                "&nbsp;", " ", len(node.content) - len(node.content.lstrip(" \t"))
            )
        case "softbreak" | "hardbreak":
            return "  \n"
        case "code_inline":
            # Viewers differ on where a code span ends, so one with a mark that could act is written as a tag.
            return (
                f"<code>{escaped(node.content)}</code>"
                if re.search(r"[`<\[]", node.content)
                else f"`{node.content}`"
            )
        case "math_inline":
            return formula(node.content, node.meta["display"])
        case "link" | "image":
            target = str(node.attrs.get("href", node.attrs.get("src")))
            if REMOTE.match(target):
                return f"[{inner or escaped(target)}]({quote(target, safe='%/:?#&=+@,;~', errors='replace')})"
            if url := file_url(target):
                return file_link(inner, target, url, embed=node.type == "image")
            return f"{inner} (not available: {escaped(target)})"
    wrapper = WRAPPERS.get(node.type, "")
    return f"{wrapper}{inner}{wrapper}"
