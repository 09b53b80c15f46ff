"""Slows the guessing of the password. Only the event loop calls this."""

import hashlib
import logging
import math
import time

from cachetools import TTLCache

logger = logging.getLogger(__name__)
MOST_TRIES, SECONDS = 10, 300


class PasswordTries:
    def __init__(self) -> None:
        # For each address, when each of its tries was made.
        self._tries: TTLCache[str, dict[bytes, float]] = TTLCache(100_000, SECONDS)

    def wait(self, address: str) -> int:
        """Seconds until that address may try again. Until then even the right password is refused."""
        recent = self._recent(address)
        return (
            math.ceil(min(recent.values()) + SECONDS - time.monotonic()) if len(recent) >= MOST_TRIES else 0
        )

    def count(self, address: str, attempt: str) -> bool:
        """Says whether it is new. A client with a stale token sends the same with every request."""
        recent = self._recent(address)
        self._tries[address] = {_digest(attempt): time.monotonic()} | recent
        return _digest(attempt) not in recent

    def judge(self, address: str, attempt: str, right: bool) -> None:
        if right:
            self._tries.get(address, {}).pop(_digest(attempt), None)
        else:
            logger.warning("A wrong password came from %r.", address)

    def _recent(self, address: str) -> dict[bytes, float]:
        since = time.monotonic() - SECONDS
        return {attempt: at for attempt, at in self._tries.get(address, {}).items() if at > since}


def _digest(attempt: str) -> bytes:
    return hashlib.sha256(attempt.encode(errors="replace")).digest()
