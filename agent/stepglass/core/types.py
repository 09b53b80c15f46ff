"""The plain types inside events. A worker imports them too, so they need no pydantic."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Failure:
    kind: str  # "KeyError", "TimeLimit", "Crash"
    message: str
    line: int | None = None  # in this step's code, from 1
    traceback: str = ""  # frames of the agent's code only
    hint: str = ""  # short values of the names on the failing line, and the likely mend


@dataclass(frozen=True)
class Variable:
    name: str
    type: str
    size: str  # "1,200 × 4", "17 items", or a short value


@dataclass(frozen=True)
class Table:
    """The first rows and columns of a DataFrame, as text. An index that means something is a column."""

    columns: list[str]
    rows: list[list[str]]
    shape: tuple[int, int]
    text: str = ""  # as Python prints it, for the model
    labels: int = 0  # how many of the columns are the index
    long_cells: bool = False  # some are cut

    @property
    def caption(self) -> str:
        rows, columns = self.shape
        cuts = [
            f"{shown:,} of {whole:,} {unit}"
            for shown, whole, unit in (
                (len(self.rows), rows, "rows"),
                (len(self.columns) - self.labels, columns, "columns"),
            )
            if shown < whole
        ]
        first = f", the first {' and '.join(cuts)} shown" if cuts else ""
        return f"{rows:,} × {columns:,}{first}{'; long cells are cut at …' if self.long_cells else ''}"


@dataclass(frozen=True)
class Text:
    text: str
    # A label names the next part. A notice is Stepglass's own word, and no part of what the code gave.
    format: Literal["markdown", "plain", "math", "label", "notice"]


@dataclass(frozen=True)
class FileVersion:
    name: str
    blob: str
    size: int


@dataclass(frozen=True)
class SavedStep:
    """What the log says of a step whose code ran."""

    key: int  # the seq of its StepStarted
    title: str  # "step 2 of message 3"
    variables: tuple[Variable, ...]
    checkpoint: str = ""  # its hash; empty where none was logged
    problem: str = ""  # why none was
