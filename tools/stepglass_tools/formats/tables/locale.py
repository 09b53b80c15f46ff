"""How a document writes numbers and dates, as far as its language tells."""

import re
from dataclasses import dataclass

_COMMA = re.compile(
    "af|az|be|bg|bs|ca|cs|da|de|el|eo|es|et|eu|fi|fr|gl|hr|hu|hy|id|is|it|ka|kk|lt|lv|mk|nb|nl|nn|no|pl|pt|ro"
    "|ru|sk|sl|sq|sr|sv|tr|uk|uz|vi"
)
_POINT = re.compile(
    "en|simple|ja|zh|ko|th|he|hi|bn|ta|te|ms|tl|sw|ur|ga|cy|..-(ch|li)|es-(mx|us|pr|gt|do|pa)"
)
_DAY_FIRST_ENGLISH = ("en-gb", "en-au", "en-nz", "en-ie", "en-in")
# Common words that belong to one language of these only.
_WORDS = {
    "en": "the|and|of|with|from|for|by|that",
    "de": "der|und|für|mit|nicht|von|auf|wurde",
    "fr": "les|et|dans|pour|une|sur|avec",
    "it": "della|che|degli|delle|sono",
    "pt": "não|uma|dos|foi|pelo",
    "nl": "het|een|voor|zijn|niet",
    "ru": "и|на|что|для|по",
}
_LANGUAGE = {word: code for code, words in _WORDS.items() for word in words.split("|")}
_EAST_ASIAN = re.compile("[ぁ-ん가-힣的年]")  # These languages all write numbers alike.


@dataclass(frozen=True)
class Locale:
    decimal: str = ""  # the language's decimal mark
    usual: str = ""  # the format's decimal mark, which is weaker evidence
    day_first: bool | None = None


def locale_of(text: str, language: str = "") -> Locale:
    """By the declared language or, failing that, by the text's words."""
    tag = (language or _language_of(text)).lower().replace("_", "-")
    code = tag.partition("-")[0]
    comma = bool(_COMMA.fullmatch(code))
    point = _POINT.fullmatch(tag) or _POINT.fullmatch(code)
    day_first = True if comma or tag in _DAY_FIRST_ENGLISH else None
    return Locale("." if point else "," if comma else "", day_first=day_first)


def _language_of(text: str) -> str:
    found = [_LANGUAGE[word] for word in text[:10_000].split() if word in _LANGUAGE]
    found += ["ja"] * len(_EAST_ASIAN.findall(text, 0, 10_000))
    commonest = max(set(found), key=found.count, default="")
    return commonest if found.count(commonest) >= max(2, 0.75 * len(found)) else ""
