"""A conversation that runs in this process. A run has its own thread and outlives any request."""

import errno
import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from stepglass.core import events as ev
from stepglass.core import projections
from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.log import Log
from stepglass.core.options import Access, Guest, Options
from stepglass.core.redaction import without_secrets
from stepglass.core.steering import as_message
from stepglass.core.transcript import Transcript
from stepglass.loop.agent import OutOfSteps
from stepglass.loop.run import Run
from stepglass.models.choose import open_model
from stepglass.models.contract import Model, ModelError
from stepglass.runtime.conversation import NO_ACCESS, NO_SUCH, Conversation, check_message
from stepglass.runtime.journal import LogJournal
from stepglass.runtime.lease import Lease, run_lock
from stepglass.runtime.services import Services
from stepglass.runtime.workers import Place
from stepglass.sandbox.contract import Preview, Window
from stepglass.teams.conversation_tools import ConversationTools
from stepglass.teams.custom import CustomRunner
from stepglass.teams.runner import TeamRunner
from stepglass_tools.base.function import Function
from stepglass_tools.base.stop import Stop, Stopped

logger = logging.getLogger(__name__)
CUT_OFF = "This run was cut off when its server stopped. Files keep what its last step had written."
SHUT_DOWN = "The server was stopped during this run."
MOVED = "The machine that ran this was lost. The run goes on from its last saved step."
SETTLE_SECONDS = 0.5  # that a run's end waits for its last checkpoint, and for the cost of stopped calls
MOST_WAITING = 10
Work = Callable[[TeamRunner, str], ev.RunEnd]


class LocalConversation(Conversation):
    def __init__(self, services: Services, id: str, options: Options) -> None:
        self.id, self.options = id, options
        self.files = Files(services.settings.data, id, services.sandboxes.folders, services.settings.disk_mb)
        self.files.create()
        self.used = time.monotonic()
        self._services = services
        self.feed = self._log = Log(services.store, id)
        self._sandbox = services.sandboxes.open(
            self.files.work.root, self.files.states, LogJournal(self._log)
        )
        self._tools = ConversationTools(services.registry, services.settings.allow_hosts)
        self._own_agent = cache(services.copy_of_agent)
        self._place = Place(self._sandbox, self._tools.close)
        self._run: Run | None = None  # from the taking of its lease to the return
        self._retired = False
        self._lock = threading.RLock()  # around a run's start and its end

    def recover(self, access: Access | None = None) -> None:
        if self._run or not (self.busy or self._log.news()):  # as a rule, so wait for no lock
            return
        with self._lock:
            if self._run:
                return
            with run_lock(self.files):
                self._catch_up(mark_cut=not access)
            if access and self.busy:
                self._log.add(ev.Notice(text=MOVED))
                self._launch(lambda: ev.Resumed(why="continue"), TeamRunner.answer, access)

    def _catch_up(self, mark_cut: bool = True) -> None:
        """Takes in what another process did. With the run's file locked, a run that is on was cut off."""
        if news := self._log.news():
            self._sandbox.release()  # its variables are behind
            self._log.catch_up(news)
        if self.busy:
            self.files.sweep()
            if mark_cut:
                self._log.add(ev.Ended(reason="interrupted", text=CUT_OFF))

    def ask(self, text: str, files: Sequence[Path] = (), access: Access = NO_ACCESS) -> int:
        self._check(text, files)
        return self._start(
            lambda: ev.Message(text=text, files=self._attach(text, files)), TeamRunner.answer, access
        )

    def steer(self, text: str, files: Sequence[Path] = (), access: Access = NO_ACCESS) -> int:
        with self._lock:  # so the run cannot end meanwhile
            if not (run := self._run):
                return self.ask(text, files, access)
            self._check(text, files)
            if len(self._waiting()) >= MOST_WAITING:
                raise Refused(
                    f"{MOST_WAITING} messages are waiting already. Wait for the next step, or Stop."
                )
            try:
                return run.emit(ev.Steered(text=text, files=self._attach(text, files))).seq - 1
            except OSError as error:
                raise Refused(_explain(error)) from None
            finally:
                self._sandbox.folder_changed()

    def withdraw(self, seq: int) -> None:
        with self._lock:
            self.recover()
            if not self._log.add_if(
                ev.Withdrawn(steered=seq), lambda: any(one.seq == seq for one in self._waiting())
            ):
                raise Refused("That message no longer waits: the agent has it, or it was withdrawn.")

    def _check(self, text: str, files: Sequence[Path]) -> None:
        check_message(text, files, self._services.settings.message_chars, self._services.settings.upload_mb)

    def _attach(self, text: str, files: Sequence[Path]) -> tuple[ev.Attachment, ...]:
        return tuple(self.files.attach(path, text, self._services.sandboxes.isolate) for path in files)

    def _waiting(self) -> list[ev.Steered]:
        events = self._log.events[:]
        return Transcript(events).steering.waiting if any(e.type == "steered" for e in events) else []

    def resume(self, code: str | None = None, access: Access = NO_ACCESS) -> int:
        branch = projections.open_branch(self._log.events)
        if branch and branch.is_cell and code is not None:
            return self.run_cell(code, access)
        at_message = branch and not (branch.number or branch.is_cell)
        why = ev.Resumed(why="continue" if code is None and not at_message else "edit")
        work = partial(TeamRunner.answer, first_code=code, first_number=(branch and branch.number) or 1)
        return self._start(lambda: why, work, access)

    def run_cell(self, code: str, access: Access = NO_ACCESS) -> int:
        return self._start(lambda: ev.Resumed(why="cell"), partial(TeamRunner.run_cell, code=code), access)

    def stop(self, shutting_down: bool = False) -> None:
        if run := self._run:
            if shutting_down and not run.stop.is_set():
                run.halt(ev.Ended(reason="interrupted", text=SHUT_DOWN))
            run.stop.set()

    @property
    def has_worker(self) -> bool:
        return self._sandbox.has_worker

    def decide(self, decision: ev.Decided) -> None:
        if not (run := self._run):
            raise Refused("That step is not waiting for a decision.")
        run.decide(decision)

    def configure(self, options: Options) -> None:
        self._services.registry.team(options.team)
        self._services.store.configure(self.id, options)
        before, self.options = self.options, options
        if options.team != before.team and projections.last_transfer(self._log.events) and not self.busy:
            self.transfer_to_root()

    def transfer_to_root(self) -> None:
        with self._lock:
            self._must_be_idle()
            self._log.add(ev.Transfer(to=self._services.registry.team(self.options.team).root))

    def preview(self, name: str, guest: Guest | None = None, window: Window | None = None) -> list[Preview]:
        self.used = time.monotonic()
        self._services.workers.take(self._place, self._place.guest if self._run else guest)
        try:
            return self._sandbox.preview(name, window)
        finally:
            self._services.workers.give_back(self._place)

    def release_worker(self) -> None:
        with self._lock:  # a run that has just ended may still be returning its lease
            pass
        self._services.workers.vacate(self._place)

    def retire(self) -> None:
        with self._lock:
            self._retired = True
        self._sandbox.close()

    def _must_be_idle(self) -> None:
        if self.busy:
            raise Refused("The agent is still working. Wait for it, or press Stop.")

    def _start(self, opening: Callable[[], ev.Event], work: Work, access: Access) -> int:
        with self._lock:
            if self._retired:
                raise Refused(NO_SUCH)
            self.recover()
            self._must_be_idle()
            return self._launch(opening, work, access)

    def _launch(self, opening: Callable[[], ev.Event], work: Work, access: Access) -> int:
        lease = self._lease(access)
        runner = self.runner(access, lease)
        try:
            with lease.taking(self.files, runner.run.halt_at_limit):
                self._run = runner.run
                self._sandbox.folder_changed()
                after = self._log.add(opening()).seq - 1
                self.used = time.monotonic()
                job = partial(runner.run.context.copy().run, self._work, work, runner, lease, access)
                threading.Thread(target=job, name="run", daemon=True).start()
        except BaseException as error:
            self._run = None
            if isinstance(error, OSError):
                raise Refused(_explain(error)) from None
            raise
        return after

    def _lease(self, access: Access) -> Lease:
        return Lease(self._services, self._place, self._services.quota(self.options.model, access))

    def runner(self, access: Access = NO_ACCESS, lease: Lease | None = None) -> TeamRunner:
        """The team, set up for a new run."""
        services, options, lease = self._services, self.options, lease or self._lease(access)
        team, model_policy = services.registry.team(options.team), services.model_policy
        visitor_pays = model_policy.chosen(options.model, access).visitor

        def model_for(name: str) -> Model:
            return services.model or open_model(
                model_policy.for_agent(name, team.agents[name], options.model, access)
            )

        def tools_for(name: str, stop: Stop) -> list[Function]:
            return self._tools.tools(options, name, access.hub_token, stop, run.notify)

        vision = partial(model_policy.vision, visitor_pays=visitor_pays)
        run = Run(
            self._log,
            self.files,
            services.settings,
            services.sandboxes,
            lambda: self.options.approve,
            lease,
            None if visitor_pays else lease.quota,
            vision,
            exact_answers=options.exact_answers,
            attended=access.attended,
        )
        parts = team, run, self._sandbox, model_for, tools_for, services.hooks
        if blueprint := services.registry.blueprint:
            return CustomRunner(*parts, own=self._own_agent, forgets=blueprint.forgets)
        return TeamRunner(*parts)

    def _work(self, work: Work, runner: TeamRunner, lease: Lease, access: Access) -> None:
        run = runner.run
        try:
            last = work(runner, runner.team.active_agent(projections.last_transfer(self._log.events)))
        except Stopped:
            last = run.halted or ev.Ended(reason="stopped", text="Stopped.")
        except BaseException as error:  # a model's sys.exit() too
            last = ev.Ended(
                reason="limit" if isinstance(error, OutOfSteps) else "failed", text=_explain(error)
            )
        self._sandbox.settle(SETTLE_SECONDS)
        run.budget.await_settled(SETTLE_SECONDS)
        with self._lock:
            with lease.returning():
                self._run, self.used = None, time.monotonic()
                try:
                    run.emit(last)
                except Refused as error:
                    last = run.emit(ev.Ended(reason="failed", text=str(error)))
            if traces := self._services.traces:
                traces.send(self.id, self._log.events)
            if projections.is_complete(last) and not (run.stop.is_set() or self._retired):
                self._ask_what_waits(access)

    def _ask_what_waits(self, access: Access) -> None:
        """Messages that came during the last step begin the next run."""
        if waiting := self._waiting():
            message = as_message(*waiting).model_copy(update={"replaces": tuple(one.seq for one in waiting)})
            try:
                self._launch(lambda: message, TeamRunner.answer, access)
            except Refused as refusal:
                self._log.add(ev.Ended(reason="failed", text=str(refusal)))


def _explain(error: BaseException) -> str:
    if isinstance(error, Refused | ModelError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Delete a conversation or free some space, then continue."
    if isinstance(error, PermissionError):
        return f"{error.filename} cannot be used: {error.strerror}."
    logger.error("A run failed", exc_info=error)
    return without_secrets(f"Stepglass itself failed: {type(error).__name__}: {error}")
