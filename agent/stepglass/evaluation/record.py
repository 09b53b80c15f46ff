"""A run's folder. attempts.jsonl only ever grows, and every result follows from it."""

import json
import os
import shutil
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.projections import media_of
from stepglass.evaluation.attempt import Attempt
from stepglass.evaluation.questions.question import Question
from stepglass.evaluation.results import UNFINISHED, QuestionResult
from stepglass_tools.base.errors import ToolError

MEDIA_BYTES = 10_000_000  # a larger picture or recording stays out of the report


class Manifest(ev.Frozen):
    source: str
    model: str
    team: str
    team_digest: str
    repeat: int = 1
    questions: tuple[Question, ...] = ()


@contextmanager
def explaining_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(f"{error.filename or 'A file'} cannot be used: {error.strerror}.") from None


def replace_file(path: Path, text: str) -> None:
    part = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    part.write_bytes(text.encode(errors="replace"))
    part.replace(path)


def json_lines(rows: Iterable[dict[str, Any]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


class EvaluationRecord:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.history: dict[str, list[Attempt]] = defaultdict(list)
        self._task_of: dict[str, str] = {}  # by conversation
        self._lock = threading.Lock()
        self._torn = False
        with suppress(FileNotFoundError):
            for line in (folder / "attempts.jsonl").read_bytes().splitlines(keepends=True):
                self._torn = not line.endswith(b"\n")
                with suppress(ValueError):  # a line that a crash cut short
                    self._remember(Attempt.model_validate(json.loads(line)))

    @classmethod
    def load(cls, folder: Path) -> "EvaluationRecord":
        try:
            return cls(folder, Manifest.model_validate_json((folder / "run.json").read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            raise Refused(f"{folder} holds no run. Name a folder that `stepglass eval --out` made.") from None
        except ValueError:
            raise Refused(f"{folder / 'run.json'} is damaged.") from None

    def save(self, manifest: Manifest) -> None:
        replace_file(self.folder / "run.json", manifest.model_dump_json(indent=1))
        self.manifest = manifest

    def add(self, attempt: Attempt) -> None:
        with self._lock, (self.folder / "attempts.jsonl").open("ab") as file:
            start = "\n" if self._torn else ""
            self._torn = True  # until the line is whole
            file.write((start + json_lines([attempt.model_dump()])).encode())
            file.flush()
            if attempt.status != "running":
                os.fsync(file.fileno())
            self._torn = False
            self._remember(attempt)

    def _remember(self, attempt: Attempt) -> None:
        """An attempt's end takes the place of its start, also under a new task_id."""
        if was := self._task_of.get(attempt.conversation):
            self.history[was] = [one for one in self.history[was] if one.conversation != attempt.conversation]
        self._task_of[attempt.conversation] = attempt.task_id
        self.history[attempt.task_id] = [*self.history[attempt.task_id], attempt]

    def show_as_cut_off(self) -> None:
        """For a run that nobody is working on. The folder stays as it is, for Resume to settle."""
        for attempt in self.attempts():
            if attempt.status == "running":
                self._remember(attempt.model_copy(update={"status": "stopped", "error": "It was cut off."}))

    def attempts(self) -> list[Attempt]:
        with self._lock:
            return [attempt for history in self.history.values() for attempt in history]

    def result(self, question: Question) -> QuestionResult:
        return QuestionResult.of(question, self.history.get(question.task_id, []))

    def results(self) -> list[QuestionResult]:
        return [self.result(question) for question in self.manifest.questions]

    def rows(self, without: Iterable[str] = ()) -> str:
        left_out = set(without)
        results = (result for result in self.results() if result.question.task_id not in left_out)
        return json_lines(result.row() for result in results if result.status not in UNFINISHED)

    def write_results(self, without: Iterable[str] = ()) -> None:
        replace_file(self.folder / "results.jsonl", self.rows(without))

    def append_result(self, question: Question) -> None:
        if (result := self.result(question)).status not in UNFINISHED:
            with self._lock, (self.folder / "results.jsonl").open("ab") as file:
                file.write(json_lines([result.row()]).encode())

    def keep_trace(self, conversation: str, events: Sequence[ev.Event], files: Files) -> None:
        """So that the folder tells the whole story, even after the conversation is deleted."""
        folder = self.folder / "traces"
        folder.mkdir(exist_ok=True)
        for item in media_of(events):
            if item.kind != "file" and item.size <= MEDIA_BYTES:
                with suppress(ToolError):
                    shutil.copyfile(files.media.find(item.stored), self.media(item))
        replace_file(folder / f"{conversation}.jsonl", "".join(event.as_json() + "\n" for event in events))

    def trace(self, attempt: Attempt) -> list[ev.Event]:
        try:
            lines = (self.folder / "traces" / f"{Path(attempt.conversation).name}.jsonl").read_text("utf-8")
            return [ev.read_event(line) for line in lines.splitlines()]
        except (FileNotFoundError, ValueError):
            return []

    def media(self, item: ev.Media) -> Path:
        return self.folder / "traces" / Path(item.stored).name
