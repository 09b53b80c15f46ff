"""What a run has spent, over all the commands that worked on it, and whether it may go on."""

import threading

from stepglass.core import events as ev
from stepglass.core.transcript import Total
from stepglass.evaluation.attempt import Effort
from stepglass.evaluation.plan import USUAL_DOLLARS, Plan


class Budget:
    def __init__(self, plan: Plan, before: Effort, free: bool) -> None:
        self.total = Total(before.input_tokens, before.output_tokens, before.cost)
        self._plan, self._free = plan, free
        self._lock = threading.Lock()

    def add(self, spent: ev.Spent) -> None:
        with self._lock:
            self.total.add(spent)

    @property
    def exhausted(self) -> str:
        """Why nothing more may be spent; else empty."""
        plan, total = self._plan, self.total
        tokens, dollars = total.input + total.output, plan.max_cost or USUAL_DOLLARS
        if (total.cost or 0) >= dollars:
            return f"The run has reached its cost limit of ${dollars:g}. Raise it (--max-cost) to go on."
        if plan.max_tokens and tokens >= plan.max_tokens:
            return f"The run has used its {plan.max_tokens:,} tokens. Raise it (--max-tokens) to go on."
        if plan.max_cost and tokens and total.cost is None and not self._free and not plan.max_tokens:
            return (
                "This model's price is not known, so the cost limit cannot be kept. "
                "Set a limit in tokens (--max-tokens), or none."
            )
        return ""
