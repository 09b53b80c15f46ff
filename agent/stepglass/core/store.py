"""Conversations and their events in SQL: SQLite in the data folder, unless a URL names a database."""

import json
import os
import re
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.fair_queue import FairQueue
from stepglass.core.family import Lineage
from stepglass.core.migrations import MIGRATIONS
from stepglass.core.options import Options
from stepglass.core.settings import Settings

TITLE_CHARS = 80
LISTED = 200
DAY = 86_400
BALLAST_BYTES = 2 * 2**20
EVENTS_AT_ONCE = 4  # that are deleted on a full disk
REMOTE_FILE_SYSTEMS = re.compile(r"fuse|nfs|cifs|smb|9p|virtiofs|ceph|lustre|gpfs|webdav")
_writer: ContextVar[str] = ContextVar("writer", default="")

schema = sa.MetaData()
versions = sa.Table("schema_version", schema, sa.Column("version", sa.Integer, primary_key=True))
conversations = sa.Table(
    "conversations",
    schema,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("owner", sa.Text, nullable=False, index=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("options", sa.Text, nullable=False),
    sa.Column("updated", sa.Double, nullable=False),
    sa.Column("family", sa.String(32), nullable=False, index=True),  # the id of its first conversation
    sa.Column("lineage", sa.Text, nullable=False),
    sa.Column("words", sa.Text, nullable=False),  # the title, case-folded for search
)
events = sa.Table(
    "events",
    schema,
    sa.Column("conversation", sa.ForeignKey("conversations.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("seq", sa.Integer, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("words", sa.Text),  # a message or answer with its files' names, case-folded for search
)
# For OpenAI's API: the hash of a caller's history that ends with that answer.
histories = sa.Table(
    "histories",
    schema,
    sa.Column("conversation", sa.ForeignKey("conversations.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("seq", sa.Integer, primary_key=True),
    sa.Column("digest", sa.String(64), nullable=False, index=True),
)
share_links = sa.Table(
    "share_links",
    schema,
    sa.Column("token", sa.String(32), primary_key=True),
    sa.Column("conversation", sa.ForeignKey("conversations.id", ondelete="CASCADE"), index=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("events", sa.Integer, nullable=False),
    sa.Column("steps", sa.Boolean, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
)
# Guests' runs and tokens. Apart from conversations, so that deleting one gives no quota back.
ledger = sa.Table(
    "ledger",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("time", sa.Double, nullable=False, index=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("address", sa.Text, nullable=False),
    sa.Column("tokens", sa.Integer, nullable=False),
    sa.Column("runs", sa.Integer, nullable=False),
)


class StoreError(Refused):
    pass


class StoreFull(StoreError):
    pass


@dataclass(frozen=True)
class ConversationRecord:
    id: str
    owner: str
    title: str
    options: Options
    updated: float
    family: str
    lineage: Lineage


@contextmanager
def writing_for(who: str) -> Iterator[None]:
    """The writes of this block, and of the runs that it starts, take turns with those of others."""
    before = _writer.set(who)
    try:
        yield
    finally:
        _writer.reset(before)


def _is_remote(folder: Path) -> bool:
    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    # Of two mounts at one place, the later one is seen.
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and bool(REMOTE_FILE_SYSTEMS.search(nearest.fstype))


def _tune_sqlite(wal: bool, connection: Any, _: object) -> None:
    journal, sync = ("WAL", "NORMAL") if wal else ("DELETE", "FULL")
    usual = ("busy_timeout=10000", "foreign_keys=ON", "secure_delete=ON")
    for pragma in (*usual, f"journal_mode={journal}", f"synchronous={sync}"):
        connection.execute(f"PRAGMA {pragma}")


def _engine_for(url: str) -> sa.Engine:
    try:
        # Hosted databases hand out postgres:// too, which SQLAlchemy does not know.
        return sa.create_engine(re.sub("^postgres(ql)?:", "postgresql+psycopg:", url), pool_pre_ping=True)
    except (sa.exc.ArgumentError, ValueError):
        raise StoreError(
            "STEPGLASS_DATABASE_URL must look like postgresql://user:password@host/name."
        ) from None
    except ImportError:
        raise StoreError("PostgreSQL needs the ray extra: pip install '.[ray]' in a checkout") from None


def _one_line(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())


def _words(event: ev.Event) -> str | None:
    if not isinstance(event, ev.Message | ev.Steered | ev.Answer):
        return None
    files = event.items if isinstance(event, ev.Answer) else event.files
    names = (file.name for file in files if isinstance(file, ev.Media | ev.Attachment))
    return _one_line(" ".join([event.text, *names])).encode(errors="replace").decode().casefold()


def _row(id: str, event: ev.Event) -> dict[str, Any]:
    return {"conversation": id, "seq": event.seq, "body": event.as_json(), "words": _words(event)}


def title_from(message: ev.Message) -> str:
    """What a conversation that begins so is called until it is renamed."""
    return _titled(_one_line(message.text) or ", ".join(file.name for file in message.files))["title"]


def _titled(title: str) -> dict[str, str]:
    title = _one_line(title)[:TITLE_CHARS].encode(errors="replace").decode()
    return {"title": title, "words": title.casefold()}


def _record(row: Any) -> ConversationRecord:
    options, lineage = Options.model_validate_json(row.options), tuple(map(tuple, json.loads(row.lineage)))
    return ConversationRecord(row.id, row.owner, row.title, options, row.updated, row.family, lineage)


class Store:
    def __init__(self, settings: Settings) -> None:
        if settings.database_url:
            self._engine = _engine_for(settings.database_url.get_secret_value())
        else:
            url = sa.URL.create("sqlite", database=f"{settings.data}/stepglass.db")
            self._engine = sa.create_engine(url, max_overflow=-1)
        is_sqlite = self._is_sqlite = self._engine.dialect.name == "sqlite"
        # The write-ahead log needs memory shared through a file, which a bucket or a network disk lacks.
        self._has_wal = is_sqlite and not _is_remote(settings.data)
        if is_sqlite:
            sa.event.listen(self._engine, "connect", partial(_tune_sqlite, self._has_wal))
        # SQLite has one writer, and a queue hands over faster than its own sleeping retries.
        self._queue, self._slots = FairQueue(), threading.Semaphore(10)
        self._emptying = threading.Lock()  # of two checkpoints at once, SQLite drops one
        self._migrate()
        self._ballast = settings.data / "ballast"  # room that is kept for deleting on a full disk
        self._lay_ballast()

    def transaction(self) -> AbstractContextManager[sa.Connection]:
        return self._connected(self._queue.turn(_writer.get()) if self._is_sqlite else self._slots)

    def reading(self) -> AbstractContextManager[sa.Connection]:
        """With a write-ahead log, a reader waits for nobody, and however long it takes no writer waits."""
        return self._connected(nullcontext()) if self._has_wal else self.transaction()

    @contextmanager
    def _connected(self, turn: AbstractContextManager[object]) -> Iterator[sa.Connection]:
        try:
            with turn, self._engine.begin() as connection:
                yield connection
        except sa.exc.IntegrityError:
            raise StoreError("Another process has changed or deleted this conversation.") from None
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).splitlines()[0]
            if "full" in cause:
                mend = "Delete a conversation or free some space."
                raise StoreFull(f"The store cannot be used: {cause}. {mend}") from None
            raise StoreError(f"The store cannot be used: {cause}.") from None

    def _migrate(self) -> None:
        with self.transaction() as db:
            versions.create(db, checkfirst=True)
            version = db.scalar(sa.select(sa.func.max(versions.c.version))) or 0
            if version > len(MIGRATIONS):
                raise StoreError(
                    "These conversations were stored by a newer Stepglass. Upgrade to open them."
                )
            for reached, migrate in enumerate(MIGRATIONS[version:], version + 1):
                migrate(db)
                db.execute(versions.insert().values(version=reached))

    def create(
        self,
        id: str,
        owner: str,
        options: Options,
        title: str = "",
        log: Sequence[ev.Event] = (),
        family: str = "",
        lineage: Lineage = (),
    ) -> None:
        row = {"id": id, "owner": owner, "updated": time.time(), **_titled(title)}
        row |= {"family": family or id, "lineage": json.dumps(lineage)}
        with self.transaction() as db:
            db.execute(conversations.insert(), row | {"options": options.model_dump_json()})
            if log:
                db.execute(events.insert(), [_row(id, event) for event in log])

    def record(self, id: str) -> ConversationRecord | None:
        with self.reading() as db:
            row = db.execute(conversations.select().where(conversations.c.id == id)).first()
        return _record(row) if row else None

    def family(self, family: str) -> list[ConversationRecord]:
        """The last used first."""
        query = conversations.select().where(conversations.c.family == family)
        with self.reading() as db:
            return [_record(row) for row in db.execute(query.order_by(conversations.c.updated.desc()))]

    def records(
        self, owners: Sequence[str] | None, search: str = "", most: int = LISTED
    ) -> list[ConversationRecord]:
        """The newest that have a title, one for each family. None stands for everyone."""
        rank = sa.func.row_number().over(
            partition_by=conversations.c.family, order_by=conversations.c.updated.desc()
        )
        query = sa.select(conversations, rank.label("rank")).where(conversations.c.title != "")
        if owners is not None:
            query = query.where(conversations.c.owner.in_(owners))
        if search := _one_line(search):
            said = sa.exists().where(
                events.c.conversation == conversations.c.id,
                events.c.words.contains(search.casefold(), autoescape=True),
            )
            query = query.where(conversations.c.words.contains(search.casefold(), autoescape=True) | said)
        found = query.subquery()
        newest = found.select().where(found.c.rank == 1).order_by(found.c.updated.desc()).limit(most)
        with self.reading() as db:
            return [_record(row) for row in db.execute(newest)]

    def last_seqs(self, owners: Sequence[str]) -> dict[str, int]:
        """For each of their conversations."""
        last = sa.select(sa.func.max(events.c.seq)).where(events.c.conversation == conversations.c.id)
        query = sa.select(conversations.c.id, last.scalar_subquery()).where(conversations.c.owner.in_(owners))
        with self.reading() as db:
            return {id: seq or 0 for id, seq in db.execute(query)}

    def log_size(self, id: str) -> int:
        size = sa.select(sa.func.sum(sa.func.length(events.c.body))).where(events.c.conversation == id)
        with self.reading() as db:
            return db.scalar(size) or 0

    def owners_at(self, address: str) -> list[str]:
        """Who has started a run from there, as far as the ledger goes back."""
        with self.reading() as db:
            return list(db.scalars(sa.select(ledger.c.owner).where(ledger.c.address == address).distinct()))

    def unused_since(self, moment: float, owner_prefix: str) -> list[str]:
        old = (conversations.c.updated < moment) & conversations.c.owner.startswith(owner_prefix)
        with self.reading() as db:
            return list(db.scalars(sa.select(conversations.c.id).where(old)))

    def unlisted(self, owner_prefix: str) -> list[ConversationRecord]:
        """Those that have events and no title."""
        begun = sa.exists().where(events.c.conversation == conversations.c.id)
        query = conversations.select().where(
            conversations.c.owner.startswith(owner_prefix, autoescape=True),
            conversations.c.title == "",
            begun,
        )
        with self.reading() as db:
            return [_record(row) for row in db.execute(query)]

    def rename(self, id: str, title: str) -> None:
        self._update(id, **_titled(title))

    def configure(self, id: str, options: Options) -> None:
        self._update(id, options=options.model_dump_json())

    def _update(self, id: str, **values: str) -> None:
        with self.transaction() as db:
            db.execute(conversations.update().where(conversations.c.id == id).values(values))

    def delete(self, id: str) -> None:
        with self.transaction() as db:
            db.execute(conversations.delete().where(conversations.c.id == id))
        self._empty_journal()
        self._lay_ballast()

    def delete_with_no_room(self, id: str) -> None:
        """A few events at a time from the end, since each page that is wiped is first written anew."""
        self._ballast.unlink(missing_ok=True)
        mine = events.c.conversation == id
        with self.transaction() as db:
            last = db.scalar(sa.select(sa.func.max(events.c.seq)).where(mine)) or 0
        for kept in reversed(range(0, last, EVENTS_AT_ONCE)):
            self._empty_journal()
            with self.transaction() as db:
                db.execute(events.delete().where(mine, events.c.seq > kept))
        self.delete(id)

    def _empty_journal(self) -> None:
        """SQLite's write-ahead log holds pages as they were, deleted text and all."""
        if self._has_wal:
            with self._emptying, suppress(StoreFull):
                with self.reading() as db:  # the slow part, which need hold up no writer
                    db.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")
                with self.transaction() as db:
                    db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _lay_ballast(self) -> None:
        with suppress(OSError):
            # It must not take back the room that a deletion has just made.
            roomy = shutil.disk_usage(self._ballast.parent).free > 4 * BALLAST_BYTES
            if self._is_sqlite and roomy and not self._ballast.exists():
                self._ballast.write_bytes(os.urandom(BALLAST_BYTES))  # zeros might be compressed

    def append(self, id: str, new: Sequence[ev.Event]) -> None:
        with self.transaction() as db:
            db.execute(events.insert(), [_row(id, event) for event in new])
            for event in new:
                if isinstance(event, ev.RunStart):
                    said = title_from(event) if isinstance(event, ev.Message) else "Python cell"
                    titled = {
                        name: sa.case((conversations.c.title == "", value), else_=conversations.c[name])
                        for name, value in _titled(said).items()
                    }
                    this = conversations.update().where(conversations.c.id == id)
                    db.execute(this.values(updated=time.time(), **titled))

    def load(self, id: str, after: int = 0) -> list[ev.Event]:
        query = sa.select(events.c.body).where(events.c.conversation == id, events.c.seq > after)
        with self.reading() as db:
            bodies = list(db.scalars(query.order_by(events.c.seq)))
        return [ev.read_event(body) for body in bodies]

    def close(self) -> None:
        self._engine.dispose()
