"""Read-only links. A log only grows, so a snapshot is the count of its events."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from stepglass.core.errors import Refused
from stepglass.core.store import Store, share_links

MOST = 50  # for one conversation


@dataclass(frozen=True)
class ShareLink:
    token: str
    conversation: str
    title: str
    events: int
    steps: bool
    created: float


class ShareLinks:
    def __init__(self, store: Store) -> None:
        self._store = store

    def create(self, conversation: str, title: str, events: int, steps: bool) -> ShareLink:
        if len(self.of([conversation])) >= MOST:
            raise Refused(f"A chat can have {MOST} links. Revoke one first.")
        link = ShareLink(secrets.token_urlsafe(24), conversation, title, events, steps, time.time())
        with self._store.transaction() as db:
            db.execute(share_links.insert(), asdict(link))
        return link

    def find(self, token: str) -> ShareLink | None:
        with self._store.reading() as db:
            row = db.execute(share_links.select().where(share_links.c.token == token)).first()
        return ShareLink(**row._mapping) if row else None

    def of(self, conversations: Sequence[str]) -> list[ShareLink]:
        """Newest first."""
        query = share_links.select().where(share_links.c.conversation.in_(conversations))
        with self._store.reading() as db:
            return [ShareLink(**row._mapping) for row in db.execute(query.order_by(-share_links.c.created))]

    def revoke(self, token: str) -> None:
        with self._store.transaction() as db:
            db.execute(share_links.delete().where(share_links.c.token == token))
