"""Bounds the runs that guests start, and what they spend of the owner's key. The ledger is in the store."""

import math
import time
from dataclasses import dataclass

import sqlalchemy as sa

from stepglass.core.errors import OverQuota
from stepglass.core.options import Guest
from stepglass.core.settings import Settings
from stepglass.core.store import DAY, Store, ledger

HOUR = 3600
TOMORROW = "Please come back tomorrow"


@dataclass(frozen=True)
class Quota:
    """One guest's. An own key frees them from the limits on tokens, and from no other."""

    store: Store
    settings: Settings
    guest: Guest
    own_key: bool

    def check(self) -> None:
        """Refuses a run that `admit` would refuse now, and counts nothing."""
        with self.store.reading() as db:
            self._check_run(db)

    def admit(self) -> int:
        """Counts one run, and returns its entry."""
        with self.store.transaction() as db:
            _lock_ledger(db)
            self._check_run(db)
            return self._enter(db, runs=1, tokens=0)

    def refund(self, entry: int) -> None:
        with self.store.transaction() as db:
            db.execute(ledger.delete().where(ledger.c.id == entry))

    def reserve(self, tokens: int) -> int:
        with self.store.transaction() as db:
            _lock_ledger(db)
            self._check_tokens(db, tokens)
            return self._enter(db, runs=0, tokens=tokens)

    def settle(self, entry: int, tokens: int) -> None:
        with self.store.transaction() as db:
            db.execute(ledger.update().where(ledger.c.id == entry).values(tokens=tokens))

    def _enter(self, db: sa.Connection, **amounts: int) -> int:
        row = {"time": time.time(), "owner": self.guest.name, "address": self.guest.address, **amounts}
        entry: int = db.execute(ledger.insert().values(row).returning(ledger.c.id)).scalar_one()
        return entry

    def _check_run(self, db: sa.Connection) -> None:
        settings, now = self.settings, time.time()
        shares = settings.shares(settings.daily_runs, settings.visitor_runs, settings.address_runs)
        self._check_day(db, ledger.c.runs, 1, (settings.daily_runs, *shares), f"{TOMORROW}.")
        if not self.own_key:
            self._check_tokens(db, 1)
        for who, mine, most in (
            ("You have", ledger.c.owner == self.guest.name, settings.visitor_runs),
            ("Your network has", ledger.c.address == self.guest.address, settings.address_runs),
        ):
            recent = sa.select(sa.func.count(), sa.func.min(ledger.c.time))
            runs, first = db.execute(recent.where(mine, ledger.c.runs > 0, ledger.c.time > now - HOUR)).one()
            if runs >= most:
                wait = math.ceil((first + HOUR - now) / 60)
                raise OverQuota(f"{who} reached the limit of {most} runs an hour. Please wait {wait} min.")

    def _check_tokens(self, db: sa.Connection, tokens: int) -> None:
        settings = self.settings
        shares = settings.shares(settings.daily_tokens, settings.run_tokens, settings.run_tokens)
        advice = f"{TOMORROW}, or enter your own key under Settings."
        self._check_day(db, ledger.c.tokens, tokens, (settings.daily_tokens, *shares), advice)

    def _check_day(
        self, db: sa.Connection, column: sa.Column[int], more: int, limits: tuple[int, int, int], advice: str
    ) -> None:
        total = sa.func.sum(column)
        sums = sa.select(
            total,
            total.filter(ledger.c.owner == self.guest.name),
            total.filter(ledger.c.address == self.guest.address),
        )
        used = db.execute(sums.where(ledger.c.time > time.time() - DAY)).one()
        whose = (
            "This app has used up its",
            "You have used up your share of this app's",
            "Your network has used up its share of this app's",
        )
        for who, amount, most in zip(whose, used, limits, strict=True):
            if (amount or 0) + more > most:
                raise OverQuota(f"{who} budget for the day. {advice}")


def _lock_ledger(db: sa.Connection) -> None:
    """Against other processes, until the transaction ends. In SQLite, any write does that."""
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("LOCK TABLE ledger IN EXCLUSIVE MODE")
    db.execute(ledger.delete().where(ledger.c.time < time.time() - DAY))
