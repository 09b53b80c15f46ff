"""One try at one question, as it follows from the conversation's events."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from pydantic import Field

from stepglass.core import events as ev
from stepglass.core.transcript import Transcript
from stepglass.evaluation.scoring import leaks
from stepglass.evaluation.scoring.form import exact_answer
from stepglass.loop.review import says_nothing

Status = Literal["running", "answered", "timeout", "limit", "fault", "stopped"]
# These are the agent's own doing, and are never asked again.
FINAL = ("answered", "timeout", "limit")
ENDINGS: dict[str, Status] = {"limit": "limit", "stopped": "stopped"}


class Effort(ev.Frozen):
    """The tokens, money, time and steps that were spent."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    seconds: float = 0
    steps: int = 0
    failures: dict[str, int] = Field(default_factory=dict)  # failed steps by their cause

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def summed(efforts: Iterable[Effort]) -> Effort:
    efforts = list(efforts)
    costs = [effort.cost for effort in efforts if effort.cost is not None]
    failures: Counter[str] = Counter()
    for effort in efforts:
        failures.update(effort.failures)
    return Effort(
        input_tokens=sum(effort.input_tokens for effort in efforts),
        output_tokens=sum(effort.output_tokens for effort in efforts),
        cost=sum(costs) if costs else None,
        seconds=round(sum(effort.seconds for effort in efforts), 3),
        steps=sum(effort.steps for effort in efforts),
        failures=dict(failures.most_common()),
    )


class Attempt(Effort):
    task_id: str
    digest: str
    number: int
    conversation: str = ""
    time_limit: float
    status: Status = "running"
    answer: str | None = None
    returned: str | None = None  # the answer before it was put in form
    void: bool = False  # the answer is a missing value, which cannot outvote another
    error: str = ""
    flags: list[str] = Field(default_factory=list)

    def failed(self, error: str) -> "Attempt":
        return self.model_copy(update={"status": "fault", "error": error})

    def after(self, events: Sequence[ev.Event]) -> "Attempt":
        """`events` end with the run's last."""
        transcript, last = Transcript(events), events[-1]
        total, ends = transcript.total, (step.ended for step in transcript.steps.values() if step.ended)
        # A run that was cut off is marked as ended only when it is next opened.
        cut_off = isinstance(last, ev.Ended) and last.reason == "interrupted"
        facts: dict[str, Any] = {
            "input_tokens": total.input,
            "output_tokens": total.output,
            "cost": total.cost,
            "seconds": round((events[-2] if cut_off and len(events) > 1 else last).time - events[0].time, 3),
            "steps": len(transcript.steps),
            "failures": dict(Counter(filter(None, map(_cause, ends)))),
            "flags": leaks.flags(events),
        }
        if isinstance(last, ev.Answer):
            facts |= {"status": "answered", "answer": exact_answer(last), "returned": last.text}
            facts["void"] = says_nothing(last)
        elif isinstance(last, ev.Ended):
            facts |= {"status": ENDINGS.get(last.reason, "fault"), "error": last.text}
        return self.model_copy(update=facts)


def _cause(step: ev.StepEnded) -> str:
    if step.failure:
        return step.failure.kind
    return "No code in the reply" if step.problem else ""
