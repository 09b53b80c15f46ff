"""The one fold of events into steps. The page, the terminal, the exports and the model's memory read it."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from stepglass.core import events as ev
from stepglass.core.steering import Steering, as_message, taken_back

TITLES = {"code": "Step {number}", "plan": "Plan", "last": "Step limit reached", "cell": "Your cell"}


@dataclass
class Total:
    """Tokens and their cost, added up."""

    input: int = 0
    output: int = 0
    cost: float | None = None

    def add(self, spent: ev.Spent) -> None:
        self.input += spent.input
        self.output += spent.output
        if spent.cost is not None:
            self.cost = (self.cost or 0) + spent.cost

    def __str__(self) -> str:
        price = "" if self.cost is None else f" · ${self.cost:.4f}"
        return f"{self.input:,} in, {self.output:,} out{price}"


@dataclass
class StepRecord:
    """What has happened in one step so far."""

    started: ev.StepStarted
    span: ev.AgentStarted
    thought: str = ""
    code: str | None = None  # as it ran, which is as the user edited it
    by_user: bool = False  # the user edited the code
    rejected: bool = False
    waits_to_run: bool = False  # for the user's approval
    package: str = ""  # the last that its running code has asked to install
    outputs: list[str | ev.Part] = field(default_factory=list)  # what it printed and showed, in order
    calls: dict[int, ev.ToolCalled] = field(default_factory=dict)  # by seq
    total: Total | None = None  # None where no model was called
    ended: ev.StepEnded | None = None

    @property
    def last_printed(self) -> str:
        """Since it last showed something."""
        return self.outputs[-1] if self.outputs and isinstance(self.outputs[-1], str) else ""

    def print(self, text: str) -> None:
        if before := self.last_printed:
            self.outputs[-1] = before + text
        elif text:
            self.outputs.append(text)

    @property
    def title(self) -> str:
        return TITLES[self.started.kind].format(number=self.started.number)

    @property
    def only_answers(self) -> bool:
        """It has nothing to show but the words of the answer that follows it."""
        if self.nested or self.outputs or (self.ended and (self.ended.notice or self.ended.failure)):
            return False
        if self.code is None:
            return bool(self.thought and self.ended and not self.ended.observation)
        if self.by_user or not self.code.lstrip().startswith("final_answer("):
            return False
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            match ast.parse(self.code.strip(), mode="eval").body:
                case ast.Call(func=ast.Name(), args=[ast.Constant(value=str())], keywords=[]):
                    return True
        return False

    @property
    def nested(self) -> bool:
        return bool(self.span.span)

    @property
    def ran_to_its_end(self) -> bool:
        """False where running it again might hang or crash, or where it never ran."""
        return bool(self.ended and self.ended.variables is not None and not self.ended.cut_short)


Entry = StepRecord | ev.Message | ev.Answer | ev.Ended | ev.Notice | ev.Transfer


class Transcript:
    def __init__(self, events: Iterable[ev.Event] = ()) -> None:
        self.entries: list[Entry] = []  # in the order in which they began
        self.spans: dict[int, ev.AgentStarted] = {}
        self.steps: dict[int, StepRecord] = {}
        self.total = Total()
        self.by_agent: dict[str, Total] = defaultdict(Total)
        self.steering = Steering()
        self.in_cell = False  # the latest run is a cell of the user's
        for event in events:
            self.add(event)

    def add(self, event: ev.Event) -> None:
        # By type name, which is several times faster than isinstance on pydantic's classes.
        if not (event.type == "step_started" and self.spans[event.span].span):  # a helper hears no user
            self.steering.add(event)
        if gone := taken_back(event):
            self.entries = [one for one in self.entries if isinstance(one, StepRecord) or one.seq not in gone]
        match event.type:
            case "message":
                self.in_cell = False
                self.entries.append(event)
            case "steered":
                self.entries.append(as_message(event).model_copy(update={"seq": event.seq}))
            case "resumed":
                self.in_cell = event.why == "cell"
            case "agent_started":
                self.spans[event.seq] = event
            case "step_started":
                step = self.steps[event.seq] = StepRecord(event, self.spans[event.span])
                self.entries.append(step)
            case "usage":
                step = self.steps[event.step]
                step.total = step.total or Total()
                for total in (step.total, self.by_agent[event.agent], self.total):
                    total.add(event)
            case "reply":
                self.steps[event.step].thought, self.steps[event.step].code = event.thought, event.code
                self.steps[event.step].by_user = event.by_user
            case "waiting":
                self.steps[event.step].package = event.package
                self.steps[event.step].waits_to_run = not event.package
            case "decided" if not self.steps[event.step].package:
                self.steps[event.step].waits_to_run = False
                self.steps[event.step].rejected = event.choice == "reject"
                if event.choice == "edit":
                    self.steps[event.step].code, self.steps[event.step].by_user = event.code, True
            case "output":
                self.steps[event.step].print(event.text)
            case "shown":
                self.steps[event.step].outputs.append(event.item)
            case "tool_called":
                self.steps[event.step].calls[event.seq] = event
            case "step_ended":
                self.steps[event.step].print(event.tail)
                self.steps[event.step].ended = event
            case "answer" | "ended" | "notice" | "transfer":
                self.entries.append(event)
