"""The store's schema, version by version. A released migration is never changed: add another.

Each spells out its own tables, so that it does the same whatever store.py declares today.
"""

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


# Entry n takes a store from version n to n + 1.
MIGRATIONS: list[Callable[[sa.Connection], None]] = [_to_1, _to_2, _to_3, _to_4]
