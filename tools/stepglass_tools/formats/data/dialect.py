"""How a delimited file separates and quotes its fields."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.tables.cells import Row

SEPARATORS = "\t;|,"  # The comma is last, since it also occurs inside numbers.


def is_tabbed(text: str) -> bool:
    """Spreadsheets save tab-separated tables as .txt."""
    lines = [line for line in text[:20_000].splitlines()[:50] if line.strip()]
    widths = Counter(line.count("\t") for line in lines if "\t" in line.lstrip("\t"))
    return max(widths.values(), default=0) >= max(2, 0.7 * len(lines))


def reader_of(text: str, separator: str, strict: bool = False, quote: str | None = '"') -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict, quotechar=quote)


def separator_of(text: str) -> str:
    """The one that gives most lines the same number of fields."""
    scores = {}
    for separator in SEPARATORS:
        rows = [row for row in islice(reader_of(text[:200_000], separator), 300) if row]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        score = max(widths.values(), default=0)
        if score and len(rows[0]) == 1:
            numbers = all(re.fullmatch(r"-?[\d.]+(,\d+)?", separator.join(row)) for row in rows[1:])
            if numbers or 4 * score < len(rows) or score == 1:
                score = 0  # one column, in which the mark occurs
        # A header that this separator splits like the data outweighs a list inside one field.
        scores[separator] = widths.total() + (len(rows[0]) > 1) if score else 0
    best = max(scores, key=lambda separator: scores[separator])
    if scores[best]:
        return best
    return "\t" if re.search(r'(?m)^[^"\n]*,', text[:200_000]) else ","


def has_row_numbers(text: str, separator: str) -> bool:
    """R writes no name, and no empty field, above its row numbers."""
    if not text.startswith('"') or f'\n"1"{separator}' not in text:
        return False
    head, *rows = islice(reader_of(text, separator), 6)
    is_numbered = all(row[:1] == [str(n)] and len(row) == len(head) + 1 for n, row in enumerate(rows, 1))
    return is_numbered and any(row[-1] for row in rows)


def rows_of(text: str, separator: str) -> list[Row]:
    rows: list[Row] = []
    reader, line = reader_of(text, separator, strict=True), 0
    try:
        for row in reader:
            rows.append(row)
            line = reader.line_num
    except csv.Error as error:
        if separator == "\t":  # Many such files quote nothing, and a quotation mark is just text.
            return list(reader_of(text, separator, quote=None))
        if reader.line_num > line + 1 or "end of data" in str(error):
            raise ToolError(
                f"A quotation mark on line {line + 1} is not closed properly, so rows would run together. "
                "Mend that line, or read the file with open()."
            ) from None
        return list(reader_of(text, separator))
    return rows
