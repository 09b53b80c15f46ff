"""How large an input may be. Memory and time are limited too, by the process that parses."""

import os

from stepglass_tools.base.errors import ToolError

MOST_BYTES = 500 * 2**20  # also once unpacked
# The longest text of a file that is all in its tables anyway, and how much is kept of a longer one.
MOST_DATA_TEXT, DATA_OPENING = 20 * 2**20, 2**20
THREADS = min(os.cpu_count() or 1, 4)
MOST_CELLS = 10_000_000
# A few bytes can ask for a span of any size, and no real table fills this many cells from spans.
MOST_SPANNED_CELLS = 1_000_000


def check_extent(rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise ToolError(
            f"A table reaches over {rows:,} rows and {columns:,} columns, more than {MOST_CELLS:,} cells. "
            "Delete any stray cell far from the data, or read the file in parts with pandas or openpyxl."
        )


def check_spans(cells: int) -> None:
    if cells > MOST_SPANNED_CELLS:
        raise ToolError(f"Merged cells cover more than {MOST_SPANNED_CELLS:,} cells. Use another source.")
