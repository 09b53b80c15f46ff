"""What an attached table, workbook, database or archive holds. It parses, so it runs only under `isolate`."""

import re
import sqlite3
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from stepglass.core.overview import fitting, of_files
from stepglass_tools.base.text import one_line

DATABASES = (".db", ".sqlite", ".sqlite3")
PROFILED = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".zip", *DATABASES)
WHOLE_BYTES = 2_000_000  # reading more would hold up the message
SAMPLE_ROWS = 5000
CHARS = 1500
MOST_COLUMNS = 100
HEAD_ROWS = 2
TEXTS = ("str", "string", "object", "category")
CATEGORIES = 8  # a column of text with no more values than this has them all listed
MESSAGE_WORDS = 500  # among which a column's values are looked for
AS_READ = " by read_file"  # pandas' own readers may give other types


def profile(path: Path, name: str, examples: bool, message: str) -> dict[str, Any]:
    """Fields of its Attachment. A text file needs no `examples`, since its first lines are shown."""
    suffix = Path(name).suffix.lower()
    described = partial(_described, partial(_column, examples=examples, phrases=_phrases(message)))
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = (one for one in archive.infolist() if not one.is_dir())
            return {"overview": f"It holds {of_files((one.filename, one.file_size) for one in files)}"}
    if suffix == ".parquet":
        return {"overview": described([_parquet(path)])}
    if suffix in DATABASES:
        return {"overview": described(list(_database(path)))}
    if path.stat().st_size <= WHOLE_BYTES:
        tables = _parsed(path.read_bytes(), name)
        titles = (table.attrs.get("caption") if len(tables) > 1 else "" for table in tables)
        parts = [(_size(title, *table.shape), table) for title, table in zip(titles, tables, strict=True)]
        start = tables[0].head(HEAD_ROWS).to_csv(index=False) if tables else ""
    elif suffix in (".csv", ".tsv"):
        parts, start = _long_text(path, name), ""
    else:
        return {"overview": described(list(_long_workbook(path)))} if suffix in (".xlsx", ".xlsm") else {}
    columns = parts[0][1].iloc[:, :MOST_COLUMNS].items() if len(parts) == 1 else ()
    # Only those of text alone, since `.str.lower()` would blank a number among it.
    texts = ((name, column) for name, column in columns if str(column.dtype) in ("str", "string"))
    mixed = [name for name, column in texts if isinstance(name, str) and _has_mixed_case(column)]
    return {"overview": described(parts, AS_READ), "table": start, "mixed_case": mixed}


def _parsed(content: bytes, name: str) -> list[Any]:
    from stepglass_tools.formats.parse import parse

    return parse(content, name).known_tables or []


def _size(title: object, rows: int, columns: int, sampled: int | None = None, about: str = "") -> str:
    size = f"{about}{rows:,} rows × {columns:,} columns"
    sample = f", judged by the first {sampled:,}" if sampled is not None and sampled < rows else ""
    return f"{one_line(str(title), 60)}: {size}{sample}" if title else size + sample


def _long_text(path: Path, name: str) -> list[tuple[str, Any]]:
    with path.open("rb") as file:
        start = file.read(WHOLE_BYTES // 4)
        lines = start.count(b"\n") + sum(part.count(b"\n") for part in iter(lambda: file.read(2**22), b""))
    end = start.rfind(b"\n") + 1
    start = start[: end + end % 2] if b"\0" in start else start[:end]  # in UTF-16, a line ends in two bytes
    # A cell may hold a line break, so lines are counted as rows at the rate of the sample.
    return [
        (_size("", round(len(t) * (lines - 1) / (start.count(b"\n") - 1)), t.shape[1], len(t), "about "), t)
        for t in _parsed(start, name)[:1]
    ]


def _parquet(path: Path) -> tuple[str, Any]:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
    batch = next(file.iter_batches(SAMPLE_ROWS, use_threads=False), None)
    table = (file.schema_arrow.empty_table() if batch is None else batch).to_pandas(use_threads=False)
    return _size("", file.metadata.num_rows, table.shape[1], len(table)), table


def _database(path: Path) -> Iterator[tuple[str, Any]]:
    import pandas as pd

    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        listing = "select name from sqlite_master where type = 'table' and name not like 'sqlite_%'"
        for (name,) in database.execute(listing).fetchall():
            quoted = '"' + name.replace('"', '""') + '"'
            (rows,) = database.execute(f"select count(*) from {quoted}").fetchone()
            table = pd.read_sql(f"select * from {quoted} limit {SAMPLE_ROWS}", database)
            yield _size(f"SQLite table {name}", rows, table.shape[1], len(table)), table


def _long_workbook(path: Path) -> Iterator[tuple[str, Any]]:
    import openpyxl
    import pandas as pd

    with path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if rows := list(sheet.iter_rows(max_row=min(sheet.max_row or 101, 101), values_only=True)):
                table = pd.DataFrame(rows[1:], columns=rows[0])
                count, about = (sheet.max_row - 1, "about ") if sheet.max_row else (len(table), "at least ")
                yield _size(sheet.title, count, table.shape[1], len(table), about), table


def _described(describe: Callable[[object, Any], str], tables: list[tuple[str, Any]], types: str = "") -> str:
    """Each table is named before any gets its columns. Where details do not fit, names alone are given."""
    room = max((CHARS - sum(len(size) for size, _ in tables)) // max(len(tables), 1), 0)
    lines = []
    for size, table in tables:
        columns = [describe(name, column) for name, column in table.iloc[:, :MOST_COLUMNS].items()]
        if sum(map(len, columns)) > room:
            columns = [one_line(str(name), 40) for name in table.columns]
        lines.append(f"{size}{types}. {fitting(columns, room, '; ')}" if room else size)
        types = ""
    return fitting(lines, CHARS + 500)


def _phrases(message: str) -> set[str]:
    """Each run of a few words, as it might stand in a cell."""
    text = message.casefold()
    words = list(islice(re.finditer(r"\w+", text), MESSAGE_WORDS))
    return {text[first.start() : last.end()] for n, first in enumerate(words) for last in words[n : n + 5]}


def _has_mixed_case(column: Any) -> bool:
    """Of a column of categories. Among names or remarks, a few such pairs come by chance."""
    values = set(map(str, column.dropna().head(SAMPLE_ROWS)))
    words = len({value.casefold() for value in values})
    return words < len(values) and (words <= 50 or words < 0.9 * len(values))


def _column(name: object, column: Any, examples: bool, phrases: set[str]) -> str:
    present = column.dropna()
    kind = str(column.dtype).partition("[")[0].removesuffix("64")
    remarks = [kind, f"{len(column) - len(present):,} missing" if len(present) < len(column) else ""]
    values = list(dict.fromkeys(map(str, present.head(SAMPLE_ROWS if kind in TEXTS else 50))))
    if kind in TEXTS and _has_mixed_case(column):
        remarks.append("the same words in upper and lower case")
    # A filter on a value that is spelled otherwise finds nothing, and raises nothing.
    if kind not in TEXTS:
        values = [] if not examples else values if len(values) <= 2 else [*values[:2], "…"]
    elif len(values) > CATEGORIES:
        named = [value for value in values if value.casefold() in phrases]
        values = [*(named[:CATEGORIES] or values[:2]), "…"]
    if kind == "int" and len(present):
        values = [f"{present.min()} to {present.max()}"]
    shown = f" ({' | '.join(one_line(value, 24) for value in values)})" if values else ""
    return f"{one_line(str(name), 40)}: {', '.join(filter(None, remarks))}{shown}"
