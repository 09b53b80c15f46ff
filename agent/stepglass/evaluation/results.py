"""A question's result: the vote between its attempts, and its score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from stepglass.evaluation.attempt import FINAL, Attempt, Effort, summed
from stepglass.evaluation.questions.question import Question
from stepglass.evaluation.scoring.match import course_match, gaia_match, vote

UNFINISHED = ("waiting", "running", "stopped")


@dataclass(frozen=True)
class QuestionResult:
    question: Question
    attempts: Sequence[Attempt]  # the latest under each number
    effort: Effort  # also of the attempts that a fault cut off

    @classmethod
    def of(cls, question: Question, history: Sequence[Attempt]) -> "QuestionResult":
        latest = {attempt.number: attempt for attempt in history if attempt.digest == question.digest}
        return cls(question, [latest[number] for number in sorted(latest)], summed(history))

    @cached_property
    def groups(self) -> list[list[str]]:
        answers = [attempt.answer for attempt in self.attempts if attempt.answer is not None]
        return vote([one.answer for one in self.attempts if one.answer and not one.void] or answers)

    @property
    def answer(self) -> str | None:
        return self.groups[0][0] if self.groups else None

    def judge(self, answer: str | None, match: Callable[[str, str], bool] = gaia_match) -> bool | None:
        truth = self.question.truth
        return None if truth is None else answer is not None and match(answer, truth)

    @property
    def correct(self) -> bool | None:
        return self.judge(self.answer)

    @property
    def correct_strict(self) -> bool | None:
        return self.judge(self.answer, course_match)

    @property
    def finals(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.status in FINAL]

    @property
    def votes(self) -> int:
        return len(self.groups[0]) if self.groups else 0

    @property
    def flipped(self) -> bool:
        return 0 < self.votes < len(self.finals)

    @property
    def status(self) -> str:
        if self.groups:
            return "answered"
        if self.attempts:
            return self.attempts[-1].status
        return "skipped" if self.question.problem else "waiting"

    @property
    def error(self) -> str:
        return "" if self.groups else self.attempts[-1].error if self.attempts else self.question.problem

    @property
    def flags(self) -> list[str]:
        return list(dict.fromkeys(flag for attempt in self.attempts for flag in attempt.flags))

    @property
    def verdict(self) -> str:
        if self.answer is None or self.correct is None:
            return self.status
        return "right" if self.correct else "wrong"

    def row(self) -> dict[str, Any]:
        question = self.question
        return {
            "task_id": question.task_id,
            "answer": self.answer,
            "correct": self.correct,
            "correct_strict": self.correct_strict,
            "truth": question.truth,
            "status": self.status,
            "error": self.error,
            "flags": self.flags,
            "answers": [attempt.answer for attempt in self.finals],
            "votes": self.votes,
            "flipped": self.flipped,
            **self.effort.model_dump(),
            "level": question.level,
            "file_name": question.file_name,
            "question": question.text,
            "conversations": [attempt.conversation for attempt in self.attempts],
        }
