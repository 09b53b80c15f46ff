"""SQLAlchemy gives each thread its own empty `sqlite:///:memory:`, and tools run on many threads."""

import inspect
import sqlite3
import sys
from collections.abc import Iterable
from typing import Any


def share_databases(tools: Iterable[Any]) -> None:
    """Lets every thread see, one at a time, what this one has put in the tools' in-memory databases."""
    if not (sqlalchemy := sys.modules.get("sqlalchemy")):
        return
    for tool in tools:
        forward = inspect.unwrap(getattr(tool, "forward", tool))
        near = [*vars(tool).values(), *getattr(forward, "__globals__", {}).values()]
        near += inspect.getclosurevars(forward).nonlocals.values() if inspect.isfunction(forward) else []
        for engine in near:
            if isinstance(engine, sqlalchemy.Engine) and type(engine.pool) is sqlalchemy.SingletonThreadPool:
                _share(engine, sqlalchemy.QueuePool)


def _share(engine: Any, pool: Any) -> None:
    shared = sqlite3.connect(":memory:", check_same_thread=False)
    with engine.connect() as connection:
        connection.connection.driver_connection.backup(shared)
    engine.pool = pool(lambda: shared, pool_size=1, max_overflow=0, dialect=engine.dialect)
