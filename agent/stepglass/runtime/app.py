"""All conversations of one server or command: making, finding, branching and suspending them."""

import math
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import smolagents
from cachetools import LRUCache

from stepglass.core import events as ev
from stepglass.core import projections
from stepglass.core.errors import Refused
from stepglass.core.family import Lineage, branched, place_of
from stepglass.core.files import Files
from stepglass.core.options import Options
from stepglass.core.settings import Settings
from stepglass.core.store import DAY, title_from
from stepglass.loop.checks import Hooks
from stepglass.loop.custom.blueprint import AgentSource, Blueprint
from stepglass.models.adapter import adapt
from stepglass.runtime import unfinished
from stepglass.runtime.branching import log_asking_again, log_before, log_until, with_steering
from stepglass.runtime.conversation import NO_SUCH, Conversation, check_message
from stepglass.runtime.local import LocalConversation
from stepglass.runtime.services import Services
from stepglass.sandbox.manager import SandboxManager

LOCAL = "local"  # the owner of what the machine's user starts in a terminal
ANONYMOUS = "browser:"  # begins the owner of what a visitor who is not signed in starts
ROUND_SECONDS = 5  # of housekeeping
MEMORY_SECONDS, DISK_SECONDS = 0.5, 2  # between looks at what is in use
UNUSED_SECONDS = 600  # after which a conversation with no worker leaves memory
DEFAULT_OPTIONS = Options()


class App(Services):
    def __init__(
        self,
        settings: Settings,
        sandboxes: SandboxManager | None = None,
        model: smolagents.Model | None = None,
        *,
        agent: AgentSource | Blueprint | None = None,
        step_callbacks: Any = None,
        final_answer_checks: Sequence[Callable[..., Any]] = (),
    ) -> None:
        """`agent` takes the team's place. The model, callbacks and checks are for the bundled agent."""
        sandboxes = sandboxes or SandboxManager(settings, settings.public)
        hooks = Hooks(step_callbacks, tuple(final_answer_checks))
        super().__init__(settings, sandboxes, adapt(model) if model else None, agent, hooks)
        self._lock = threading.RLock()
        self._known: WeakValueDictionary[str, Conversation] = WeakValueDictionary()
        self._awake: dict[str, Conversation] = {}  # those that may hold a worker
        self._deleted: LRUCache[str, bool] = LRUCache(10_000)  # for whoever was opening one just then
        self._closed = threading.Event()
        unfinished.sweep(settings.data, self.store)
        # Each has a thread, so that none waits for another.
        self._every(min((settings.idle_seconds or math.inf) / 2, ROUND_SECONDS), self._housekeeping)
        self._every(MEMORY_SECONDS, self.workers.watch)
        self._every(DISK_SECONDS, self.disk.enforce)

    def create(self, owner: str, options: Options = DEFAULT_OPTIONS, past: str = "") -> Conversation:
        """`past` is what was said elsewhere, for the model to read first."""
        if self._closed.is_set():
            raise Refused("The server is stopping.")
        self.registry.team(options.team)
        id = secrets.token_hex(16)
        log = [ev.Notice(text=past, seq=1, time=time.time())] if past else []
        self.store.create(id, owner, options, log=log)
        return self.open(id)

    def open(self, id: str) -> Conversation:
        """As the store has it now, which another process may have changed."""
        if not (record := self.store.record(id)):
            raise Refused(NO_SUCH)
        # A long log is read outside the lock, which every request takes.
        conversation = self._known.get(id) or self._load(id, record.options)
        with self._lock:
            if not (deleted := id in self._deleted):
                conversation = self._awake[id] = self._known.setdefault(id, conversation)
                conversation.used, conversation.options = time.monotonic(), record.options
        if deleted:
            if not self.store.record(id):
                conversation.files.delete()  # loading has made its folders again
            raise Refused(NO_SUCH)
        conversation.files.unshelve()
        try:
            self._recover(conversation)
        except Refused:
            if conversation.busy:  # in another process, whose end this one would never hear of
                self._drop(id)
            raise
        return conversation

    def _recover(self, conversation: Conversation) -> None:
        conversation.recover()

    def _drop(self, id: str) -> None:
        with self._lock:
            self._known.pop(id, None)
            self._awake.pop(id, None)

    def _load(self, id: str, options: Options) -> Conversation:
        return LocalConversation(self, id, options)

    def suspend(self, conversation: Conversation) -> None:
        used = conversation.used
        conversation.release_worker()
        with self._lock:
            if not conversation.busy and conversation.used == used:
                self._awake.pop(conversation.id, None)

    def branch(self, source: Conversation, step: int, owner: str) -> Conversation:
        """A copy of `source` as it stood just before that step."""
        events = _at_rest(source)
        edited = next((e for e in projections.AgentHistory(events).events if e.seq == step), None)
        if not isinstance(edited, ev.StepStarted):
            raise Refused("That step cannot be edited.")
        return self._copy(source, owner, partial(log_before, events, edited), place_of(events, step))

    def branch_at_message(
        self, source: Conversation, seq: int, owner: str, text: str | None = None
    ) -> Conversation:
        """A copy of `source` in which that message, or `text` in its place, is yet to be answered."""
        events = _at_rest(source)
        if not (0 < seq <= len(events) and isinstance(message := events[seq - 1], ev.Message)):
            raise Refused("That is not a message of this conversation.")
        if text is None:
            message = with_steering(events, message)
        else:
            if text.strip() or not message.files:
                check_message(text, (), self.settings.message_chars, self.settings.upload_mb)
            message = message.model_copy(update={"text": text.encode(errors="replace").decode()})
        place = place_of(events, seq, of_reply=text is None)
        return self._copy(source, owner, partial(log_asking_again, events, message), place)

    def branch_after(self, source: Conversation, seq: int, owner: str) -> Conversation:
        """A copy of `source` as it stood after that event, which is one between runs."""
        return self._copy(source, owner, partial(log_until, source.feed.events[:], seq))

    def _copy(
        self,
        source: Conversation,
        owner: str,
        fill: Callable[[Files, Files], list[ev.Event]],
        place: int | None = None,
    ) -> Conversation:
        """With a place, it joins the family as a version of that place. A family has one owner."""
        if not (record := self.store.record(source.id)):
            raise Refused(NO_SUCH)
        id, data = secrets.token_hex(16), self.settings.data
        family = id
        lineage: Lineage = ()
        if place is not None and owner == record.owner:
            family, lineage = record.family, branched(record.lineage, place)
        try:
            with unfinished.changing(data, self.store, id):
                log = fill(source.files, Files(data, id))
                # What was edited out of the first message must not stay in the title, which a link shows.
                old, new = (
                    next((title_from(event) for event in events if event.type == "message"), "")
                    for events in (source.feed.events, log)
                )
                title = (new or record.title) if record.title in ("", old) else record.title
                self.store.create(id, owner, source.options, title, log, family, lineage)
        except OSError as error:
            raise Refused(f"The branch's files cannot be written: {error.strerror or error}.") from None
        return self.open(id)

    def is_running(self, id: str) -> bool:
        """Without opening it."""
        return bool((conversation := self._awake.get(id)) and conversation.busy)

    def awaits_decision(self, id: str) -> bool:
        conversation = self._awake.get(id)
        return bool(conversation and projections.awaits_decision(conversation.feed.events))

    def evict(self, id: str) -> None:
        """Stops it and drops it from memory. It stays in the store."""
        if conversation := self._known.get(id):
            _finish(conversation)
        self._drop(id)

    def delete(self, id: str) -> None:
        with self._lock:
            self._deleted[id] = True
            conversation = self._known.get(id)
        try:
            if conversation:
                conversation.retire()
            self.evict(id)
            unfinished.delete(self.settings.data, self.store, id)
        except Refused:
            with self._lock:
                self._deleted.pop(id, None)
            raise

    def _every(self, seconds: float, chore: Callable[[], None]) -> None:
        def repeat() -> None:
            while not self._closed.wait(seconds):
                with suppress(Refused, OSError):  # a full disk now may be gone by the next round
                    chore()

        threading.Thread(target=repeat, name=chore.__name__, daemon=True).start()

    def _housekeeping(self) -> None:
        settings = self.settings
        for conversation in list(self._awake.values()):
            keep = settings.idle_seconds or (math.inf if conversation.has_worker else UNUSED_SECONDS)
            if time.monotonic() - conversation.used > keep:
                self.suspend(conversation)
        if settings.public:
            for id in self.store.unused_since(time.time() - settings.expiry_days * DAY, ANONYMOUS):
                self.delete(id)

    def close(self) -> None:
        self._closed.set()
        for conversation in list(self._awake.values()):
            _finish(conversation, shutting_down=True)
        super().close()


def _at_rest(conversation: Conversation) -> list[ev.Event]:
    if projections.is_running(events := conversation.feed.events[:]):
        raise Refused("Stop the run before making another version.")
    return events


def _finish(conversation: Conversation, shutting_down: bool = False) -> None:
    conversation.stop(shutting_down)
    for _ in conversation.follow(after=len(conversation.feed.events)):
        pass
    conversation.release_worker()
