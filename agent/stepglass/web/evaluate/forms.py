"""What the Evaluate tab's forms send, and the plan that they make."""

from dataclasses import replace
from typing import Literal, TypeVar

from pydantic import BaseModel, Field

from stepglass.core.errors import Refused
from stepglass.evaluation.plan import MOST_REPEATS, USUAL_DOLLARS, USUAL_SECONDS, Plan
from stepglass.web.http.attached import Upload
from stepglass.web.http.choices import Choices

N = TypeVar("N", int, float)


class TypedLimits(BaseModel):
    """As they were typed. One that is left empty has its usual value."""

    repeat: str = ""
    seconds: str = ""
    dollars: str = ""
    tokens: str = ""

    @classmethod
    def of(cls, plan: Plan) -> "TypedLimits":
        numbers = plan.repeat, plan.time_limit, plan.max_cost, plan.max_tokens
        repeat, seconds, dollars, tokens = (f"{number:.13g}" if number else "" for number in numbers)
        return cls(repeat=repeat, seconds=seconds, dollars=dollars, tokens=tokens)

    def applied_to(self, plan: Plan) -> Plan:
        return replace(
            plan,
            repeat=_number("Repeats", self.repeat, int, MOST_REPEATS) or 1,
            time_limit=_number("Seconds", self.seconds, float, 10**6) or USUAL_SECONDS,
            max_cost=_number("Dollars", self.dollars, float),
            max_tokens=_number("Tokens", self.tokens, int),
        )


USUAL = TypedLimits(repeat="1", seconds=str(USUAL_SECONDS), dollars=str(USUAL_DOLLARS), tokens="No limit")


class RunForm(BaseModel):
    limits: TypedLimits
    files: tuple[Upload, ...] = ()


class NewRun(RunForm):
    source: str
    level: Literal["", "1", "2", "3"] = ""
    skip: bool = False
    choices: Choices = Choices()

    def plan(self) -> Plan:
        source, split = ("gaia", "test") if self.source == "gaia test" else (self.source, "validation")
        return self.limits.applied_to(Plan(source, split, self.level, skip_missing=self.skip))


class Entrant(BaseModel):
    username: str = Field(max_length=2000)
    space: str = Field(max_length=2000)
    reviewed: str = ""  # the digest that the review gave


def _number(name: str, typed: str, kind: type[N], most: int = 10**12) -> N | None:
    if not (text := typed.strip().removeprefix("$")):
        return None
    try:
        if 0 < (number := kind(text)) <= most:
            return number
    except ValueError:
        pass
    what = "a plain whole number" if kind is int else "a plain number"
    raise Refused(f"{name} must be {what} above 0 and at most {most}, not {text[:30]}.")
