"""Bounds what strangers can spend of the owner's key."""

import math
import threading
import time

import sqlalchemy as sa

from stepglass.core.errors import Refused
from stepglass.core.settings import Settings
from stepglass.core.store import DAY, Store, ledger

HOUR = 3600
OWN_KEY = "or enter your own key under Settings"


class Quota:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._lock = threading.Lock()

    def admit(self, visitor: str, address: str) -> int:
        """Counts one run, and returns its ticket."""
        settings, now = self._settings, time.time()
        with self._lock, self._store.transaction() as db:
            db.execute(ledger.delete().where(ledger.c.time < now - DAY))
            runs, tokens = db.execute(sa.select(sa.func.count(), sa.func.sum(ledger.c.tokens))).one()
            if runs >= settings.daily_runs or (tokens or 0) >= settings.daily_tokens:
                raise Refused(
                    f"This app has used up its budget for the day. Please come back tomorrow, {OWN_KEY}."
                )
            for who, column, value, most in (
                ("You have", ledger.c.owner, visitor, settings.visitor_runs),
                ("Your network has", ledger.c.address, address, settings.address_runs),
            ):
                recent = sa.select(sa.func.count(), sa.func.min(ledger.c.time))
                runs, first = db.execute(recent.where(column == value, ledger.c.time > now - HOUR)).one()
                if runs >= most:
                    wait = math.ceil((first + HOUR - now) / 60)
                    raise Refused(
                        f"{who} reached the limit of {most} runs an hour. Please wait {wait} min, {OWN_KEY}."
                    )
            row = {"time": now, "owner": visitor, "address": address, "tokens": 0}
            return db.execute(ledger.insert().values(row).returning(ledger.c.id)).scalar_one()

    def refund(self, ticket: int) -> None:
        with self._store.transaction() as db:
            db.execute(ledger.delete().where(ledger.c.id == ticket))
