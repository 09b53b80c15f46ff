"""The typed events of which a conversation is made. docs/api.md lists them."""

import json
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter, computed_field

from stepglass.core.event_versions import VERSION, upgraded
from stepglass.core.types import Failure, FileVersion, Table, Text, Variable

Problem = Literal["prose", "empty", "cut_off", "unknown_tool", "ambiguous"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Media(Frozen):
    """A file in the conversation's media folder, which code cannot change."""

    kind: Literal["picture", "audio", "file", "html", "plotly"]  # the last two are shown in a frame
    name: str
    stored: str
    size: int
    text: str = ""  # what a frame says, for where none can be shown
    arrow: "Media | None" = None  # beside a table's CSV: the table with its types, for another program


Part = Media | Table | Text


class Attachment(Frozen):
    name: str  # in the working folder
    size: int
    original: Media
    head: str = ""  # the first lines of a text file
    table: str = ""  # the first lines of a sheet's first table as read_file gives it, in CSV
    overview: str = ""  # its tables' columns, or its files
    mixed_case: tuple[str, ...] = ()  # the columns of its one table that spell a word in two cases
    is_folder: bool = False  # `original` is then a zip of it
    picture: Media | None = None  # scaled for a model


class Base(Frozen):
    """The fields that every event has."""

    stored: ClassVar[bool] = True
    seq: int = 0  # an event that is not stored repeats the number of the last one that was
    time: float = 0
    span: int = 0  # the seq of the AgentStarted that it belongs to, or 0 for the conversation itself

    def as_json(self) -> str:
        return json.dumps({"version": VERSION, **self.model_dump()})


class InStep(Base):
    """An event that belongs to a step."""

    step: int = 0  # the seq of its StepStarted


class Message(Base):
    type: Literal["message"] = "message"
    text: str
    files: tuple[Attachment, ...] = ()
    replaces: tuple[int, ...] = ()  # the seqs of Steered events that the last run ended without


class Steered(Base):
    """A message sent in mid-run. The model gets it before its next step."""

    type: Literal["steered"] = "steered"
    text: str
    files: tuple[Attachment, ...] = ()


class Withdrawn(Base):
    """The user took a message back before the model got it."""

    type: Literal["withdrawn"] = "withdrawn"
    steered: int  # its seq


class Resumed(Base):
    """A run that begins without a message."""

    type: Literal["resumed"] = "resumed"
    why: Literal["continue", "cell", "edit"]


class AgentStarted(InStep):
    """Opens a span. For a helper, `span` and `step` are the caller's."""

    type: Literal["agent_started"] = "agent_started"
    agent: str
    model: str
    task: str = ""


class StepStarted(Base):
    type: Literal["step_started"] = "step_started"
    number: int
    kind: Literal["code", "plan", "last", "cell"] = "code"


class Delta(InStep):
    stored = False
    type: Literal["delta"] = "delta"
    text: str = ""
    reasoning: str = ""
    restart: bool = False  # a retry discards what was streamed


class Status(InStep):
    stored = False
    type: Literal["status"] = "status"
    text: str
    until: float | None = None


class Spent(InStep):
    """The tokens and cost of one model call."""

    type: Literal["usage"] = "usage"
    agent: str
    input: int
    output: int
    cached: int = 0
    cost: float | None = None


class Reply(InStep):
    type: Literal["reply"] = "reply"
    thought: str = ""
    code: str | None = None
    reasoning: str = ""
    by_user: bool = False  # the code is the user's version of a step
    is_look: bool = False  # the code is ours, and shows a small model the attachments


class Waiting(InStep):
    type: Literal["waiting"] = "waiting"
    package: str = ""  # that the running code wants to install; empty where the step has yet to run


class Decided(InStep):
    type: Literal["decided"] = "decided"
    choice: Literal["run", "edit", "reject"]
    code: str = ""


class Output(InStep):
    type: Literal["output"] = "output"
    text: str


class Tail(InStep):
    """The end of a long log so far. Each replaces the one before, and StepEnded keeps the last."""

    stored = False
    type: Literal["tail"] = "tail"
    text: str


class Shown(InStep):
    type: Literal["shown"] = "shown"
    item: Part


class ToolCalled(InStep):
    type: Literal["tool_called"] = "tool_called"
    name: str
    arguments: str


class ToolReturned(InStep):
    type: Literal["tool_returned"] = "tool_returned"
    call: int  # the seq of its ToolCalled
    seconds: float
    error: str = ""


class StepEnded(InStep):
    type: Literal["step_ended"] = "step_ended"
    seconds: float
    observation: str = ""  # what the model is told
    failure: Failure | None = None
    problem: Problem | None = None  # why the reply had no code to run
    cut_short: bool = False  # by Stop, a limit or a crash
    notice: str = ""
    tail: str = ""
    variables: tuple[Variable, ...] | None = None  # None where no code ran


class Checkpointed(InStep):
    """Comes a moment after its step has ended, since it is taken while the model writes."""

    type: Literal["checkpoint"] = "checkpoint"
    hash: str = ""
    problem: str = ""  # why there is none
    replaced: tuple[FileVersion, ...] = ()  # files as they were before this step changed or deleted them


class Branched(Base):
    """What came before is a copy of another conversation, up to one of its steps or messages."""

    type: Literal["branched"] = "branched"
    number: int  # of the step; 0 for a cell or a message
    is_cell: bool


class Compacted(Base):
    type: Literal["compacted"] = "compacted"
    upto: int  # the summary stands for everything before this seq
    summary: str


class MemoryEntry(Frozen):
    """One of the steps in a smolagents agent's memory."""

    kind: Literal["task", "plan", "action"]
    text: str | None = None  # the task, the plan or the model's reply
    number: int = 0
    code: str | None = None
    calls: str = "[]"  # in JSON: the name, arguments and id of each
    observations: str | None = None
    error: tuple[str, str] | None = None  # its class and message
    pictures: tuple[Media, ...] = ()
    tokens: tuple[int, int] | None = None
    is_final: bool = False


class Remembered(Base):
    """Where the memory of a user's own agent differs from what the log has said so far."""

    type: Literal["memory"] = "memory"
    length: int
    changed: dict[int, MemoryEntry]  # by place


class Transfer(Base):
    """With span 0, the user chose the active agent."""

    type: Literal["transfer"] = "transfer"
    to: str


class Notice(Base):
    type: Literal["notice"] = "notice"
    text: str
    remembered: Literal["always", "this_run", "never"] = "always"  # by the model


class AgentEnded(Base):
    type: Literal["agent_ended"] = "agent_ended"
    text: str = ""
    failed: bool = False
    output_key: str | None = None


class Answer(Base):
    type: Literal["answer"] = "answer"
    text: str
    whole: Media | None = None  # the text, where it is too long to stand here uncut
    is_prose: bool = False  # the code gave a text, and not a value that is written as one
    value: JsonValue = None  # a number, truth value or list as such
    parts: tuple[Part, ...] = ()
    # The files that its prose links or embeds, by target. None where the first release did not keep them.
    links: dict[str, Media] | None = None
    best_effort: bool = False  # given at the step limit

    @computed_field  # type: ignore[prop-decorator]
    @property
    def items(self) -> tuple[Media | Table, ...]:
        return tuple(part for part in self.parts if not isinstance(part, Text))


class Ended(Base):
    """A run's last event where it has no answer."""

    type: Literal["ended"] = "ended"
    reason: Literal["stopped", "failed", "limit", "interrupted", "done"]
    text: str = ""


RunStart = Message | Resumed
RunEnd = Answer | Ended

Event = Annotated[
    Message
    | Steered
    | Withdrawn
    | Resumed
    | AgentStarted
    | StepStarted
    | Delta
    | Status
    | Spent
    | Reply
    | Waiting
    | Decided
    | Output
    | Tail
    | Shown
    | ToolCalled
    | ToolReturned
    | StepEnded
    | Checkpointed
    | Branched
    | Compacted
    | Remembered
    | Transfer
    | Notice
    | AgentEnded
    | Answer
    | Ended,
    Field(discriminator="type"),
]
_adapter: TypeAdapter[Event] = TypeAdapter(Event, config=ConfigDict(defer_build=True))


def read_event(line: str) -> Event:
    return _adapter.validate_python(upgraded(json.loads(line)))
