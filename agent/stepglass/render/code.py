"""Code and what it printed, as HTML."""

import re
from html import escape

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String, Text
from rich.ansi import AnsiDecoder
from rich.console import Console
from rich.style import Style
from rich.terminal_theme import TerminalTheme

from stepglass.core.console import overwritten

HIGHLIGHT_CHARS = 30_000
CLASSES = {Comment: "c", Keyword: "k", Operator.Word: "k", String: "s", Number: "n", Name.Builtin: "f"}
CLASSES |= {Name.Function: "f", Name.Class: "f", Name.Decorator: "f"}
# Black and white are greys, and all are mid-tones, to be read on a light or a dark page.
ANSI = [
    (120, 120, 128),
    (220, 70, 70),
    (30, 150, 80),
    (180, 130, 10),
    (70, 125, 235),
    (180, 80, 200),
    (20, 150, 165),
    (130, 130, 138),
]
_theme = TerminalTheme((255, 255, 255), (120, 120, 128), ANSI)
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


def log(text: str) -> str:
    """With its carriage returns and colour codes honoured."""
    text = overwritten(text)
    if "\x1b" not in text:
        return escape(text)
    decoder, console = AnsiDecoder(), Console()

    def css(style: Style) -> str:
        """Nearer to the page's own text, for contrast."""
        mixed = r"color: color-mix(in srgb, \1 70%, currentColor)"
        return re.sub(r"(?<!-)color: (#\w+)", mixed, style.get_html_style(_theme))

    def coloured(line: str) -> str:
        return "".join(
            f'<span style="{css(style)}">{escape(words)}</span>' if style else escape(words)
            for words, style, _ in decoder.decode_line(line).render(console)
        )

    return "\n".join(map(coloured, text.split("\n")))
