"""Which conversation a history that a client sends again belongs to."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from stepglass.core import events as ev
from stepglass.core.store import Store, conversations, histories
from stepglass.runtime.conversation import Conversation


class Digest(NamedTuple):
    """Two hashes of a history."""

    words: str
    files: str  # of the answers' pictures and links, which not every client sends back as they were


@dataclass(frozen=True)
class Moment:
    conversation: str
    seq: int  # of the answer with which that history ends


class Histories:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._claimed: set[str] = set()
        self._lock = threading.Lock()

    @contextmanager
    def claiming(self, source: Conversation, seq: int) -> Iterator[bool]:
        """Around a run's start: whether this request alone may go on with `source` from that answer."""
        with self._lock:
            went_on = any(isinstance(event, ev.RunStart) for event in source.feed.events[seq:])
            if is_mine := not went_on and source.id not in self._claimed:
                self._claimed.add(source.id)
        try:
            yield is_mine
        finally:
            if is_mine:
                self._claimed.discard(source.id)

    def remember(self, digest: Digest, moment: Moment) -> None:
        row = {"digest": "".join(digest), "conversation": moment.conversation, "seq": moment.seq}
        with self._store.transaction() as db:
            db.execute(histories.insert().values(row))

    def find(self, digest: Digest, is_one_chat: bool) -> Moment | None:
        """None also where several could be meant: they may be different people's, behind one key."""
        query = (
            sa.select(histories)
            .join(conversations)
            .where(histories.c.digest.between(digest.words, digest.words + "f" * len(digest.files)))
            .order_by(conversations.c.updated.desc())
        )
        with self._store.reading() as db:
            rows = db.execute(query).all()
        rows = [row for row in rows if row.digest.endswith(digest.files)] or rows
        if len(rows) == 1 or (rows and is_one_chat):
            return Moment(rows[0].conversation, rows[0].seq)
        return None
