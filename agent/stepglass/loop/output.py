"""A step's printed output. The page and the model each get a head and a tail; the page's are longer."""

import re
import threading
from collections.abc import Callable

from stepglass.core import events as ev
from stepglass.core.console import overwritten, without_colours

PAGE_CHARS, PAGE_LINES = 30_000, 500  # for each of head and tail
MODEL_CHARS, MODEL_LINES = 6_000, 100  # for both together
LINE = re.compile(r".*\n|.+")  # a carriage return begins no new one


def _first(text: str, chars: int, lines: int) -> str:
    """Cut at the end of a line, unless that would waste half of the room."""
    kept = "".join(LINE.findall(text[:chars])[:lines])
    whole_lines = kept[: kept.rfind("\n") + 1]
    return whole_lines if kept != text and len(whole_lines) > len(kept) // 2 else kept


def _last(text: str, chars: int, lines: int) -> str:
    kept = "".join(LINE.findall(text[-chars:])[-lines:])
    whole_lines = kept.partition("\n")[2]
    begins_in_line = kept != text and text[-len(kept) - 1] != "\n"
    return whole_lines if begins_in_line and len(whole_lines) > len(kept) // 2 else kept


def _gap(head: str, tail: str, chars: int, lines: int) -> str:
    """Says what stood between head and tail in a text of that size."""
    chars -= len(head) + len(tail)
    lines -= head.count("\n") + tail.count("\n")
    start = "" if head.endswith("\n") else "\n"
    return f"{start}[… {lines:,} lines, {chars:,} characters cut …]\n" if chars else ""


def shorten(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    head, tail = _first(text, chars * 2 // 3, chars), _last(text, chars // 3, chars)
    return head + _gap(head, tail, len(text), text.count("\n")) + tail


class _Ends:
    """The head and the tail of a growing text."""

    def __init__(self) -> None:
        self.head = self.rest = ""
        self.chars = self.lines = 0

    def add(self, text: str) -> str:
        """Returns the part that went into the head."""
        room = PAGE_CHARS - len(self.head), max(0, PAGE_LINES - self.lines)
        fits = "" if self.rest else _first(text, *room)
        self.chars += len(text)
        self.lines += text.count("\n")
        self.head += fits
        self.rest = _last(self.rest + text[len(fits) :], PAGE_CHARS, PAGE_LINES)
        return fits


class StepOutput:
    def __init__(self, emit: Callable[[ev.InStep], object]) -> None:
        self._emit = emit
        self._lock = threading.RLock()
        self._page, self._told = _Ends(), _Ends()

    def write(self, text: str) -> None:
        with self._lock:
            self.tell(text)
            if fits := self._page.add(text):
                self._emit(ev.Output(text=fits))
            if fits != text:
                self._emit(ev.Tail(text=self.tail))

    def end_section(self) -> None:
        """Before something is shown, so that what was printed earlier stays above it."""
        with self._lock:
            if tail := self.tail:
                self._emit(ev.Tail(text=""))
                self._emit(ev.Output(text=tail))
                self._page = _Ends()

    def tell(self, text: str) -> None:
        """For the model alone, where the user sees the thing itself."""
        with self._lock:
            self._told.add(without_colours(text))

    @property
    def tail(self) -> str:
        page = self._page
        return _gap(page.head, page.rest, page.chars, page.lines) + page.rest

    def for_model(self, chars: int, lines: int = MODEL_LINES) -> str:
        told = self._told
        kept = told.head + told.rest
        is_whole = len(kept) == told.chars
        text = overwritten(kept)
        size = told.chars - (len(kept) - len(text))
        if is_whole and size <= chars and told.lines <= lines:
            return text.rstrip()
        head = _first(text if is_whole else overwritten(told.head), chars * 2 // 3, lines * 2 // 3)
        tail = _last(text[len(head) :] if is_whole else overwritten(told.rest), chars // 3, lines // 3)
        return (head + _gap(head, tail, size, told.lines) + tail).rstrip()
