"""One agent's part in a run, and one step of it: the places from which events come."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from stepglass.core import events as ev
from stepglass.core.log import E
from stepglass.loop.budget import MeteredModel
from stepglass.loop.reply.reading import invented_observation
from stepglass.loop.run import Run
from stepglass.models.complete import complete
from stepglass.models.contract import ChatTurn, Completion, Model, Request, Usage
from stepglass_tools.base.stop import Stop


@dataclass(frozen=True)
class Span:
    run: Run
    started: ev.AgentStarted
    model: Model
    stop: Stop

    @property
    def is_helper(self) -> bool:
        return bool(self.started.span)

    def emit(self, event: E) -> E:
        return self.run.emit(event.model_copy(update={"span": self.started.seq}))

    def begin(self, number: int, kind: Any = "code") -> "OpenStep":
        return OpenStep(self, self.emit(ev.StepStarted(number=number, kind=kind)).seq)


@dataclass
class OpenStep:
    span: Span
    id: int
    began: float = field(default_factory=time.monotonic)
    ended: bool = False

    def mark(self, event: E) -> E:
        return event.model_copy(update={"span": self.span.started.seq, "step": self.id})

    def emit(self, event: E) -> E:
        return event if self.ended else self.span.run.emit(self.mark(event))

    def status(self, text: str, until: float | None = None) -> None:
        self.emit(ev.Status(text=text, until=until))

    def notice(self, text: str) -> None:
        """For the user alone, and once in a conversation."""
        run = self.span.run
        if not any(event.type == "notice" and event.text == text for event in run.log.events):
            run.notify(text, tell_model=False)

    def end(self, **fields: Any) -> None:
        self.emit(ev.StepEnded(seconds=time.monotonic() - self.began, **fields))
        self.ended = True

    def think(self, turns: Sequence[ChatTurn], prefill: str = "") -> Completion:
        """The step's own model call, which streams to the user."""
        return self._call(
            self.span.model,
            Request(turns, self.span.stop, self.status, prefill, self.notice),
            lambda text, reasoning: self.emit(ev.Delta(text=text, reasoning=reasoning)),
            lambda: self.emit(ev.Delta(restart=True)),
            invented_observation,
        )

    def relay(self, model: Model, turns: Sequence[ChatTurn]) -> Completion:
        """A call that a user's agent has made itself, of which nothing is cut."""
        return self._call(
            model,
            Request(turns, self.span.stop, self.status, notice=self.notice),
            lambda text, reasoning: self.emit(ev.Delta(text=text, reasoning=reasoning)),
            lambda: self.emit(ev.Delta(restart=True)),
        )

    def ask(self, prompt: str, pictures: Sequence[bytes], stop: Stop) -> str:
        """A tool's model call."""
        model = self.span.run.vision(self.span.model) if pictures else self.span.model
        request = Request([ChatTurn("user", prompt, tuple(pictures))], stop, self.status, notice=self.notice)
        completion = self._call(model, request, lambda text, reasoning: None, lambda: None)
        text = completion.text.rpartition("</think>")[2].strip()
        return f"{text}\n[Cut off here by the model's token limit.]" if completion.cut_off else text

    def _call(self, model: Model, request: Request, *watchers: Any) -> Completion:
        run = self.span.run

        def report(usage: Usage) -> None:
            run.emit(self.mark(ev.Spent(agent=self.span.started.agent, **asdict(usage))))

        run.budget.count_call()
        return complete(MeteredModel(model, run.budget, report), request, *watchers)
