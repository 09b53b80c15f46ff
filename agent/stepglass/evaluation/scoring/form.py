"""The form of an exact answer: what the agent is told, and how the value that it returns is written."""

import ast
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from stepglass.core import events as ev

RULES = (
    "Give final_answer only the answer itself, since it is compared exactly: a name, as few words as "
    "possible, a number, or a list of those. Unless the question says otherwise, write a number in digits, "
    "with no units or thousands separators, and use no articles or abbreviations. If it asks for a format, "
    "return a string in it."
)
# At the start of a line in any case, or GAIA's own marker anywhere.
MARKER = re.compile(r"(?:^[#* ]{0,6}(?i:final[ _]answer)|\bFINAL ANSWER)\*{0,2} ?[:：](?:\*\*(?=\s))?", re.M)
PREFIX = re.compile(r"\*{0,2}(?:the )?(?:answer(?: is)?\*{0,2} ?:(?:\*\*)?|final answer is\b:?)\s*", re.I)
EXPONENT = re.compile(r"-?\d(\.\d+)?E[-+]\d{1,3}")  # as a Decimal prints itself
NUMPY = re.compile(r"\b(?:np|numpy)\.(?:u?int\d+|float\d+|str_)\(([-+.\w]+|'[^'\n]*')\)")


def task_for(question: str) -> str:
    return f"{question}\n\n{RULES}"


def exact_answer(answer: ev.Answer) -> str:
    value = answer.text if answer.value is None or _has_gap(answer.value) else answer.value
    if isinstance(value, str) and not answer.is_prose and EXPONENT.fullmatch(value):
        value = f"{Decimal(value):f}"
    if isinstance(value, str):
        value = _without_numpy(_without_prefix(value.strip()))
    return written(value).encode(errors="replace").decode()


def written(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(written(part).strip() for part in value)
    if isinstance(value, float):
        # A double holds 15 digits. Where the last four are zeros, what follows is arithmetic's noise.
        short = Decimal(f"{value:.15g}").normalize()
        number = short if len(short.as_tuple().digits) <= 11 and abs(value) < 1e12 else Decimal(repr(value))
        return f"{number.normalize() + 0:f}"
    return str(value)


def _has_gap(value: Any) -> bool:
    """Whether a list held something that is neither text nor a number."""
    return value is None or (isinstance(value, list) and any(map(_has_gap, value)))


def _without_prefix(text: str) -> str:
    rest = MARKER.split(text)[-1].strip()
    if prefix := PREFIX.match(rest):
        rest = rest[prefix.end() :]
    return text if rest == text else rest.removeprefix("**").removesuffix("**").strip() or text


def _without_numpy(text: str) -> Any:
    """Text made with str() or an f-string from NumPy's values."""
    bare, found = NUMPY.subn(r"\1", text)
    if found:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(bare)
    return bare
