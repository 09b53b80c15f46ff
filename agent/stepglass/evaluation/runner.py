"""Asks a run's open questions, several at once, and saves each attempt as it ends."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.options import Access, Options
from stepglass.core.redaction import without_secrets
from stepglass.evaluation.attempt import Attempt, summed
from stepglass.evaluation.budget import Budget
from stepglass.evaluation.plan import USUAL_PARALLEL, Plan
from stepglass.evaluation.prepare import models_of, open_record, prepare
from stepglass.evaluation.questions.question import Question
from stepglass.evaluation.questions.sources import QuestionSource
from stepglass.evaluation.record import EvaluationRecord, explaining_files
from stepglass.evaluation.scoring.form import task_for
from stepglass.models.choose import is_embedded
from stepglass.runtime.app import LOCAL, App
from stepglass.runtime.conversation import Conversation

logger = logging.getLogger(__name__)
# These serve one request at a time, so a second question would only spend its time limit waiting.
ONE_AT_A_TIME = ("local/", "ollama", "lm_studio/")
TRIES_IF_INTERRUPTED = 3
STOPPED = "The run was stopped."
HOPELESS = 12  # questions that meet the same fault before any is answered


@dataclass(frozen=True)
class Requester:
    """Whose run it is."""

    admit: Callable[[], Access]  # called before each question; a refusal halts the run
    owner: str = LOCAL
    options: Options = field(default_factory=Options)
    hub_token: str | None = field(default=None, repr=False)
    most_attempts: int | None = None


class EvaluationRunner:
    """Making one calls no model, and holds the folder until `go` ends."""

    def __init__(
        self, app: App, out: Path, plan: Plan, requester: Requester, say: Callable[[str], object]
    ) -> None:
        self._app, self._plan, self._requester = app, plan, requester
        self.halted = ""  # why it ended early
        self.status = ""  # the latest passing word from a model or a tool
        self._live: dict[str, Conversation] = {}
        self._faults: dict[str, set[str]] | None = {}
        self._lock = threading.Lock()
        access = requester.admit()
        with explaining_files():
            source = QuestionSource(plan, app.settings, requester.hub_token, say)
            size = len(source.selection()) * plan.repeat
            if requester.most_attempts and size > requester.most_attempts:
                raise Refused(
                    f"That makes {size:,} attempts, and the limit here is {requester.most_attempts:,}."
                )
            out.mkdir(parents=True, exist_ok=True)
            self._folder_lock = FileLock(out / ".lock", timeout=0, thread_local=False)
            try:
                self._folder_lock.acquire()
            except Timeout:
                raise Refused("Another command is working on this run.") from None
            try:
                self.record: EvaluationRecord = open_record(app, out, plan, requester.options, access)
                questions = prepare(self.record, source, plan, say)
                self._recover()
                self._jobs = deque(
                    (question, number) for question in questions for number in self._open(question)
                )
                self._left = Counter(question.task_id for question, _ in self._jobs)
                self.record.write_results(without=self._left)
            except BaseException:
                self._folder_lock.release()
                raise
        self.wanted = len(questions) * plan.repeat
        self.done = self.wanted - len(self._jobs)
        models = models_of(app, requester.options, access).values()
        self._embedded = any(map(is_embedded, models))
        usual = 1 if any(id.startswith(ONE_AT_A_TIME) for id in models) else USUAL_PARALLEL
        self.parallel = min(plan.parallel or usual, app.workers.most_for(access.guest), len(self._jobs))
        self.budget = Budget(plan, summed(self.record.attempts()), free=all(map(is_embedded, models)))

    def go(self) -> None:
        # Daemon threads, so that a server can exit; the next start finds what they left open.
        workers = [threading.Thread(target=self._work, daemon=True) for _ in range(self.parallel)]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                while worker.is_alive():  # in short waits, or Windows would not see Ctrl-C
                    worker.join(1)
            with explaining_files():
                self.record.write_results()
        finally:
            self._folder_lock.release()

    def stop(self) -> None:
        self.halted = self.halted or STOPPED
        for conversation in list(self._live.values()):
            conversation.stop()

    def _open(self, question: Question) -> list[int]:
        settled = {
            attempt.number
            for attempt in self.record.result(question).finals
            if attempt.status != "timeout" or attempt.time_limit >= self._plan.time_limit
        }
        return [number for number in range(1, self._plan.repeat + 1) if number not in settled]

    def _recover(self) -> None:
        """What a crash left open may have been answered, and has in any case been paid for."""
        for attempt in self.record.attempts():
            if attempt.status == "running":
                ended = attempt.failed("This attempt was cut off.")
                with suppress(Refused):
                    conversation = self._app.open(attempt.conversation)
                    conversation.stop()
                    if events := _first_run(list(conversation.follow())):
                        self.record.keep_trace(conversation.id, events, conversation.files)
                        ended = attempt.after(events)
                    self._app.suspend(conversation)
                self.record.add(ended)

    def _work(self) -> None:
        while not self.halted:
            try:
                question, number = self._jobs.popleft()
            except IndexError:
                return
            try:
                with explaining_files():
                    self._settle(question, number)
            except Refused as refusal:
                self.halted = self.halted or str(refusal)
            except Exception as error:  # the question stays open, and the others go on
                logger.error("A question failed", exc_info=error)

    def _settle(self, question: Question, number: int) -> None:
        for _ in range(TRIES_IF_INTERRUPTED):
            if spent := self.budget.exhausted:
                raise Refused(spent)
            attempt, interrupted = self._attempt(question, number)
            if not interrupted or self.halted:
                break
        with self._lock:
            self.done += attempt.status != "stopped"
            self._left[question.task_id] -= 1
            if not self._left[question.task_id]:
                self.record.append_result(question)
            if attempt.status != "fault" or attempt.tokens:
                self._faults = None
            elif self._faults is not None:
                (met := self._faults.setdefault(attempt.error, set())).add(question.task_id)
                if len(met) >= HOPELESS:
                    raise Refused(f"Every question so far has failed in the same way. {attempt.error}")

    def _attempt(self, question: Question, number: int) -> tuple[Attempt, bool]:
        """Also says whether the machine that it ran on was lost."""
        app, access = self._app, self._requester.admit()
        options = self._requester.options.model_copy(update={"exact_answers": True})
        conversation = app.create(self._requester.owner, options)
        attempt = Attempt(
            task_id=question.task_id,
            digest=question.digest,
            number=number,
            conversation=conversation.id,
            time_limit=self._plan.time_limit,
        )
        self.record.add(attempt)
        events: list[ev.Event] = []
        try:
            self._live[conversation.id] = conversation
            conversation.ask(task_for(question.text), [question.path] if question.path else [], access)
            with suppress(Refused):
                app.store.rename(conversation.id, "")  # which keeps it out of the list of chats
            events, late = self._watch(conversation)
            attempt = attempt.after(events)
            if attempt.status == "stopped" and late:
                error = f"There was no answer within the time limit of {self._plan.time_limit:g} s."
                attempt = attempt.model_copy(update={"status": "timeout", "error": error})
        except Refused as refusal:
            attempt = attempt.failed(str(refusal))
        except Exception as error:
            logger.error("A question failed", exc_info=error)
            conversation.stop()
            attempt = attempt.failed(without_secrets(f"{type(error).__name__}: {error}"))
        finally:
            del self._live[conversation.id]
        self.record.add(attempt)
        self.record.keep_trace(conversation.id, events, conversation.files)
        with suppress(Refused):
            app.suspend(conversation)
        if (
            events
            and isinstance(message := events[0], ev.Message)
            and message.files
            and not conversation.busy
        ):
            conversation.files.shelve(message.files[0])
        return attempt, any(isinstance(e, ev.Ended) and e.reason == "interrupted" for e in events[-1:])

    def _watch(self, conversation: Conversation) -> tuple[list[ev.Event], bool]:
        """The run's events, and whether its time ran out."""
        late = threading.Event()

        def expire() -> None:
            late.set()
            conversation.stop()

        clock = threading.Timer(self._plan.time_limit, expire)
        clock.daemon, events, paid = True, [], set()
        if self.halted:
            conversation.stop()
        try:
            for event in conversation.follow():
                # Downloading and loading the embedded model are not the question's time.
                if clock.ident is None and (not self._embedded or isinstance(event, ev.Delta | ev.Reply)):
                    clock.start()
                if isinstance(event, ev.Status | ev.Reply):
                    self.status = event.text if isinstance(event, ev.Status) else ""
                # A step whose reply is paid for may end, since it may hold the answer, unless it spends more.
                more = isinstance(event, ev.StepStarted) or (
                    isinstance(event, ev.Spent) and event.step in paid
                )
                if isinstance(event, ev.Spent):
                    self.budget.add(event)
                    paid.add(event.step)
                if more and (spent := self.budget.exhausted):
                    self.halted = self.halted or spent
                    conversation.stop()
                if event.stored:
                    events.append(event)
        finally:
            clock.cancel()
        return _first_run(events), late.is_set()


def _first_run(events: Sequence[ev.Event]) -> list[ev.Event]:
    """Its owner may have gone on with the conversation in the page."""
    end = next((n for n, event in enumerate(events, 1) if isinstance(event, ev.RunEnd)), 0)
    return list(events[:end])
