"""The rules that the page, the API and MCP share: whose a conversation is, and who pays for a run."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cachetools import TTLCache

from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.options import Access
from stepglass.core.store import DAY, ConversationRecord
from stepglass.models.choose import is_embedded
from stepglass.runtime.app import App
from stepglass.runtime.conversation import Conversation
from stepglass.runtime.quota import Quota
from stepglass.web.access.uploads import Uploads
from stepglass.web.access.visitor import Visitor, private_key


def provider(model: str) -> str:
    return model.partition("/")[0]


class AccessPolicy:
    def __init__(self, app: App) -> None:
        self.app = app
        self.key = private_key(app.settings.data)
        self.uploads = Uploads()
        self._quota = Quota(app.store, app.settings)
        # In memory only, and by provider, so that a change of model never sends a key elsewhere.
        self._keys: TTLCache[str, dict[str, Access]] = TTLCache(10_000, DAY)
        self._lock = threading.Lock()

    def records(self, visitor: Visitor, search: str = "") -> list[ConversationRecord]:
        return self.app.store.records(None if visitor.has_key else visitor.owners, search)

    def record(self, visitor: Visitor, id: str) -> ConversationRecord:
        record = self.app.store.record(id) if id.isalnum() else None
        if not record or not (visitor.has_key or record.owner in visitor.owners):
            raise Refused("That conversation is not here, or it belongs to someone else.")
        return record

    def open(self, visitor: Visitor, id: str) -> Conversation:
        return self.app.open(self.record(visitor, id).id)

    def keep_key(self, visitor: Visitor, model: str, access: Access) -> None:
        with self._lock:
            self._keys[visitor.owner] = self._keys.get(visitor.owner, {}) | {provider(model): access}

    def forget_keys(self, visitor: Visitor) -> None:
        with self._lock:
            self._keys.pop(visitor.owner, None)

    def access(self, visitor: Visitor, model: str) -> Access:
        model = model or self.app.model_policy.default
        with self._lock:
            access = self._keys.get(visitor.name, {}).get(provider(model), Access())
        if not access.own and provider(model) == "huggingface":
            access = Access(api_key=visitor.hub_token)
        return replace(Access() if is_embedded(model) else access, hub_token=visitor.hub_token)

    @contextmanager
    def admitting(self, visitor: Visitor, model: str, files: Sequence[Path] = ()) -> Iterator[Access]:
        """Around the start of every run. A run that is refused costs no quota."""
        access, settings = self.access(visitor, model), self.app.settings
        self.app.model_policy.chosen(model, access)
        if settings.public and not visitor.is_host:
            self._check_disk(visitor, sum(path.stat().st_size for path in files))
            if not access.own:
                access = replace(access, ticket=self._quota.admit(visitor.name, visitor.address))
        try:
            self.app.make_room()
            yield access
        except Refused:
            if access.ticket:
                self._quota.refund(access.ticket)
            raise

    def _check_disk(self, visitor: Visitor, coming: int) -> None:
        settings = self.app.settings
        used = sum(
            Files(settings.data, id).size() for id in self.app.store.ids([visitor.name, *visitor.owners])
        )
        if used + coming > settings.visitor_disk_mb * 2**20:
            raise Refused(
                f"Your files would take over {settings.visitor_disk_mb:,} MB. Delete a conversation first."
            )
