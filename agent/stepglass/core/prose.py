"""How prose is read: as Markdown with formulas, less every rule that would lose a value's own marks."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

FORMULA = re.compile(
    r"\\\((?P<inline>.{1,2000}?)\\\)"
    r"|\\\[(?=[^\]]{0,2000}[\\^_=+<>/*\n])(?P<display>.{1,4000}?)\\\]"
    r"|\$\$(?P<double>[^$]{1,4000}?)\$\$"
    # Pandoc's rule, by which "$5 and $10" stays prices. Nor is it maths where words follow a number.
    r"|(?<![\w$])\$(?![\s$])(?!\d[^$\\\n]{0,1000}\s[^\W\d_]{2})(?P<single>[^$\n]{1,1000}?)(?<![\s\\])\$(?![a-zA-Z\d$]|\.\d)",
    re.DOTALL,
)
LITERAL = re.compile(
    r"(?<=[a-zA-Z0-9)\]])\*\*?(?=[a-zA-Z0-9(])|__[a-z_]{1,40}__|(?<=\b[A-Z]):\\[^\s`]+|\\\\\w[^\s`]*"
)
BOLD = re.compile(r"\*\*(?=\S)([^*\n]{1,500})(?<=\S)\*\*")
CJK = re.compile("[\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]")
# Lines that only look like a heading, a quotation or a list: "# of rows", "> 100", "5. 1. 2024", "+ 3"
VALUE_LINE = re.compile(
    r"# +[a-z\d=:]+(?:[ :]|$)|>(?:[=>]| *[-+$€£]?\.?\d)|\d+\.(?: +\d+\.|\s*$)|[-+*]\s*$"
    r"|[-+] +[$€£]?[\d.,]+ ?%?\s*$|0\d+[.)]"
)
LETTERS = re.compile(r"[\W_]+")
DEEPEST = 100

BlockRule = Callable[[StateBlock, int, int, bool], bool]


def parse(text: str) -> list[Token] | None:
    """None where Markdown would drop some of it, as it does a row's extra cells: show that as plain text."""
    tokens = parser.parse(text)
    kept = "".join(f"{token.info}{_said(token)}" for token in walk(tokens))
    return None if Counter(LETTERS.sub("", text)) - Counter(LETTERS.sub("", kept)) else tokens


def is_value(text: str) -> bool:
    """One line that Markdown would take for a block, such as "- 5". Alone, it means what it says."""
    tokens = parser.parse(text) if "\n" not in text.strip() else []
    return not text.strip() or bool(tokens and tokens[0].type not in ("paragraph_open", "math_block"))


def targets(text: str) -> list[str]:
    """Of its links and images."""
    tokens = walk(parser.parse(text)) if "](" in text else ()
    return [str(token.attrs[name]) for token in tokens for name in ("href", "src") if name in token.attrs]


def walk(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from walk(token.children or [])


def _said(token: Token) -> str:
    return "" if token.type == "inline" else token.content + "".join(map(str, token.attrs.values()))


def _push_formula(state: StateInline | StateBlock, kind: str, found: re.Match[str]) -> None:
    token = state.push(kind, "math", 0)
    token.content = found[found.lastgroup or 0].strip()
    token.meta = {"display": found.lastgroup in ("display", "double")}


def _formula(state: StateInline, silent: bool) -> bool:
    if not (found := FORMULA.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        _push_formula(state, "math_inline", found)
    state.pos = found.end()
    return True


def _formula_block(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A formula on lines of its own, some of which may begin as a list's do."""
    if not state.src.startswith(("$$", "\\["), state.bMarks[line] + state.tShift[line]):
        return False
    lines = state.getLines(line, min(end, line + 100), state.blkIndent, False).lstrip()
    if not (found := FORMULA.match(lines)) or lines[found.end() :].partition("\n")[0].strip():
        return False
    if not silent:
        _push_formula(state, "math_block", found)
        state.line = line + found[0].count("\n") + 1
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


def _unless_a_value(rule: BlockRule) -> BlockRule:
    def careful(state: StateBlock, line: int, end: int, silent: bool) -> bool:
        start = state.bMarks[line] + state.tShift[line]
        return not VALUE_LINE.match(state.src, start, state.eMarks[line]) and rule(state, line, end, silent)

    return careful


class _Parser(MarkdownIt):
    """Leaves each link's target as it is written. Whoever renders one decides whether it may be followed."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def _parser() -> MarkdownIt:
    made = _Parser("gfm-like", {"html": False, "breaks": True, "maxNesting": DEEPEST})
    made.disable(["reference", "lheading", "entity"])
    made.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # type: ignore[union-attr]
    made.inline.ruler.before("escape", "formula", _formula)
    made.inline.ruler.before("escape", "literal", _literal)
    made.inline.ruler.before("emphasis", "cjk_bold", _cjk_bold)
    ends: Any = {"alt": ["paragraph", "blockquote"]}  # the blocks that these may interrupt
    made.block.ruler.before("fence", "formula", _formula_block, ends)
    made.block.ruler.at("heading", _unless_a_value(rules_block.heading), ends)
    made.block.ruler.at("list", _unless_a_value(rules_block.list_block), ends)
    made.block.ruler.at(
        "blockquote", _unless_a_value(rules_block.blockquote), {"alt": [*ends["alt"], "list"]}
    )
    return made


parser = _parser()
