"""All conversations of one server or command: making, finding, branching and suspending them."""

import re
import secrets
import threading
import time
from contextlib import suppress
from weakref import WeakValueDictionary

import smolagents

from stepglass.core import events as ev
from stepglass.core import projections
from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.options import Options
from stepglass.core.settings import Settings
from stepglass.core.store import DAY
from stepglass.models.adapter import adapt
from stepglass.runtime.conversation import Conversation
from stepglass.runtime.local import LocalConversation
from stepglass.runtime.services import Services
from stepglass.sandbox import states
from stepglass.sandbox.manager import SandboxManager

LOCAL = "local"  # the owner of what the machine's user starts in a terminal
ANONYMOUS = "browser:"  # begins the owner of what a visitor who is not signed in starts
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
        threading.Thread(target=self._housekeeping, name="housekeeping", daemon=True).start()

    def create(self, owner: str, options: Options = DEFAULT_OPTIONS) -> Conversation:
        self.registry.team(options.team)
        id = secrets.token_hex(16)
        self.store.create(id, owner, options)
        return self.open(id)

    def open(self, id: str) -> Conversation:
        with self._lock:
            known = conversation = self._known.get(id)
            if not conversation:
                if not (record := self.store.record(id)):
                    raise Refused("There is no such conversation.")
                conversation = self._known[id] = self._load(id, record.options)
            self._awake[id] = conversation
            conversation.used = time.monotonic()
        if not known:
            try:
                self._recover(conversation)
            except Refused:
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
        events = source.feed.events
        edited = next((e for e in projections.AgentHistory(events).events if e.seq == step), None)
        if not isinstance(edited, ev.StepStarted):
            raise Refused("That step cannot be edited.")
        before, id = events[: step - 1], secrets.token_hex(16)
        files = Files(self.settings.data, id)
        files.create()
        source.release_worker()
        source.files.copy_to(files)
        notes = ["Files are as the original conversation left them."] if files.work.names(1) else []
        last = projections.last_code_step(projections.AgentHistory(before).events)
        if last and not states.branch(source.files.states, last.step, files.states):
            notes.append(
                "The variables from just before this step are no longer saved; some may be older or missing."
            )
        more: list[ev.Event] = [ev.Ended(reason="done"), *(ev.Notice(text=note) for note in notes)]
        more = [
            event.model_copy(update={"seq": seq, "time": time.time()}) for seq, event in enumerate(more, step)
        ]
        self.store.create(id, owner, source.options)
        self.store.append(id, before + more)
        if record := self.store.record(source.id):
            self.store.rename(id, f"↳ {edited.number}: {re.sub(r'^↳ [0-9]+: ', '', record.title)}")
        return self.open(id)

    def evict(self, id: str) -> None:
        """Stops it and drops it from memory. It stays in the store."""
        if conversation := self._known.get(id):
            _finish(conversation)
        self._drop(id)

    def delete(self, id: str) -> None:
        self.evict(id)
        self.store.delete(id)
        Files(self.settings.data, id).delete()

    def _housekeeping(self) -> None:
        settings = self.settings
        while not self._closed.wait(min(settings.idle_seconds / 2, 30)):
            with suppress(Refused, OSError):  # a full disk now may be gone by the next round
                for conversation in list(self._awake.values()):
                    if time.monotonic() - conversation.used > settings.idle_seconds:
                        self.suspend(conversation)
                if settings.public:
                    for id in self.store.unused_since(time.time() - settings.expiry_days * DAY, ANONYMOUS):
                        self.delete(id)

    def close(self) -> None:
        self._closed.set()
        for conversation in list(self._awake.values()):
            _finish(conversation)
        super().close()


def _finish(conversation: Conversation) -> None:
    conversation.stop()
    for _ in conversation.follow(after=len(conversation.feed.events)):
        pass
    conversation.release_worker()
