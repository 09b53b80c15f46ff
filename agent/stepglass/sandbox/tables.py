"""A DataFrame or Series as text. The page, the CSV and the answer's words have the same exact cells."""

import csv
import io
import re
import warnings
from typing import Any

from stepglass.core.types import Table
from stepglass_tools.base.tables import with_index
from stepglass_tools.base.text import clip

ROWS, COLUMNS, CELL_CHARS = 100, 100, 500
TEXT_CHARS = 150_000
BATCH = 20_000  # rows
ALL = slice(None)
FORMULA = re.compile(r"(?![-+][\d.,]*\Z)[-+=@\t\r]")


class ExactCells:
    """The table's columns, after those that its index makes."""

    def __init__(self, value: Any) -> None:
        frame = value if value.ndim == 2 else value.to_frame("value" if value.name is None else value.name)
        bare = value if value.ndim == 1 else frame.iloc[:, :0].set_axis([], axis=1)
        labels = with_index(bare, keep_row_numbers=True).iloc[:, : -1 if value.ndim == 1 else None]
        self._frames, self._labels, self._shape = (labels, frame), labels.shape[1], frame.shape
        self._names = [_label(name) for frame in self._frames for name in frame.columns]

    def column(self, place: int) -> Any:
        labels, frame = self._frames
        return labels.iloc[:, place] if place < self._labels else frame.iloc[:, place - self._labels]

    def table(self, positions: Any = slice(ROWS), first_column: int = 0) -> Table:
        wanted = slice(first_column, first_column + COLUMNS)
        heads = self._names[: self._labels] + self._names[self._labels :][wanted]
        cells = [heads, *self._rows(positions, wanted)]
        names, *rows = clipped = [[clip(cell, CELL_CHARS) for cell in row] for row in cells]
        return Table(names, rows, self._shape, labels=self._labels, long_cells=clipped != cells)

    def text(self, download: str) -> str:
        """In aligned columns. Rows that pass the limit are left to the download, and it says so."""
        rows, room = [self._names], TEXT_CHARS
        for row in self._rows(slice(TEXT_CHARS // (3 * len(self._names) or 1) + 1)):
            if (room := room - sum(len(cell) + 2 for cell in row)) < 0:
                break
            rows.append(row)
        widths = [min(40, max(map(len, column))) for column in zip(*rows, strict=True)]
        if sum(widths) * len(rows) > TEXT_CHARS // 4:  # too long to be read by eye
            widths = [0] * len(widths)
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        if len(rows) <= self._shape[0] and self._names:
            lines.append(f"[The first {len(rows) - 1:,} of {self._shape[0]:,} rows. All are in {download}.]")
        return "\n".join(lines if self._shape[0] else [*lines, "[No rows]"]).strip("\n")

    def csv(self) -> bytes:
        """With text that a spreadsheet would run as a formula kept as text."""
        file = io.TextIOWrapper(io.BytesIO(), "utf-8-sig", "replace", newline="")
        writer = csv.writer(file)
        writer.writerow(map(_inert, self._names))
        for start in range(0, self._shape[0], BATCH):
            columns = [
                _cells(column) if column.dtype.kind in "biufmM" else map(_inert, _cells(column))
                for column in self._columns(slice(start, start + BATCH))
            ]
            writer.writerows(zip(*columns, strict=True))
        return file.detach().getvalue()

    def arrow(self) -> bytes:
        """Empty where Arrow cannot hold the table as it is, as with a column of mixed types."""
        import pyarrow as pa

        file = pa.BufferOutputStream()
        try:
            with warnings.catch_warnings(action="error", category=UserWarning):
                table = pa.Table.from_pandas(self._frames[1], nthreads=1)
            options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
            with pa.ipc.new_file(file, table.schema, options=options) as writer:
                writer.write_table(table)
        except (pa.ArrowException, ValueError, TypeError, OverflowError, UserWarning):
            return b""
        return bytes(file.getvalue())

    def _columns(self, rows: Any, columns: slice = ALL) -> list[Any]:
        labels, frame = self._frames
        parts = labels.iloc[rows], frame.iloc[rows, columns]
        return [column.array for part in parts for _, column in part.items()]

    def _rows(self, rows: Any, columns: slice = ALL) -> list[list[str]]:
        return list(map(list, zip(*map(_cells, self._columns(rows, columns)), strict=True)))


def _label(name: Any) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return " ".join(str(part) for part in parts if part is not None and str(part))


def _cells(column: Any) -> list[str]:
    if column.dtype.kind == "M":
        cells = column.astype(str).tolist()  # leaves out the time where every one is midnight
    elif column.dtype.kind == "f" and column.dtype.itemsize < 8:
        cells = column  # as a Python float, 0.1 would read 0.10000000149011612
    elif column.dtype.kind == "O":  # numpy would round an array in a cell, and leave out its middle
        cells = [
            cell.tolist() if getattr(cell, "ndim", 0) and hasattr(cell, "tolist") else cell for cell in column
        ]
    else:
        cells = column.tolist()
    return ["" if gap else str(cell) for cell, gap in zip(cells, column.isna().tolist(), strict=True)]


def _inert(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def read_exact(content: bytes) -> Any:
    """What `ExactCells.csv` wrote, with every cell as its text."""
    import pandas as pd

    cells = pd.read_csv(io.BytesIO(content), header=None, dtype=str, na_filter=False, skip_blank_lines=False)
    cells = cells.replace(f"^'(?={FORMULA.pattern})", "", regex=True)
    return cells.iloc[1:].set_axis(list(cells.iloc[0]), axis=1).reset_index(drop=True)
