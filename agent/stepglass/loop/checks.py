"""The user's callbacks and answer checks, in smolagents' forms."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from smolagents import AgentError

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.redaction import without_secrets
from stepglass.loop.span import Span


@dataclass(frozen=True)
class Hooks:
    step_callbacks: Any = None  # a list, or a dict by the kind of step
    final_answer_checks: Sequence[Callable[..., Any]] = ()


def failure_of(who: str, error: BaseException) -> Refused:
    """For a fault in the user's own code."""
    return Refused(without_secrets(f"{who} failed: {type(error).__name__}: {error}"))


@contextmanager
def telling_refusals(span: Span, tell_model: bool) -> Iterator[None]:
    """A check runs after its step has ended, so its verdict is a notice."""
    try:
        yield
    except AgentError as error:
        text = without_secrets(f"The answer was not accepted. {str(error).removesuffix(' with error: ')}")
        span.emit(ev.Notice(text=text, remembered="always" if tell_model else "never"))
        raise
