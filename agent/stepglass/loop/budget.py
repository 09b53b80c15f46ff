"""Reserve, then spend: no request goes to a model before its tokens are set aside."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Protocol

from stepglass.core.errors import Refused
from stepglass.core.settings import Settings
from stepglass.models import catalog
from stepglass.models.complete import estimate_tokens
from stepglass.models.contract import ChatTurn, Chunk, Model, Request, Usage
from stepglass_tools.base.stop import Stop, Stopped

REPLY_TOKENS = 1000  # a reply's tokens are reserved this many at a time, as it streams
BYTES_A_TOKEN = 3


class Account(Protocol):
    """A budget that outlasts the run."""

    def reserve(self, tokens: int) -> int:
        """Returns an entry to settle, or raises Refused."""

    def settle(self, entry: int, tokens: int) -> None: ...


@dataclass(eq=False)
class Reservation:
    tokens: int = 0
    entries: list[int] = field(default_factory=list)


class RunBudget:
    """Where it does not reach, it calls `halt` with the reason, and raises Stopped."""

    def __init__(self, settings: Settings, account: Account | None, halt: Callable[[str], None]) -> None:
        self._settings, self._account, self._halt = settings, account, halt
        self._calls = self._spent = 0
        self._open: set[Reservation] = set()
        self._changed = threading.Condition()

    def count_call(self) -> None:
        with self._changed:
            self._calls += 1
            allowed = self._calls <= self._settings.run_steps
        if not allowed:
            raise self._used_up()

    def reserve(self, reservation: Reservation, tokens: int, stop: Stop) -> None:
        with self._changed:
            # Calls that are under way may leave room when they settle. One of those must not wait itself.
            while not self._fits(tokens) and self._open and reservation not in self._open:
                stop.check()
                self._changed.wait(0.05)
            stop.check()
            if fits := self._fits(tokens):
                reservation.tokens += tokens
                self._open.add(reservation)
        if not fits:
            raise self._used_up()
        if self._account:
            try:
                reservation.entries.append(self._account.reserve(tokens))
            except Refused as refusal:
                self._halt(str(refusal))
                raise Stopped from None

    def settle(self, reservation: Reservation, tokens: int) -> None:
        if self._account:
            for number, entry in enumerate(reservation.entries):
                with suppress(Refused):  # what was reserved then stands
                    self._account.settle(entry, 0 if number else tokens)
        with self._changed:
            self._spent += tokens
            self._open.discard(reservation)
            self._changed.notify_all()

    def await_settled(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._open, seconds)

    def _fits(self, tokens: int) -> bool:
        reserved = sum(reservation.tokens for reservation in self._open)
        return self._spent + reserved + tokens <= self._settings.run_tokens

    def _used_up(self) -> Stopped:
        limit = f"{self._settings.run_tokens:,} tokens or {self._settings.run_steps:,} model calls"
        self._halt(f"This run has used up its budget of {limit}.")
        return Stopped()


class MeteredModel:
    """A model whose every attempt is reserved before it is sent, and settled however it ends."""

    def __init__(self, model: Model, budget: RunBudget, report: Callable[[Usage], object]) -> None:
        self._model, self._budget, self._report = model, budget, report

    @property
    def id(self) -> str:
        return self._model.id

    @property
    def window(self) -> int:
        return self._model.window

    @property
    def sees_pictures(self) -> bool:
        return self._model.sees_pictures

    @property
    def small(self) -> bool:
        return self._model.small

    def stream(self, request: Request) -> Generator[Chunk, None, None]:
        read, reservation = estimate_tokens(request.turns), Reservation()
        texts: list[str] = []
        size, reported, billed = 0, Usage(), False
        try:
            self._budget.reserve(reservation, read + REPLY_TOKENS, request.stop)
            request.stop.check()
            billed = True
            with closing(self._model.stream(request)) as chunks:
                for chunk in chunks:
                    reported = chunk.usage or reported
                    texts.append(
                        chunk.text + chunk.reasoning + "".join(c.arguments for c in chunk.tool_calls)
                    )
                    size += len(texts[-1].encode(errors="replace"))
                    if (unreserved := read + size // BYTES_A_TOKEN - reservation.tokens) > 0:
                        self._budget.reserve(reservation, unreserved + REPLY_TOKENS, request.stop)
                    yield chunk
        except Exception:
            billed = bool(size or reported.input)  # a provider does not bill what it refuses
            raise
        finally:
            usage = Usage()
            try:
                if billed:
                    usage = reported if reported.input else self._estimate(read, reported, "".join(texts))
                    self._report(usage)
            finally:
                self._budget.settle(reservation, usage.input + usage.output)

    def _estimate(self, read: int, reported: Usage, text: str) -> Usage:
        written = reported.output or (estimate_tokens([ChatTurn("assistant", text)]) if text else 0)
        return Usage(read, written, cost=catalog.cost(self.id, read, written))
