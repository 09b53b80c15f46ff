"""Questions from a file in GAIA's columns. Ids and answers stay as they were typed: 007, 1.50, NA."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from stepglass.core.errors import Refused
from stepglass.evaluation.questions.question import Question
from stepglass.evaluation.scoring.form import written
from stepglass_tools.base.errors import ToolError
from stepglass_tools.formats.text import decode

SUFFIXES = (".jsonl", ".parquet", ".csv")
MOST_MB, MOST_QUESTIONS = 100, 50_000
# The first that a row has counts.
COLUMNS = {
    "task_id": ("taskid", "id"),
    "text": ("question",),
    "level": ("level",),
    "truth": ("finalanswer", "answer", "trueanswer", "expectedanswer", "groundtruth"),
    "file_name": ("filename", "file", "attachment", "filepath"),
}
HIDDEN = "?"  # the truth in GAIA's test split
Rows = Iterable[tuple[int, Any]]  # with their line numbers


def read_metadata(content: bytes, name: str, say: Callable[[str], object]) -> list[Question]:
    try:
        if name.lower().endswith(".parquet"):
            return questions_of(_parquet(content), name)
        text = decode(content)[0].removeprefix("\ufeff")
        return questions_of(_csv(text, say) if name.lower().endswith(".csv") else _json_lines(text), name)
    except ToolError:
        raise Refused(f"{name} is not text. Save it as CSV or JSON Lines in UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise Refused(f"{name} cannot be read: {error}") from None


def questions_of(rows: Rows, name: str) -> list[Question]:
    questions: list[Question] = []
    lines: dict[str, int] = {}
    columns: list[str] = []
    for line, row in rows:
        if not isinstance(row, dict):
            raise Refused(f"{name}, line {line}: a question must be an object with a Question in it.")
        cells = {_key(column): value for column, value in row.items()}
        found = {
            field: _text(cells[key]) for field, keys in COLUMNS.items() for key in keys[::-1] if key in cells
        }
        if not any(found.values()) and ("text" in found or not row):
            continue
        columns = columns or list(row)
        id = found.get("task_id", str(len(questions) + 1))
        if not id:
            raise Refused(f"{name}, line {line}: the task_id is empty.")
        if id in lines:
            raise Refused(f"{name}: the task_id {id} is on line {lines[id]} and again on line {line}.")
        lines[id], text, truth = line, found.get("text", ""), found.get("truth", "")
        questions.append(
            Question(
                task_id=id,
                text=text,
                level=re.sub(r"(?i)^level\s*|[.,]0+$", "", found.get("level", "")),
                file_name=found.get("file_name", ""),
                truth=None if truth in ("", HIDDEN) else truth,
                problem="" if text else f"line {line} has no question",
            )
        )
        if len(questions) > MOST_QUESTIONS:
            raise Refused(f"{name} has over {MOST_QUESTIONS:,} questions. Split it.")
    if not any(question.text for question in questions):
        has = f" It has: {', '.join(columns)[:300]}." if columns else ""
        raise Refused(f"{name} holds no questions in a column Question.{has}")
    return questions


def _key(column: str) -> str:
    return re.sub(r"[\W_]", "", column.lower())


def _text(value: Any) -> str:
    missing = value is None or value != value
    return "" if missing else written(value).replace("\r\n", "\n").encode(errors="replace").decode().strip()


def _json_lines(text: str) -> Iterator[tuple[int, Any]]:
    """Also takes objects that run over several lines, and one array of them."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
    gap, at, line = re.compile(r"[^\s,\ufeff]"), 0, 1
    while start := gap.search(text, at):
        line += text.count("\n", at, start.start())
        try:
            value, at = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise ValueError(f"line {line} is not valid JSON ({error.msg}).") from None
        yield from enumerate(value, line) if isinstance(value, list) else [(line, value)]
        line += text.count("\n", start.start(), at)


def _parquet(content: bytes) -> Rows:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(io.BytesIO(content))
        known = {key for keys in COLUMNS.values() for key in keys}
        wanted = [column for column in file.schema_arrow.names if _key(column) in known]
        for batch in file.iter_batches(MOST_QUESTIONS + 1, columns=wanted or None):
            return enumerate(batch.to_pylist(), 1)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"it is no Parquet file ({error}).") from None
    return []


def _csv(text: str, say: Callable[[str], object]) -> Iterator[tuple[int, Any]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    separator, above, header = _header(text)
    lines = islice(io.StringIO(text, newline=""), above, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line, named = above + 1, [key for key in map(_key, header) if key]
    if len(set(named)) < len(named):
        raise ValueError(f"the header on line {above} names a column twice.")
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise ValueError(
                    f"line {line} has more cells than the header. Put text with {separator!r} in quotes."
                )
            row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
            for column, cell in row.items():
                if separator != "," and _key(column) in COLUMNS["truth"] and re.fullmatch(r"-?\d+,\d+", cell):
                    say(f"Line {line}: the answer {cell} counts as a list. For a decimal, write a point.")
            if cells != header:
                yield line, row
            line = above + reader.line_num + 1
    except csv.Error:
        raise ValueError(f"a quotation mark on line {line} is not closed properly.") from None


def _header(text: str) -> tuple[str, int, list[str]]:
    """The separator, the header's line and its cells. A title may stand above it."""
    for number, line in enumerate(islice(io.StringIO(text, newline=""), 100), 1):
        for separator in ",;\t|":
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if "question" in map(_key, cells):
                    return separator, number, cells
    raise ValueError("no header has a column Question.")
