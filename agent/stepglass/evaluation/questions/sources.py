"""From a source's name to its questions, with every attachment at hand before a model is called."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from stepglass.core.errors import Refused
from stepglass.core.settings import Settings
from stepglass.evaluation.plan import NAMED_SOURCES, Plan
from stepglass.evaluation.questions.metadata import MOST_MB, SUFFIXES, read_metadata
from stepglass.evaluation.questions.question import Question, check_name, file_in
from stepglass.evaluation.questions.remote import Course, Dataset

DOWNLOADS_AT_ONCE = 4


class QuestionSource:
    def __init__(
        self, plan: Plan, settings: Settings, token: str | None, say: Callable[[str], object]
    ) -> None:
        self._plan, self._megabytes = plan, settings.upload_mb
        self._course = Course(settings.course_url)
        self._dataset = Dataset(token, plan.split if plan.source == "gaia" else "validation")
        self._file: Path | None = None
        if plan.files and not plan.files.is_dir():
            raise Refused(f"There is no folder {plan.files}.")
        if plan.source == "course":
            self.questions = self._course.questions()
        elif plan.source == "gaia":
            self.questions = self._dataset.questions(say)
        elif plan.source == "practice":
            from stepglass.evaluation.questions.practice.exercises import exercises

            self._exercises = {exercise.question.task_id: exercise for exercise in exercises()}
            self.questions = [exercise.question for exercise in self._exercises.values()]
        else:
            file = metadata_in(Path(plan.source).expanduser(), say)
            self._file, self.questions = file, read_metadata(file.read_bytes(), file.name, say)
            if all(question.truth is None for question in self.questions):
                say(f"{file.name} gives no Final answer, so nothing will be called right or wrong.")

    def selection(self) -> list[Question]:
        plan = self._plan
        chosen = [question for question in self.questions if plan.level in ("", question.level)]
        if not chosen:
            levels = ", ".join(sorted({question.level or "none" for question in self.questions}))
            raise Refused(f"No question has the level {plan.level}. The levels are: {levels}.")
        return chosen[: plan.first]

    def chosen(self, cache: Path) -> list[Question]:
        """Those that the plan asks for. Each has its attachment, or else a problem."""
        with ThreadPoolExecutor(1 if self._plan.source == "practice" else DOWNLOADS_AT_ONCE) as pool:
            return list(pool.map(partial(self._complete, cache), self.selection()))

    def _complete(self, cache: Path, question: Question) -> Question:
        digest, path = hashlib.sha256(f"{question.text}\0{question.file_name}".encode()), None
        try:
            if question.file_name and self._file:
                path = file_in(self._file.parent, question.file_name)
                if path.samefile(self._file):
                    raise Refused(f"{path.name} holds the answers, so it cannot be an attachment")
                if path.stat().st_size > self._megabytes * 2**20:
                    raise Refused(f"{path.name} is over the limit of {self._megabytes} MB")
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            elif question.file_name:
                path = self._fetched(question, cache)
        except Refused as refusal:
            return question.model_copy(update={"problem": str(refusal)})
        except OSError as error:
            return question.model_copy(update={"problem": f"{question.file_name}: {error.strerror}"})
        return question.model_copy(update={"path": path, "digest": digest.hexdigest()[:16]})

    def _fetched(self, question: Question, cache: Path) -> Path:
        name = question.file_name
        if name.startswith(".") or any(mark in "/\\:" or mark < " " for mark in name):
            raise Refused(f"{name!r} is not a plain file name")
        check_name(name)
        path = cache / hashlib.sha256(question.task_id.encode()).hexdigest()[:12] / name
        if not path.is_file():
            content = self._content(question)
            path.parent.mkdir(parents=True, exist_ok=True)
            (part := path.with_name(".part")).write_bytes(content)
            part.replace(path)
        return path

    def _content(self, question: Question) -> bytes:
        plan, name = self._plan, question.file_name
        if plan.source == "practice":
            return self._exercises[question.task_id].make()
        ways: list[Callable[[], bytes]] = [partial(self._dataset.file, name, self._megabytes)]
        if folder := plan.files:
            ways.insert(0, lambda: file_in(folder, name).read_bytes())
        if plan.source == "course":
            ways.insert(0, partial(self._course.file, question, self._megabytes))
        reasons = []
        for way in ways:
            try:
                return way()
            except Refused as refusal:
                reasons.append(str(refusal))
        raise Refused(f"{name} cannot be had. {'. '.join(reasons)}")


def metadata_in(place: Path, say: Callable[[str], object]) -> Path:
    """`place` is the folder, or the file itself."""
    if place.is_dir():
        names = {path.name.lower(): path for path in place.iterdir()}
        found = [names[name] for suffix in SUFFIXES if (name := f"metadata{suffix}") in names]
        if not found:
            raise Refused(
                "There is no metadata.jsonl, metadata.parquet or metadata.csv. Name your questions' file so."
            )
        if len(found) > 1:
            say(f"Reading {found[0].name}, and not {found[1].name}. Name the file itself to choose.")
        place = found[0]
    elif not place.is_file() or place.suffix.lower() not in SUFFIXES:
        raise Refused(f"{place} is neither a folder of questions nor one of: {', '.join(NAMED_SOURCES)}.")
    if place.stat().st_size > MOST_MB * 2**20:
        raise Refused(f"{place.name} is over the limit of {MOST_MB} MB.")
    return place


def questions_among(files: Sequence[Path]) -> Path:
    """Which of these files holds the questions, whatever it is called. The others are attachments."""
    tables = [path for path in files if path.suffix.lower() in SUFFIXES]
    if not tables:
        raise Refused("Add your questions as a CSV or JSON Lines file, with a column Question.")
    if len(found := [path for path in tables if path.stem.lower() == "metadata"] or tables) == 1:
        return found[0]
    readable = []
    for path in found:
        with suppress(Refused):
            read_metadata(metadata_in(path, str).read_bytes(), path.name, str)
            readable.append(path)
    if len(readable) != 1:
        names = ", ".join(path.name for path in readable or found)[:300]
        raise Refused(f"Exactly one of these must have a column Question, or be called metadata: {names}.")
    return readable[0]
