"""All conversations of one server or command: making, finding, branching and suspending them."""

import math
import re
import secrets
import threading
import time
from contextlib import suppress
from weakref import WeakValueDictionary

import psutil
import smolagents

from stepglass.core import events as ev
from stepglass.core import projections
from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.options import Options
from stepglass.core.settings import Settings
from stepglass.core.store import DAY
from stepglass.models.adapter import adapt
from stepglass.models.embedded.memory import free_memory
from stepglass.runtime import unfinished
from stepglass.runtime.branching import log_before
from stepglass.runtime.conversation import Conversation
from stepglass.runtime.local import LocalConversation
from stepglass.runtime.services import Services
from stepglass.sandbox.manager import SandboxManager

LOCAL = "local"  # the owner of what the machine's user starts in a terminal
ANONYMOUS = "browser:"  # begins the owner of what a visitor who is not signed in starts
ROUND_SECONDS = 5  # of housekeeping
UNUSED_SECONDS = 600  # after which a conversation with no worker leaves memory
RESERVE = 0.1  # the share of the machine's memory that idle workers leave free
DEFAULT_OPTIONS = Options()


class App(Services):
    def __init__(
        self,
        settings: Settings,
        sandboxes: SandboxManager | None = None,
        model: smolagents.Model | None = None,
    ) -> None:
        """With `model`, every agent uses that one, whatever the settings name."""
        super().__init__(
            settings, sandboxes or SandboxManager(settings, settings.public), adapt(model) if model else None
        )
        self._lock = threading.RLock()
        self._known: WeakValueDictionary[str, Conversation] = WeakValueDictionary()
        self._awake: dict[str, Conversation] = {}  # those that may hold a worker
        self._closed = threading.Event()
        unfinished.sweep(settings.data, self.store)
        threading.Thread(target=self._housekeeping, name="housekeeping", daemon=True).start()

    def create(self, owner: str, options: Options = DEFAULT_OPTIONS) -> Conversation:
        if self._closed.is_set():
            raise Refused("The server is stopping.")
        self.registry.team(options.team)
        id = secrets.token_hex(16)
        self.store.create(id, owner, options)
        return self.open(id)

    def open(self, id: str) -> Conversation:
        """As the store has it now, which another process may have changed."""
        if not (record := self.store.record(id)):
            raise Refused("There is no such conversation.")
        with self._lock:
            if not (conversation := self._known.get(id)):
                conversation = self._known[id] = self._load(id, record.options)
            self._awake[id] = conversation
            conversation.used, conversation.options = time.monotonic(), record.options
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

    def make_room(self) -> None:
        """Before a run: suspends the longest idle conversations until there is a worker to spare."""
        with self._lock:
            awake = list(self._awake.values())
        if len(awake) >= self.settings.workers:
            idle = sorted((c for c in awake if not c.busy), key=lambda c: c.used)
            if len(awake) - len(idle) >= self.settings.workers:
                raise Refused("Every worker is busy. Please try again in a moment.")
            for conversation in idle[: len(awake) + 1 - self.settings.workers]:
                self.suspend(conversation)

    def suspend(self, conversation: Conversation) -> None:
        used = conversation.used
        conversation.release_worker()
        with self._lock:
            if not conversation.busy and conversation.used == used:
                self._awake.pop(conversation.id, None)

    def branch(self, source: Conversation, step: int, owner: str) -> Conversation:
        """A copy of `source` as it stood just before that step."""
        if source.busy:
            raise Refused("Stop the run before editing a step.")
        events = source.feed.events[:]
        edited = next((e for e in projections.AgentHistory(events).events if e.seq == step), None)
        if not isinstance(edited, ev.StepStarted) or not (record := self.store.record(source.id)):
            raise Refused("That step cannot be edited.")
        id, data = secrets.token_hex(16), self.settings.data
        title = f"↳ {edited.number or 'cell'}: {re.sub(r'^↳ ([0-9]+|cell): ', '', record.title)}"
        try:
            with unfinished.changing(data, self.store, id):
                log = log_before(events, edited, source.files, Files(data, id))
                self.store.create(id, owner, source.options, title, log)
        except OSError as error:
            raise Refused(f"The branch's files cannot be written: {error.strerror or error}.") from None
        return self.open(id)

    def evict(self, id: str) -> None:
        """Stops it and drops it from memory. It stays in the store."""
        if conversation := self._known.get(id):
            _finish(conversation)
        self._drop(id)

    def delete(self, id: str) -> None:
        self.evict(id)
        with unfinished.changing(self.settings.data, self.store, id):
            self.store.delete(id)

    def _housekeeping(self) -> None:
        settings = self.settings
        while not self._closed.wait(min((settings.idle_seconds or math.inf) / 2, ROUND_SECONDS)):
            with suppress(Refused, OSError):  # a full disk now may be gone by the next round
                for conversation in list(self._awake.values()):
                    keep = settings.idle_seconds or (math.inf if conversation.has_worker else UNUSED_SECONDS)
                    if time.monotonic() - conversation.used > keep:
                        self.suspend(conversation)
                self._relieve_memory()
                if settings.public:
                    for id in self.store.unused_since(time.time() - settings.expiry_days * DAY, ANONYMOUS):
                        self.delete(id)

    def _relieve_memory(self) -> None:
        """A frozen worker is kept until its memory is needed. The longest idle goes first."""
        for conversation in sorted(self._awake.copy().values(), key=lambda one: one.used):
            if conversation.has_worker and not conversation.busy:
                if free_memory() > min(RESERVE * psutil.virtual_memory().total, 2**30):
                    return
                self.suspend(conversation)
                time.sleep(0.05)  # until the kernel has its memory back

    def close(self) -> None:
        self._closed.set()
        for conversation in list(self._awake.values()):
            _finish(conversation, shutting_down=True)
        super().close()


def _finish(conversation: Conversation, shutting_down: bool = False) -> None:
    conversation.stop(shutting_down)
    for _ in conversation.follow(after=len(conversation.feed.events)):
        pass
    conversation.release_worker()
