"""What a team knows of an agent, whether it is the bundled one or the user's own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from stepglass.core import events as ev
from stepglass_tools.base.function import Function


@dataclass(frozen=True)
class AgentResult:
    """How an agent's run ended: with an answer, or with a hand-off."""

    value: Any = None
    answer: ev.Answer | None = None
    transfer: str | None = None


class Agent(Protocol):
    @property
    def functions(self) -> Mapping[str, Function]:
        """What its code may call."""

    def work(
        self, values: dict[str, Any], first_code: str | None = None, first_number: int = 1
    ) -> AgentResult:
        """Steps until an answer or a hand-off. The task is in the log already."""

    def run_cell(self, code: str) -> AgentResult:
        """Runs the user's code, and calls no model."""
