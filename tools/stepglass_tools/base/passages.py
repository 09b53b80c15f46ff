"""The passages of a text that hold a phrase or its words, best first. The sandbox imports this."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stepglass_tools.base.text import clip

AROUND = 250
NEAR = 200  # characters within which all the words must stand
_HEADING = re.compile(r"(?m)^#{1,6} (.+)")
_LINE_END = re.compile(r"\n")
# In a PDF, a line that starts in lower case goes on from the one before.
_PRINTED_LINE_END = re.compile(r"\n(?![a-zß-ÿа-я])")
_SENTENCE_END = re.compile(r"[.!?]\s+(?=[^a-z\d])|。")
_CONTENTS_LINE = re.compile(r"(?:\. ?){5}")
_SMALL_WORDS = frozenset({"a", "an", "and", "for", "in", "is", "of", "on", "the", "to"})


class Passage(NamedTuple):
    start: int
    end: int


def pattern_of(phrase: str) -> re.Pattern[str]:
    """In any letter case, spacing and Unicode form, and with either apostrophe."""
    forms = dict.fromkeys(unicodedata.normalize(form, phrase) for form in ("NFC", "NFD"))
    exact = "|".join(r"\s+".join(map(re.escape, form.split())) for form in forms)
    return re.compile(re.sub("['’]", "['’]", exact) or "(?!)", re.IGNORECASE)


def find_passages(text: str, phrase: str, most: int) -> list[str]:
    exact = pattern_of(phrase)
    passages = list(_passages(text, (match.span() for match in exact.finditer(text)), 0))
    gaps = zip([0, *(p.end for p in passages)], [*(p.start for p in passages), len(text)], strict=True)
    if any_word := _words_of(phrase):
        passages += [
            one for low, high in gaps for one in _passages(text, _near(any_word, text, low, high), low)
        ]
        passages.sort()
    whole = re.compile(rf"(?<!\w)(?:{exact.pattern})(?!\w)", re.IGNORECASE)

    def rank(passage: Passage) -> tuple[int, ...]:
        words = text[passage.start : passage.end]
        count = len(whole.findall(words))
        is_title = count and (words.startswith("#") or len(words) < len(phrase) + 12)
        return (
            not _CONTENTS_LINE.search(words),
            bool(count),
            bool(exact.search(words)),
            is_title,
            min(count, 3),
        )

    headings = list(_HEADING.finditer(text)) if passages else []
    starts = [heading.start() for heading in headings]
    found = []
    for number, (start, end) in enumerate(sorted(passages, key=rank, reverse=True)[:most], 1):
        labels = [f"{number} of {len(passages)}"] if len(passages) > 1 else []
        if section := bisect_right(starts, start):
            labels.append(clip(headings[section - 1][1], 60))
        words = text[start:end].strip()
        found.append(f"[{', '.join(labels)}] {words}" if labels else words)
    if found and len(passages) > most:
        found[-1] += f"\n[{len(passages) - most} more: find(phrase, most={len(passages)}) gives all.]"
    return found


def _passages(text: str, spans: Iterable[tuple[int, int]], earliest: int) -> Iterator[Passage]:
    for start, end in spans:
        if end > earliest:
            yield (passage := _around(text, start, end, earliest))
            earliest = passage.end


def _words_of(phrase: str) -> re.Pattern[str] | None:
    """Any of the phrase's words, with any ending, each in a group of its own."""
    given = re.findall(r"\d+(?:[.,]\d+)*|\w+", unicodedata.normalize("NFC", phrase).lower())
    words = sorted(set(given) - _SMALL_WORDS, key=len, reverse=True)
    stems = [
        rf"({re.escape(word)})\b" if len(word) < 3 or word[-1].isdigit() else f"({word.removesuffix('s')})"
        for word in words
    ]
    return re.compile(rf"\b(?:{'|'.join(stems)})", re.IGNORECASE) if len(stems) > 1 else None


def _near(words: re.Pattern[str], text: str, low: int, high: int) -> Iterator[tuple[int, int]]:
    """Stretches that have all the words, in any order."""
    latest: dict[int | None, int] = {}
    for match in words.finditer(text, low, high):
        latest[match.lastindex] = match.start()
        if len(latest) == words.groups and match.end() - (start := min(latest.values())) <= NEAR:
            yield start, match.end()
            latest.clear()


def _around(text: str, start: int, end: int, earliest: int) -> Passage:
    """The line or paragraph; of a long one, whole sentences, or else whole words."""
    line_end = _PRINTED_LINE_END if text.startswith("# Page 1\n") else _LINE_END
    low, high = max(start - AROUND, earliest), min(end + AROUND, len(text))
    if breaks := [mark.end() for mark in line_end.finditer(text, low, start + 1) if mark.end() <= start]:
        low = breaks[-1]
    elif low > earliest:
        sentence = _SENTENCE_END.search(text, low, start + 1)
        low = sentence.end() if sentence else text.find(" ", low, start) + 1 or low
    if mark := line_end.search(text, end, high):
        high = mark.start()
    elif high < len(text):
        ends = [sentence.start() + 1 for sentence in _SENTENCE_END.finditer(text, end, high)]
        high = ends[-1] if ends else space if (space := text.rfind(" ", end, high)) > 0 else high
    return Passage(min(low, start), high)
