"""The store's schema, version by version. A released migration is never changed: add another.

Each spells out its own tables, so that it does the same whatever store.py declares today.
"""

import json
from collections.abc import Callable

import sqlalchemy as sa


def _to_1(db: sa.Connection) -> None:
    schema = sa.MetaData()
    sa.Table(
        "conversations",
        schema,
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("owner", sa.Text, nullable=False, index=True),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("options", sa.Text, nullable=False),
        sa.Column("updated", sa.Double, nullable=False),
    )
    sa.Table(
        "events",
        schema,
        sa.Column("conversation", sa.ForeignKey("conversations.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("words", sa.Text),
    )
    sa.Table(
        "ledger",
        schema,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("time", sa.Double, nullable=False, index=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("tokens", sa.Integer, nullable=False),
    )
    schema.create_all(db)


def _to_2(db: sa.Connection) -> None:
    """The tables stay. The number keeps the first release from misreading events of version 2."""


def _to_3(db: sa.Connection) -> None:
    """A row of the ledger was a run. It may now be a model call's tokens alone."""
    db.exec_driver_sql("ALTER TABLE ledger ADD COLUMN runs INTEGER NOT NULL DEFAULT 1")


def _to_4(db: sa.Connection) -> None:
    schema = sa.MetaData()
    sa.Table("conversations", schema, sa.Column("id", sa.String(32), primary_key=True))
    sa.Table(
        "histories",
        schema,
        sa.Column("conversation", sa.ForeignKey("conversations.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("digest", sa.String(64), nullable=False, index=True),
    ).create(db)


def _to_5(db: sa.Connection) -> None:
    """Families of branches, links that share, and a search that finds titles and file names in any case."""
    for column in ("family VARCHAR(32)", "lineage TEXT", "words TEXT"):
        db.exec_driver_sql(f"ALTER TABLE conversations ADD COLUMN {column} NOT NULL DEFAULT ''")
    db.exec_driver_sql("UPDATE conversations SET family = id, lineage = '[]'")
    db.exec_driver_sql("CREATE INDEX ix_conversations_family ON conversations (family)")
    for id, title in db.execute(sa.text("SELECT id, title FROM conversations")).all():
        update = sa.text("UPDATE conversations SET words = :words WHERE id = :id")
        db.execute(update, {"words": title.casefold(), "id": id})
    with_files = (
        "SELECT conversation, seq, words, body FROM events WHERE words IS NOT NULL AND body LIKE :name"
    )
    for id, seq, words, body in db.execute(sa.text(with_files), {"name": '%"stored"%'}).all():
        event = json.loads(body)
        names = (file.get("name", "") for file in event.get("files") or event.get("items") or ())
        update = sa.text("UPDATE events SET words = :words WHERE conversation = :id AND seq = :seq")
        db.execute(update, {"words": " ".join([words, *names]).casefold(), "id": id, "seq": seq})
    schema = sa.MetaData()
    sa.Table("conversations", schema, sa.Column("id", sa.String(32), primary_key=True))
    sa.Table(
        "share_links",
        schema,
        sa.Column("token", sa.String(32), primary_key=True),
        sa.Column("conversation", sa.ForeignKey("conversations.id", ondelete="CASCADE"), index=True),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("events", sa.Integer, nullable=False),
        sa.Column("steps", sa.Boolean, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
    ).create(db)


# Entry n takes a store from version n to n + 1.
MIGRATIONS: list[Callable[[sa.Connection], None]] = [_to_1, _to_2, _to_3, _to_4, _to_5]
