"""What all agents share from a message to its answer: the log, the Stop, the budget and the user's say."""

import contextvars
import queue
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.log import E, Log
from stepglass.core.settings import Settings
from stepglass.loop.budget import Account, RunBudget
from stepglass.models.contract import Model
from stepglass.sandbox.contract import Sandbox
from stepglass.sandbox.manager import SandboxManager
from stepglass_tools.base.stop import Stop, Stopped

HelperPath = tuple[int, ...]  # the spans of the helpers through which an agent was reached, and its own


class Workers(Protocol):
    """The run's hold on the places for workers."""

    def waiting(
        self, path: HelperPath, mid_step: bool, stop: Stop, status: Callable[[str], None]
    ) -> AbstractContextManager[None]: ...

    def helper(self, sandbox: Sandbox, path: HelperPath, stop: Stop) -> AbstractContextManager[None]: ...


@dataclass
class Run:
    log: Log
    files: Files
    settings: Settings
    sandboxes: SandboxManager
    wants_approval: Callable[[], bool]
    workers: Workers
    account: Account | None
    vision: Callable[[Model], Model]  # who looks at pictures for an agent with that model
    exact_answers: bool = False
    attended: bool = False
    stop: Stop = field(default_factory=Stop)
    # The request's own variables: `spaces` and Spaces used as tools find a visitor's ZeroGPU token there.
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    halted: ev.Ended | None = None
    _over: bool = False
    _notified: set[str] = field(default_factory=set)
    _lock: threading.RLock = field(default_factory=threading.RLock)
    _waiting: dict[int, queue.SimpleQueue[ev.Decided | None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.budget = RunBudget(self.settings, self.account, self.halt_at_limit)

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

    def halt_at_limit(self, text: str) -> None:
        self.halt(ev.Ended(reason="limit", text=text))

    def path_to(self, span: int) -> HelperPath:
        """Empty for an agent that is no helper."""
        caller = self.log.events[span - 1].span
        return (*self.path_to(caller), span) if caller else ()

    def await_decision(self, waiting: ev.Waiting, stop: Stop) -> ev.Decided:
        def status(text: str) -> None:
            self.emit(ev.Status(text=text, span=waiting.span, step=waiting.step))

        inbox = self._waiting[waiting.step] = queue.SimpleQueue()
        try:
            with self.workers.waiting(self.path_to(waiting.span), bool(waiting.package), stop, status):
                self.emit(waiting)
                with stop.calling(lambda: inbox.put(None)):
                    decision = inbox.get()
                if decision is None:
                    raise Stopped
                return self.emit(decision.model_copy(update={"span": waiting.span}))
        finally:
            del self._waiting[waiting.step]

    def decide(self, decision: ev.Decided) -> None:
        if not (inbox := self._waiting.get(decision.step)):
            raise Refused("That step is not waiting for a decision.")
        inbox.put(decision)
