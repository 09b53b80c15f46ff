"""The app when STEPGLASS_RAY is set: the page stays here, and conversations run on the cluster's nodes."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from stepglass.core.errors import Refused
from stepglass.core.events import Event
from stepglass.core.options import Options
from stepglass.core.settings import Settings
from stepglass.runtime.app import App
from stepglass.runtime.cluster.nodes import Nodes
from stepglass.runtime.cluster.remote import RemoteConversation
from stepglass.runtime.conversation import Conversation
from stepglass.sandbox.manager import SandboxManager


class ClusterApp(App):
    def __init__(self, settings: Settings, sandboxes: SandboxManager | None = None) -> None:
        super().__init__(settings, sandboxes)
        # A node has another current folder.
        team = str(Path(settings.team).resolve()) if Path(settings.team).is_file() else settings.team
        agent = settings.agent and str(Path(settings.agent).expanduser().absolute())
        paths = {"team": team, "agent": agent, "tools": settings.tools and settings.tools.resolve()}
        self._nodes = Nodes(settings.model_copy(update=paths), self._relay, self._move_from, self._reread)

    def _load(self, id: str, options: Options) -> Conversation:
        return RemoteConversation(self, self._nodes, id, options)

    def _relay(self, id: str, event: Event) -> None:
        if conversation := self._known.get(id):
            conversation.feed.catch_up([event])

    def _move_from(self, dead: Any) -> None:
        for conversation in self._remote():
            if conversation.node is dead:
                threading.Thread(target=conversation.move, args=(dead,), name="move", daemon=True).start()

    def _reread(self) -> None:
        """A reply with events in it may have been lost on the way. The store has them."""
        for conversation in self._remote():
            with suppress(Refused):
                conversation.reread()

    def _remote(self) -> list[RemoteConversation]:
        with self._lock:
            return [one for one in self._known.values() if isinstance(one, RemoteConversation)]

    def warm(self) -> None:
        """Each node warms its own model."""

    def close(self) -> None:
        super().close()
        self._nodes.close()
