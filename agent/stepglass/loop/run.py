"""What all agents share from a message to its answer: the log, the Stop, the budget and the user's say."""

import contextvars
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.log import E, Log
from stepglass.core.settings import Settings
from stepglass.models.contract import Model
from stepglass.sandbox.manager import SandboxManager
from stepglass_tools.base.stop import Stop, Stopped


@dataclass
class Run:
    log: Log
    files: Files
    settings: Settings
    sandboxes: SandboxManager
    wants_approval: Callable[[], bool]
    charge: Callable[[int], None]
    vision: Callable[[Model], Model]  # who looks at pictures for an agent with that model
    exact_answers: bool = False
    attended: bool = False
    stop: Stop = field(default_factory=Stop)
    # The request's own variables: `spaces` and Spaces used as tools find a visitor's ZeroGPU token there.
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    halted: ev.Ended | None = None
    _tokens: int = 0
    _calls: int = 0
    _over: bool = False
    _notified: set[str] = field(default_factory=set)
    _lock: threading.RLock = field(default_factory=threading.RLock)
    _waiting: dict[int, queue.SimpleQueue[ev.Decided | None]] = field(default_factory=dict)

    def emit(self, event: E) -> E:
        """Work that was abandoned can add nothing to a run that has ended."""
        with self._lock:
            if self._over:
                return event
            added = self.log.add(event)
            self._over = isinstance(event, ev.RunEnd)
        return added

    def notify(self, text: str, tell_model: bool = True) -> None:
        """Says, once, something that holds for this run and may not hold for the next."""
        with self._lock:
            if text not in self._notified:
                self._notified.add(text)
                self.emit(ev.Notice(text=text, remembered="this_run" if tell_model else "never"))

    def halt(self, why: ev.Ended) -> None:
        self.halted = self.halted or why
        self.stop.set()

    def before_model_call(self) -> None:
        settings = self.settings
        with self._lock:
            self._calls += 1
            spent = self._calls > settings.run_steps or self._tokens >= settings.run_tokens
        if spent:
            limit = f"{settings.run_tokens:,} tokens or {settings.run_steps:,} model calls"
            self.halt(ev.Ended(reason="limit", text=f"This run has used up its budget of {limit}."))
            raise Stopped

    def spend(self, spent: ev.Spent) -> None:
        with self._lock:
            self._tokens += spent.input + spent.output
        self.charge(spent.input + spent.output)
        self.emit(spent)

    def await_decision(self, waiting: ev.Waiting, stop: Stop) -> ev.Decided:
        inbox = self._waiting[waiting.step] = queue.SimpleQueue()
        try:
            self.emit(waiting)
            with stop.calling(lambda: inbox.put(None)):
                decision = inbox.get()
        finally:
            del self._waiting[waiting.step]
        if decision is None:
            raise Stopped
        return self.emit(decision.model_copy(update={"span": waiting.span}))

    def decide(self, decision: ev.Decided) -> None:
        if not (inbox := self._waiting.get(decision.step)):
            raise Refused("That step is not waiting for a decision.")
        inbox.put(decision)
