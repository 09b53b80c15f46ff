"""Bytes as text, and text without what a reader does not see."""

import re
import unicodedata

import charset_normalizer

from stepglass_tools.base.errors import ToolError

# What programs save undeclared text in. Rarer code pages would only add wrong choices.
# With "ascii" among them, the library would stop at the first Asian one that fits, such as Korean for "°C".
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_32", "cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256"),
    *("cp932", "cp949", "cp950", "gb18030"),
]
_COMMONNESS = {"utf_8": 1000, "cp1252": 0.09, "cp932": 0.04}
_UNSEEN = re.compile("[\x00\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_RAISED = str.maketrans("0123456789-−+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁺")
_FOOTNOTE = re.compile(
    r"\s?\[(?:\d{1,3}|[a-z]{1,2}|[A-Z]|(?:[Nn]ote|nb|[a-zA-Z]|Anm\.|注釈?) ?\d{1,3}|citation needed)\]"
    r"|(?<=\S\S)\s?[*†‡§]{1,4}$|(?<=[^\W\d]{4})[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3}$"
)


def decode(content: bytes, charset: str = "") -> tuple[str, str]:
    """The text, and the encoding that it was read in."""
    if charset:
        return content.decode(charset, "replace").removeprefix("\ufeff"), charset
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=100)
    best = max(matches, key=_likelihood, default=None)
    if best is None or best.chaos > (2 if _commonest(best) == "utf_8" else 0.5):
        raise ToolError(
            "This is not text, nor a format that can be read: CSV, xlsx, xls, ods, "
            "PDF, docx, pptx, HTML, JSON or zip. Open it in code with a library for its format."
        )
    return str(best), _commonest(best)


def _commonest(match: charset_normalizer.CharsetMatch) -> str:
    """Of the encodings that give this same text."""
    return max(match.could_be_from_charset, key=lambda name: _COMMONNESS.get(name, 0))


def _likelihood(match: charset_normalizer.CharsetMatch) -> float:
    """`best()` would read the UTF-8 of "3 €" as Japanese, and the cp1252 of "año" as "ańo"."""
    commonness = _COMMONNESS.get(_commonest(match), 0)
    return commonness + match.multi_byte_usage + 0.3 * match.coherence - match.chaos


def tidy(text: str) -> str:
    """One line with single spaces."""
    if not text.isascii() or "\x00" in text:
        text = unicodedata.normalize("NFC", _UNSEEN.sub("", text))
    return " ".join(text.split())


def raised(text: str) -> str:
    """A superscript. Its digits must not join the number before it."""
    if re.fullmatch(r"[-−+]?\d+", text.strip()):
        return text.translate(_RAISED)
    return f"[{text}]" if re.fullmatch("[a-z]", text) else text


def printed_cell(text: str) -> str:
    """A cell of a page, where lines wrap and footnotes are marked."""
    if "\n" in text:  # 12 above 345 is not 12 345.
        text = re.sub(r"(?<=\d) *\n\s*(?=\d{3}\b)", "; ", text)
    text = tidy(text)
    if "[" not in text and text[-1:] not in "*†‡§⁰¹²³⁴⁵⁶⁷⁸⁹":
        return text
    return _FOOTNOTE.sub("", text).strip() or text
