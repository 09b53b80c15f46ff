"""Waiting for a lock in a way that Stop ends."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from stepglass_tools.base.context import current


@contextmanager
def holding(lock: "threading.Lock | threading.Semaphore") -> Iterator[None]:
    while not lock.acquire(timeout=0.05):
        current().stop.check()
    try:
        yield
    finally:
        lock.release()
