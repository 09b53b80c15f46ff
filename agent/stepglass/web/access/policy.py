"""The rules that the page, the API and MCP share: whose a conversation is, and who pays for a run."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from cachetools import TTLCache

from stepglass.core.errors import Refused
from stepglass.core.options import Access, Guest
from stepglass.core.store import DAY, LISTED, ConversationRecord, writing_for
from stepglass.models.choose import is_embedded
from stepglass.runtime.app import App
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.uploads import Uploads
from stepglass.web.access.visitor import Visitor, private_key


def provider(model: str) -> str:
    return model.partition("/")[0]


class AccessPolicy:
    def __init__(self, app: App) -> None:
        self.app = app
        self.key = private_key(app.settings.data)
        self.uploads = Uploads()
        # In memory only, and by provider, so that a change of model never sends a key elsewhere.
        self._keys: TTLCache[str, dict[str, Access]] = TTLCache(10_000, DAY)
        self._lock = threading.Lock()

    def records(self, visitor: Visitor, search: str = "", most: int = LISTED) -> list[ConversationRecord]:
        return self.app.store.records(None if visitor.has_key else visitor.owners, search, most)

    def record(self, visitor: Visitor, id: str) -> ConversationRecord:
        record = self.app.store.record(id) if id.isalnum() else None
        if not record:
            raise Refused("That conversation is not here. It may have been deleted.")
        if not (visitor.has_key or record.owner in visitor.owners):
            raise Refused(
                "That conversation is private, and belongs to someone else. They can share it with you."
            )
        return record

    def open(self, visitor: Visitor, id: str) -> Conversation:
        return self.app.open(self.record(visitor, id).id)

    def keep_key(self, visitor: Visitor, model: str, access: Access) -> None:
        with self._lock:
            self._keys[visitor.owner] = self._keys.get(visitor.owner, {}) | {provider(model): access}

    def forget_keys(self, visitor: Visitor) -> None:
        with self._lock:
            self._keys.pop(visitor.owner, None)

    def own_key(self, visitor: Visitor, model: str) -> Access:
        with self._lock:
            return self._keys.get(visitor.name, {}).get(provider(model), Access())

    def access(self, visitor: Visitor, model: str) -> Access:
        if self.app.model_policy.given:  # no key of the visitor's can pay for it
            return Access(hub_token=visitor.hub_token)
        model = model or self.app.model_policy.default
        access = self.own_key(visitor, model)
        if not access.own and provider(model) == "huggingface":
            access = Access(api_key=visitor.hub_token)
        return replace(Access() if is_embedded(model) else access, hub_token=visitor.hub_token)

    def guest(self, visitor: Visitor) -> Guest | None:
        if self.app.settings.public and not visitor.is_host:
            return Guest(visitor.name, visitor.address, visitor.owners)
        return None

    @contextmanager
    def admitting(self, visitor: Visitor, model: str, files: Sequence[Path] = ()) -> Iterator[Access]:
        """Around the start of every run. The lease counts it; this refuses before anything is made."""
        guest = self.guest(visitor)
        access = replace(self.access(visitor, model), guest=guest)
        policy = self.app.model_policy
        if not (access.own or policy.given) and provider(model or policy.default) in visitor.own_providers:
            # The conversation would otherwise go to the owner's endpoint without a word.
            raise Refused(
                "Your own key is no longer held. Enter it again under Settings, "
                "or press Forget key there to use this app's."
            )
        if quota := self.app.quota(model, access):
            quota.check()
        self.app.workers.check(guest)
        size = sum(file.stat().st_size for file in files) if guest else 0
        with self.app.disk.reserving(guest, size) if guest else nullcontext(), writing_for(visitor.address):
            yield access
