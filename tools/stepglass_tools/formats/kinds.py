"""Which format a file has. Only its first bytes and its names are looked at, so the server may ask."""

import re
from pathlib import PurePosixPath

_SIGNATURES = {
    "pdf": rb"\s*%PDF-",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    "compound": rb"\xd0\xcf\x11\xe0",
    "rtf": rb"\{\\rtf",
    "gz": rb"\x1f\x8b\x08",
    "bz2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "tar": rb".{257}ustar[\x00 ]",
    "parquet": rb"PAR1[\x00-\x1f]",
    "arrow": rb"ARROW1\x00|\xff\xff\xff\xff..\x00\x00",
    "sqlite": rb"SQLite format 3\x00",
    "xml sheet": rb"(?:\xef\xbb\xbf)?\s*(?:<[?!][^>]*>\s*)*<(?:\w+:)?Workbook\s[^>]*office:spreadsheet",
    "picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\x00|MM\x00\*"
    rb"|BM....\x00{4}|....ftyp(?:hei|avif)",
    "audio": rb"RIFF....WAVE|ID3[\x02-\x04]|\xff[\xfb\xf3\xf2]|OggS\x00|fLaC|\x00...ftyp|\x1a\x45\xdf\xa3",
}
_SUFFIXES = {
    "html": (".html", ".htm", ".xhtml"),
    "csv": (".csv", ".tsv", ".tab", ".psv"),
    "json": (".json", ".jsonl", ".ndjson", ".jsonld", ".geojson"),
    "eml": (".eml", ".mht", ".mhtml"),
    "damaged": (".pdf", ".xlsx", ".xlsm", ".ods", ".docx", ".pptx", ".odt", ".epub", ".zip", ".parquet"),
}
_MEDIA_TYPES = {"html": "html", "csv": "csv", "tab-separated": "csv", "json": "json", "rfc822": "eml"}
_MARKUP = re.compile(
    rb"(?is)(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body|table)\b"
)


def format_of(content: bytes, name: str, media_type: str = "") -> str:
    start = content[:1024]
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    suffix = PurePosixPath(name).suffix.lower()
    by_name = next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes), "")
    by_type = next((kind for word, kind in _MEDIA_TYPES.items() if word in media_type.lower()), "")
    if by_type == "html" and by_name in ("csv", "json") and not start.lstrip().startswith(b"<"):
        return by_name  # Many servers call everything HTML.
    if not by_type and _MARKUP.match(start) and suffix in ("", ".xls", ".doc", ".php", ".aspx"):
        return "html"
    if suffix == ".pdf" and b"%PDF-" in start:  # Readers allow some bytes before it.
        return "pdf"
    return by_type or by_name or ("csv" if suffix == ".xls" else "text")
