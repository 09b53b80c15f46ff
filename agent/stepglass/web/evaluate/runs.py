"""The page's evaluations: whose each is, who may start one, and the threads that they run on."""

import hashlib
import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from huggingface_hub import get_token

from stepglass.core.errors import Refused
from stepglass.core.events import Frozen
from stepglass.core.options import Access, Options
from stepglass.core.store import DAY
from stepglass.evaluation.orphans import delete_orphans
from stepglass.evaluation.plan import NAMED_SOURCES, Plan
from stepglass.runtime.app import ANONYMOUS
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.visitor import Visitor

if TYPE_CHECKING:
    from stepglass.evaluation.record import EvaluationRecord
    from stepglass.evaluation.runner import EvaluationRunner

OWN = "your files"
VISITOR_RUNS, VISITOR_ATTEMPTS = 20, 1000


class SavedOrder(Frozen):
    """Saved beside a run, so that it can be listed and resumed."""

    plan: Plan  # with no path in it
    options: Options
    label: str
    notes: tuple[str, ...] = ()
    questions: str = ""  # the file of them, among those that were given


class Evaluations:
    def __init__(self, policy: AccessPolicy) -> None:
        self.policy, self._root = policy, policy.app.settings.data / "evaluations"
        self.running: dict[Path, EvaluationRunner] = {}
        self._busy: set[str] = set()  # owners
        self._scores: dict[Path, tuple[list[int], str]] = {}
        self._lock = threading.Lock()
        threading.Thread(target=delete_orphans, args=(policy.app,), name="orphans", daemon=True).start()

    def _home(self, owner: str) -> Path:
        kind = "browser" if owner.startswith(ANONYMOUS) else "account"
        return self._root / f"{kind}-{hashlib.sha256(owner.encode()).hexdigest()[:32]}"

    def folders(self, visitor: Visitor) -> list[Path]:
        """Newest first."""
        orders = (order for owner in visitor.owners for order in self._home(owner).glob("*/order.json"))
        return sorted((order.parent for order in orders), key=lambda folder: folder.name, reverse=True)

    def folder(self, visitor: Visitor, id: str) -> Path:
        if found := next((folder for folder in self.folders(visitor) if folder.name == id), None):
            return found
        raise Refused("That run is not here, or it belongs to someone else.")

    def order(self, folder: Path) -> SavedOrder:
        return SavedOrder.model_validate_json((folder / "order.json").read_bytes())

    def record(self, folder: Path) -> "EvaluationRecord":
        from stepglass.evaluation.record import EvaluationRecord

        if run := self.running.get(folder):
            return run.record
        record = EvaluationRecord.load(folder)
        record.show_as_cut_off()
        return record

    def label(self, folder: Path, going: bool) -> str:
        from stepglass.evaluation.report.summary import score

        order = self.order(folder)
        if going:
            return f"{order.label} · running"
        # The list is asked for every second during a run, so a folder is read only when it has changed.
        with suppress(Refused, FileNotFoundError):
            stamp = [(folder / name).stat().st_mtime_ns for name in ("order.json", "run.json")]
            stamp += [path.stat().st_size for path in folder.glob("attempts.jsonl")]
            if (known := self._scores.get(folder)) is None or known[0] != stamp:
                known = self._scores[folder] = stamp, score(self.record(folder).results())
            return f"{order.label} · {known[1]}"
        return order.label

    def start(self, visitor: Visitor, plan: Plan, options: Options, files: Sequence[Path]) -> str:
        if plan.source not in (*NAMED_SOURCES, OWN):
            raise Refused("Choose the questions from the list.")
        self._expire()
        if self._is_guest(visitor) and len(self.folders(visitor)) >= VISITOR_RUNS:
            raise Refused(f"You have {VISITOR_RUNS} runs here. Delete one first.")
        folder = self._home(visitor.owner) / f"{time.time_ns():x}{secrets.token_hex(4)}"
        model = options.model or self.policy.app.model_policy.default
        questions = self._questions_among(visitor, files) if plan.source == OWN else ""
        traits = [
            time.strftime("%d %b %H:%M:%S"),
            questions or plan.kind,
            plan.level and f"level {plan.level}",
            model.rpartition("/")[2],
            Path(options.team or self.policy.app.settings.team).stem,
        ]
        label, options = " · ".join(filter(None, traits)), options.model_copy(update={"approve": False})
        order = SavedOrder(plan=plan, options=options, label=label, questions=questions)
        try:
            self._launch(visitor, folder, order, files)
        except Refused:
            self._remove(folder)
            raise
        return folder.name

    def _questions_among(self, visitor: Visitor, files: Sequence[Path]) -> str:
        from stepglass.evaluation.questions.sources import questions_among

        # Parquet would be parsed by native code in the server itself.
        readable = [
            path for path in files if path.suffix.lower() != ".parquet" or not self._is_guest(visitor)
        ]
        return questions_among(readable).name

    def again(self, visitor: Visitor, id: str, options: Options) -> str:
        """A new run of the same questions, with the same limits."""
        folder = self.folder(visitor, id)
        return self.start(visitor, self.order(folder).plan, options, sorted(folder.glob("given/*")))

    def resume(self, visitor: Visitor, id: str, wanted: Plan, files: Sequence[Path]) -> None:
        """With the run's own questions, model and team, and the wanted limits. Files are only ever added."""
        folder = self.idle(visitor, id)
        order = self.order(folder)
        if wanted.repeat < order.plan.repeat:
            raise Refused(f"This run has {order.plan.repeat} repeats, and they cannot become fewer.")
        attachments = {Path(one.file_name).name.lower() for one in self.record(folder).manifest.questions}
        # A file called metadata would be taken for the questions of a run that names none.
        lacking = {name for name in attachments if Path(name).stem != "metadata"}
        lacking -= {path.name.lower() for path in folder.glob("given/*")}
        if others := [path.name for path in files if path.name.lower() not in lacking]:
            raise Refused(f"This run does not lack {others[0]}. For other questions, start a new run.")
        plan = replace(
            order.plan,
            skip_missing=True,
            repeat=wanted.repeat,
            time_limit=wanted.time_limit,
            max_cost=wanted.max_cost,
            max_tokens=wanted.max_tokens,
        )
        try:
            self._launch(visitor, folder, order.model_copy(update={"plan": plan}), files)
        except Refused:
            for path in files:
                (folder / "given" / path.name).unlink(missing_ok=True)
            raise

    def idle(self, visitor: Visitor, id: str) -> Path:
        if (folder := self.folder(visitor, id)) in self.running:
            raise Refused("This run is still going. Wait for it, or halt it.")
        return folder

    def delete(self, visitor: Visitor, id: str) -> None:
        self._remove(self.idle(visitor, id))

    def _remove(self, folder: Path) -> None:
        """With its conversations, which no list shows."""
        for attempt in self.record(folder).attempts() if (folder / "run.json").exists() else ():
            self.policy.app.delete(attempt.conversation)
        shutil.rmtree(folder, ignore_errors=True)
        self._scores.pop(folder, None)

    def _is_guest(self, visitor: Visitor) -> bool:
        return self.policy.guest(visitor) is not None

    def _admit(self, visitor: Visitor, model: str) -> Access:
        """Before each question, so that a key that is forgotten ends the run."""
        if self._is_guest(visitor) and not self.policy.access(visitor, model).own:
            raise Refused(
                "On this public app an evaluation runs on your own credit. Choose a hosted model and enter "
                "your key under Settings in the workbench, or sign in."
            )
        with self.policy.admitting(visitor, model) as access:
            return access

    def _launch(self, visitor: Visitor, folder: Path, order: SavedOrder, files: Sequence[Path]) -> None:
        from stepglass.evaluation.record import explaining_files, replace_file
        from stepglass.evaluation.runner import EvaluationRunner, Requester

        app, notes = self.policy.app, list[str]()
        admit = partial(self._admit, visitor, order.options.model)
        admit()
        token = visitor.hub_token or (None if app.settings.public else get_token())
        most = VISITOR_ATTEMPTS if self._is_guest(visitor) else None
        requester = Requester(admit, visitor.owner, order.options, token, most)

        def save(*more: str) -> None:
            noted = order.model_copy(
                update={"notes": tuple(map(without_flags, filter(None, [*notes, *more])))}
            )
            replace_file(folder / "order.json", noted.model_dump_json())

        def work() -> None:
            try:
                with suppress(Refused, OSError):  # a full disk has halted the run already
                    run.go()
                    save(run.halted)
            finally:
                with self._lock:  # whoever sees it ended can start the next
                    del self.running[folder]
                    self._busy.discard(visitor.owner)

        with self._claiming(visitor), explaining_files():
            given = self._keep(visitor, files, folder / "given")
            plan = (
                replace(order.plan, source=str(given / order.questions))
                if order.plan.source == OWN
                else order.plan
            )
            run = EvaluationRunner(app, folder, replace(plan, files=given), requester, notes.append)
            save()
            self.running[folder] = run
        threading.Thread(target=work, name="evaluation", daemon=True).start()

    @contextmanager
    def _claiming(self, visitor: Visitor) -> Iterator[None]:
        with self._lock:
            if self._busy.intersection(visitor.owners):
                raise Refused("You have a run going. Wait for it, or halt it.")
            self._busy.add(visitor.owner)
        try:
            yield
        except BaseException as error:
            self._busy.discard(visitor.owner)
            if isinstance(error, Refused):
                raise Refused(without_flags(str(error))) from None
            raise

    def _keep(self, visitor: Visitor, files: Sequence[Path], given: Path) -> Path:
        if self._is_guest(visitor):
            most = self.policy.app.settings.visitor_disk_mb
            kept = [path for folder in self.folders(visitor) for path in folder.rglob("*")]
            if sum(path.stat().st_size for path in [*kept, *files]) > most * 2**20:
                raise Refused(f"Your runs would take over {most:,} MB. Delete one first.")
        given.mkdir(parents=True, exist_ok=True)
        for path in files:
            shutil.copyfile(path, given / path.name)
        return given

    def _expire(self) -> None:
        """As the conversations of visitors who are not signed in do."""
        settings = self.policy.app.settings
        for order in list(self._root.glob("browser-*/*/order.json")) if settings.public else ():
            with suppress(FileNotFoundError, Refused):
                old = order.stat().st_mtime < time.time() - settings.expiry_days * DAY
                if old and order.parent not in self.running:
                    self._remove(order.parent)


def without_flags(sentence: str) -> str:
    """The page has a control for each flag that a message names."""
    return re.sub(r" \(--[\w -]+\)|, in another --out folder", "", sentence)
