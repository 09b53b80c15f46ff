"""The plain types inside events. A worker imports them too, so they need no pydantic."""

from dataclasses import dataclass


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
