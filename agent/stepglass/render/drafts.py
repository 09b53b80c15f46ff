"""A reply as it streams into the page. Until code comes, it may be a thought or the answer."""

import re
from collections.abc import Callable, Iterator

CODE_OR_THINKING = re.compile(r"(?:```|~~~)(?:i?py|tool_)|</?(?:code|think|tool_call|execute)", re.IGNORECASE)
SECOND_PARAGRAPH = re.compile(r"\S\s*\n\n\s*\S.{20}", re.DOTALL)
LONGEST_THOUGHT = 300  # characters; the prompt asks for a short one
SPANS_PARAGRAPHS = ("```", "~~~", "$$")


class Draft:
    """Words that outgrow a thought are drawn as the answer, each paragraph as Markdown once it is whole."""

    def __init__(self, step: int, as_html: Callable[[str], str]) -> None:
        self._step, self._as_html = step, as_html
        self._text = ""
        self._drawn: int | None = None  # how much is drawn as Markdown; None while it is a thought
        self._has_code = False

    def patches(self, piece: str) -> Iterator[tuple[str, str, str]]:
        draft, said, saying = (f"{self._step}.{name}" for name in ("draft", "said", "saying"))
        if not self._has_code:
            self._text += piece
            self._has_code = bool(CODE_OR_THINKING.search(self._text[-len(piece) - 12 :]))
        if self._has_code and self._drawn is not None:
            self._drawn, piece = None, self._text
            yield "set", draft, ""
        if self._drawn is None:
            if self._has_code or not (
                len(self._text) > LONGEST_THOUGHT or SECOND_PARAGRAPH.search(self._text)
            ):
                yield "text", draft, piece
                return
            self._drawn, piece = 0, self._text
            slots = f'<div data-slot="{said}"></div><div data-slot="{saying}" dir="auto"></div>'
            yield "set", draft, f'<div class="sg-talk">{slots}</div>'
        if "\n\n" in self._text[-len(piece) - 1 :]:
            whole, gap, piece_after = self._text[self._drawn :].rpartition("\n\n")
            if gap and not any(whole.count(mark) % 2 for mark in SPANS_PARAGRAPHS):
                self._drawn, piece = self._drawn + len(whole + gap), piece_after
                yield "add", said, self._as_html(whole)
                yield "put", saying, ""
        yield "text", saying, piece
