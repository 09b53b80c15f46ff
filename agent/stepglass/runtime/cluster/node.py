"""The Ray actor that holds a node's conversations.

One actor a node, not one a conversation: an actor is a whole Python process of some hundred megabytes,
while a conversation inside one costs only its forked worker.
"""

import os
import queue
from contextlib import suppress
from typing import Any

from stepglass.core.errors import Refused
from stepglass.core.events import Event
from stepglass.core.files import Files
from stepglass.core.options import Options
from stepglass.core.settings import Settings
from stepglass.runtime.app import App
from stepglass.runtime.conversation import Conversation
from stepglass.runtime.local import LocalConversation

POLL_SECONDS = 5


class Node(App):
    def __init__(self, settings: Settings, keys: dict[str, str]) -> None:
        os.environ.update(keys)
        self._outbox: queue.SimpleQueue[tuple[str, Event]] = queue.SimpleQueue()
        super().__init__(settings)
        self.warm()

    def _load(self, id: str, options: Options) -> Conversation:
        conversation = LocalConversation(self, id, options)
        conversation.feed.watch(lambda event: self._outbox.put((id, event)))
        return conversation

    def _recover(self, conversation: Conversation) -> None:
        """The server says whether a cut-off run is marked or taken up."""

    def call(self, id: str, seen: int, method: str, arguments: tuple[Any, ...]) -> tuple[Any, list[Event]]:
        """The result or the refusal, and the stored events after `seen`."""
        try:
            if not Files(self.settings.data, id).root.is_dir():
                raise Refused(f"A node lacks the data folder. Mount {self.settings.data} on every node.")
            conversation = self.open(id)
            result = getattr(conversation, method)(*arguments)
        except Refused as refusal:
            return refusal, []
        return result, conversation.feed.events[seen:]

    def news(self) -> list[tuple[str, Event]]:
        found: list[tuple[str, Event]] = []
        with suppress(queue.Empty):
            found.append(self._outbox.get(timeout=POLL_SECONDS))
            found += [self._outbox.get() for _ in range(self._outbox.qsize())]
        return found
