"""Which conversation a history that a client sends again belongs to."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from stepglass.core import events as ev
from stepglass.core.store import Store, histories
from stepglass.runtime.conversation import Conversation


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

    def remember(self, digest: str, moment: Moment) -> None:
        with self._store.transaction() as db:
            db.execute(
                histories.insert().values(digest=digest, conversation=moment.conversation, seq=moment.seq)
            )

    def find(self, digest: str) -> Moment | None:
        """None also where several could be meant: they may be different people's, behind one key."""
        later = histories.alias()
        went_on = sa.exists().where(
            later.c.conversation == histories.c.conversation, later.c.seq > histories.c.seq
        )
        query = sa.select(histories.c.conversation, histories.c.seq, went_on).where(
            histories.c.digest == digest
        )
        with self._store.transaction() as db:
            rows = db.execute(query).all()
        rows = [row for row in rows if not row[2]] or rows
        return Moment(*rows[0][:2]) if len(rows) == 1 else None
