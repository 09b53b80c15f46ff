"""Slips that are plain without a model: no answer, a guessed one, and no new program."""

import ast
import re
from dataclasses import replace

from stepglass.core import events as ev
from stepglass.core.types import Table
from stepglass.loop.executor import Executed
from stepglass.loop.prompt import Prompt

NOTHING = re.compile(r"None|nan|NaT|<NA>|<.* at 0x\w+>")
UNLIKELY = ("inf", "-inf", "[]", "{}")  # which can be right, so evaluation scores them
NAN = re.compile(r"(?<![\w-])nan(?![\w-])")
NUMBER = re.compile(r"\d+(?:\.\d+)?")
TYPED = re.compile(rf"^final_answer\(-?({NUMBER.pattern})\)", re.MULTILINE)
SHORT = 200  # characters; a longer answer that says nan is about missing values


class Review:
    """Lasts for one run of an agent."""

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._numbers_seen: set[str] = set()  # in what its programs have printed
        self._failed: set[str] = set()  # since the last program that worked
        self._has_doubted = False
        self.failures = 0  # in a row

    def refuses(self, code: str) -> bool:
        """Whether that program has just failed, so that it need not run again."""
        self.failures += (is_same := _program(code) in self._failed)
        return is_same

    def record(self, code: str, done: Executed) -> None:
        self.failures = self.failures + 1 if done.failure else 0
        self._numbers_seen.update(NUMBER.findall(done.logs.replace(",", "")))
        if not done.failure:
            self._failed.clear()
        elif not done.failure.kind.endswith(("ToolError", "Limit", "Crash")):  # those may pass
            self._failed.add(_program(code))

    def checked(self, code: str, done: Executed) -> Executed:
        """Sends back what looks like no answer. Only once, since a model that insists may be right."""
        answer = done.result and done.result.answer
        if self._has_doubted or not answer:
            return done
        doubt, advice = _doubt(answer), self._prompt.say("doubted")
        if not doubt and (typed := TYPED.search(code)) and typed[1] not in self._numbers_seen:
            doubt, advice = "a number that no code had computed", self._prompt.say("guessed")
        if not (doubt and advice):  # a large model has none for a typed number, which it may simply know
            return done
        self._has_doubted, self.failures = True, 1
        notice = f"{done.notice}\nThe answer was {doubt}, so it was sent back once.".strip()
        return replace(done, result=None, error=advice, notice=notice)


def says_nothing(answer: ev.Answer) -> bool:
    """A missing value or an object's address. The word "None", returned as text, is an answer."""
    return not answer.is_prose and bool(NOTHING.fullmatch(answer.text))


def _program(code: str) -> str:
    """Without comments and layout."""
    try:
        return ast.dump(ast.parse(code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return code


def _doubt(answer: ev.Answer) -> str:
    match answer.parts:
        case [Table(shape=(0, _)), ev.Media()]:
            return "an empty table"
        case [Table(shape=(2, 2), rows=[[_, "1.0", one], [_, other, "1.0"]]), ev.Media()] if one == other:
            return "a whole correlation matrix"
    if not answer.text.strip():
        return "empty"
    if len(answer.text) <= SHORT and NAN.search(answer.text):
        return "nan"
    is_unlikely = not answer.is_prose and answer.text in UNLIKELY
    return answer.text if is_unlikely or says_nothing(answer) else ""
