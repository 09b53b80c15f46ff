"""What the rest of the program knows of a sandbox, whichever kind it is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from stepglass.core.types import Failure, FileVersion, SavedStep, Table, Text, Variable
from stepglass_tools.base.stop import Stop

MB = 2**20


class SandboxError(Exception):
    """There is no safe way to run code with these settings. The message is for the owner."""


@dataclass(frozen=True)
class Content:
    """A picture, a frame or a file, on its way to the conversation's media."""

    kind: Literal["picture", "file", "html", "plotly"]
    name: str
    data: bytes | None = None  # None for the file of that name in the working folder
    text: str = ""  # a frame's words, for the model
    arrow: bytes = b""  # beside a table's CSV: the table with its types


View = Content | Table | Text


@dataclass(frozen=True)
class Window:
    """Which page of a value is wanted."""

    path: tuple[int, ...] = ()  # the places of the entries that lead to it
    row: int = 0
    column: int = 0
    sort: int | None = None  # a column, counted with those of the index
    descending: bool = False


@dataclass(frozen=True)
class Entries:
    """A page of a dict, list or set, in its own order."""

    page: list[tuple[str, str, str]]  # key, type and size
    total: int


Preview = View | Entries


@dataclass(frozen=True)
class Rendering:
    """The value given to final_answer, as it is to be shown."""

    text: str
    parts: list[View]
    is_prose: bool = False
    value: Any = None  # a number, truth value or list, in JSON's types
    cwd: str = ""  # to which the links in its prose are relative


@dataclass(frozen=True, repr=False)
class Opaque:
    """Stands for a value that cannot cross as data."""

    type: str
    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False, eq=False)
class Handle:
    """Stands for an object that the server holds. Its attributes are a record's fields, to read."""

    _key: str
    _shown: Opaque
    _fields: dict[str, Any]

    def __repr__(self) -> str:
        return self._shown.text

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._fields:
            has = ", ".join(self._fields) or "none"
            raise AttributeError(
                f"This {self._shown.type} is in the server, and {name!r} cannot be reached from here. "
                f"Print it, or pass it to a tool. Its readable fields: {has}."
            )
        return self._fields[name]


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None = None
    stopped: bool = False
    rendering: Rendering | None = None  # the code called final_answer
    answer: Any = None  # where it was wanted; a figure arrives as a PIL image
    transfer: str | None = None  # the code called transfer_to_agent with an accepted name
    variables: tuple[Variable, ...] | None = None  # None where the code never started
    new_process: bool = False  # it ran on what a checkpoint held
    notice: str = ""  # for the model and the user: what was restored, and what was lost


@dataclass(frozen=True)
class Step:
    """One piece of code, and where its effects go. The callbacks may come from any thread."""

    key: int  # grows with each step of a conversation; the state after the step is saved under it
    code: str
    signatures: Mapping[str, str]  # the tools that this code may call: name -> "(query: str) -> list"
    # call(name, args, kwargs, the code's working directory) blocks; an Exception is raised in the code
    call: Callable[[str, tuple[Any, ...], dict[str, Any], str], Any]
    write: Callable[[str], None]  # stdout, stderr and the last expression, while the code runs
    show: Callable[[View], None]
    stop: Stop
    # The names of earlier answers' pictures and tables. None where nobody is shown the answer's parts.
    taken_names: tuple[str, ...] | None = None
    wants_value: bool = True  # the answer itself, for an agent that called or a check


class Journal(Protocol):
    """Where checkpoints are named. Only a checkpoint that it names is ever loaded."""

    def steps(self) -> list[SavedStep]:
        """Oldest first."""

    def record(self, key: int, checkpoint: str, replaced: Sequence[FileVersion], problem: str) -> None: ...


class Sandbox(Protocol):
    @property
    def has_worker(self) -> bool: ...

    @property
    def pid(self) -> int | None:
        """Its worker's, while it has one."""

    def run(self, step: Step) -> Outcome:
        """Never raises for what the code does. Returns within a second of `step.stop`."""

    def put(self, values: Mapping[str, Any]) -> None:
        """Sets variables for the next step."""

    def preview(self, name: str, window: Window | None = None) -> list[Preview]:
        """A look at one variable, between steps. With a window, no name stands for all variables."""

    def settle(self, seconds: float) -> None:
        """Waits, for that long at most, until the last step's checkpoint is in the journal."""

    def folder_changed(self) -> None:
        """Says that something other than the code has written to the working folder."""

    def release(self) -> None:
        """Finishes saving and gives up the worker. The next call starts another from the saved state."""

    def close(self) -> None:
        """Releases for good, and stops a step that is running."""
