"""One whole reply from a model, with retries."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import count
from operator import attrgetter

from stepglass.models import catalog
from stepglass.models.contract import (
    TURN_TOKENS,
    ChatTurn,
    Completion,
    Model,
    ModelError,
    Request,
    ToolCall,
    Usage,
)
from stepglass.models.faults import TransientError

FIRST_WAIT = 0.5  # seconds; it doubles
LONGEST_BACKOFF = 30
LONGEST_WAIT = 120
ALL_WAITS = 240

Watcher = Callable[[str], bool]


def complete(
    model: Model,
    request: Request,
    on_delta: Callable[[str, str], None],
    on_restart: Callable[[], None],
    end_at: Callable[[bool], Watcher] | None = None,
) -> Completion:
    """Raises ModelError, ContextOverflow or Stopped.

    `on_delta(text, reasoning)` gets the stream, and `on_restart()` says that a retry discards it. `end_at`
    makes a watcher for each attempt, which is fed the text and returns True to end the reply there. It is
    told whether the text is known to hold no reasoning, unless in tags that open.
    """
    waited = 0.0
    for attempt in count(1):
        try:
            return _attempt(model, request, on_delta, end_at)
        except TransientError as fault:
            sentence = str(fault).removesuffix(".")
            if attempt >= fault.tries or waited >= ALL_WAITS:
                raise ModelError(f"{sentence} (tried {attempt} times).") from None
            if (fault.wait or 0) > LONGEST_WAIT:
                raise ModelError(f"{sentence}, and asks for a wait of {fault.wait:,.0f} seconds.") from None
            # Uneven, so that conversations that failed together do not return together.
            backoff = min(FIRST_WAIT * 2 ** (attempt - 1), LONGEST_BACKOFF) * random.uniform(0.75, 1)
            wait = backoff if fault.wait is None else fault.wait
        waited += wait
        on_restart()
        request.status(f"{sentence}. Trying again", time.time() + wait)
        try:
            request.stop.sleep(wait)
        finally:
            request.status("", None)
    raise AssertionError


def estimate_tokens(turns: Sequence[ChatTurn]) -> int:
    return sum(map(attrgetter("tokens"), turns))


def _attempt(
    model: Model,
    request: Request,
    on_delta: Callable[[str, str], None],
    end_at: Callable[[bool], Watcher] | None,
) -> Completion:
    texts, thoughts = [], []
    calls: tuple[ToolCall, ...] = ()
    cut_off, usage, watch = False, Usage(), None
    request.stop.check()
    with closing(model.stream(request)) as chunks:
        for chunk in chunks:
            calls += chunk.tool_calls
            cut_off |= chunk.cut_off
            usage = chunk.usage or usage
            if chunk.text or chunk.reasoning:
                texts.append(chunk.text)
                thoughts.append(chunk.reasoning)
                on_delta(chunk.text, chunk.reasoning)
            if end_at and chunk.text:
                watch = watch or end_at(any(thoughts) or catalog.keeps_reasoning_apart(model.id))
                if watch(chunk.text):
                    break
    text, reasoning = "".join(texts), "".join(thoughts)
    if not usage.input:
        read = estimate_tokens(request.turns)
        said = text + reasoning + "".join(call.arguments for call in calls)
        written = usage.output or ChatTurn("assistant", said).tokens - TURN_TOKENS
        usage = Usage(read, written, cost=catalog.cost(model.id, read, written))
    return Completion(text, reasoning, calls, cut_off, usage)
