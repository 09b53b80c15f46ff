"""The steps of a user's agent as events. smolagents' loop says when each begins and ends."""

from typing import Any

from smolagents import ActionStep, MultiStepAgent

from stepglass.core import events as ev
from stepglass.core.redaction import without_secrets
from stepglass.core.types import Failure
from stepglass.loop.custom.model import WatchedModel
from stepglass.loop.executor import approval
from stepglass.loop.prompt import prompt_for
from stepglass.loop.span import OpenStep, Span
from stepglass_tools.base.errors import ToolError


class Steps:
    def __init__(self, span: Span, agent: MultiStepAgent) -> None:
        self.span = span
        self.model = WatchedModel(agent.model, bool(agent.stream_outputs), lambda: self.open)
        self.action: ActionStep | None = None  # what the agent will remember of the open step
        self.by_user = False  # the open step's code is the user's
        self.ending: dict[str, Any] = {}  # fields for the open step's end
        self._open: OpenStep | None = None
        self._replied = False

    @property
    def open(self) -> OpenStep:
        """A subclass may call its model before its first step."""
        return self._open or self.begin(0, "plan")

    def begin(self, number: int, kind: str = "code") -> OpenStep:
        if self._open:
            self.end()
        self.span.stop.check()
        self._open, self._replied, self.by_user = self.span.begin(number, kind), False, False
        self.model.said = self.model.reasoning = ""
        self.ending = {}
        return self._open

    def reply(self, thought: str, code: str | None = None) -> None:
        self._replied = True
        thought = thought.strip().removeprefix("Thought:").strip()
        self.open.emit(
            ev.Reply(thought=thought, code=code, reasoning=self.model.reasoning, by_user=self.by_user)
        )

    def propose(self, thought: str, code: str) -> str:
        """Shows the code, and gives it as it is to run."""
        self.reply(thought, code)
        if self.by_user:
            return code
        decision = approval(self.open)
        if decision.choice == "reject":
            refusal = prompt_for(False).say("rejected")
            self.open.end(observation=refusal, notice="You rejected this step.")
            raise ToolError(refusal)
        self.by_user = decision.choice == "edit"
        return decision.code if self.by_user else code

    def end(self, error: Exception | None = None, **fields: Any) -> None:
        if not self._replied:
            self.reply(self.model.said)
        failure = error and Failure(type(error).__name__, without_secrets(str(error)))
        self.open.end(failure=failure, **self.ending, **fields)
