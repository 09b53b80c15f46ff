"""Bytes as text, and text without what a reader does not see."""

import codecs
import mmap
import re
import unicodedata

import chardet
import numpy as np

from stepglass_tools.base.errors import ToolError

Content = bytes | mmap.mmap  # A saved file is mapped, not copied.

PART = 2**16
# chardet's "modern web" and ISO 8859-2. With all that it knows, it misreads twice as many files.
_ENCODINGS = """
    ascii utf-8 utf-8-sig utf-16 utf-16-be utf-16-le utf-32 utf-32-be utf-32-le
    cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp1258 cp874 tis-620 iso8859-2 koi8-r koi8-u
    big5hkscs gb18030 cp949 euc_kr cp932 shift_jis_2004 euc_jis_2004
    iso2022_jp_2 iso2022_jp_2004 iso2022_jp_ext
""".split()  # noqa: SIM905
_UNSEEN = re.compile("[\x00\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
RAISED = str.maketrans("0123456789-−+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁺")
_FOOTNOTE = re.compile(
    r"\s?\[(?:\d{1,3}|[a-z]{1,2}|[A-Z]|(?:[Nn]ote|nb|[a-zA-Z]|Anm\.|注釈?) ?\d{1,3}|citation needed)\]"
    r"|(?<=\S\S)\s?[*†‡§]{1,4}$|(?<=[^\W\d]{4})[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3}$"
)


def encoding_of(content: Content) -> str:
    """chardet looks at the start of what it is given, so it is given the first part that is not ASCII."""
    codes = np.frombuffer(content, np.uint8)
    start = next(
        (start for start in range(0, len(codes), PART) if codes[start : start + PART].max() > 127), None
    )
    telling = content[:PART] if start is None else content[start : start + 4 * PART]
    guess = chardet.detect(telling, include_encodings=_ENCODINGS, prefer_superset=True, compat_names=False)
    if not (encoding := guess["encoding"]):
        raise ToolError(
            "This is not text, nor a format that can be read. Open it in code with a library for its "
            "format or, if it is text with control characters, give read_file an encoding=."
        )
    return "utf-8" if start is None and encoding == "cp1252" else encoding  # ASCII is both.


def decode(content: Content, charset: str = "") -> tuple[str, str]:
    """The text, and the encoding that it was read in."""
    encoding = charset or encoding_of(content)
    return str(content, encoding, "replace").removeprefix("\ufeff"), encoding


def codec_named(charset: str) -> str:
    """The codec for a charset that a page or a message declares; "" if there is none."""
    try:
        name = codecs.lookup(charset).name
    except LookupError:
        return ""
    # They mean the Windows supersets by these names.
    return {"iso8859-1": "cp1252", "ascii": "cp1252", "shift_jis": "cp932", "gb2312": "gb18030"}.get(
        name, name
    )


def tidy(text: str) -> str:
    """One line with single spaces."""
    if not text.isascii() or "\x00" in text:
        text = unicodedata.normalize("NFC", _UNSEEN.sub("", text))
    return " ".join(text.split())


def raised(text: str) -> str:
    """A superscript. Its digits must not join the number before it."""
    if re.fullmatch(r"[-−+]?\d+", text.strip()):
        return text.translate(RAISED)
    return f"[{text}]" if re.fullmatch("[a-z]", text) else text


def printed_cell(text: str) -> str:
    """A cell of a page, where lines wrap and footnotes are marked."""
    if "\n" in text:  # 12 above 345 is not 12 345.
        text = re.sub(r"(?<=\d) *\n\s*(?=\d{3}\b)", "; ", text)
    text = tidy(text)
    if "[" not in text and text[-1:] not in "*†‡§⁰¹²³⁴⁵⁶⁷⁸⁹":
        return text
    return _FOOTNOTE.sub("", text).strip() or text
