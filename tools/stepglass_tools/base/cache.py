"""Recent results of the web tools. Each conversation sees only its own."""

import pickle
import threading
from collections.abc import Callable, Hashable
from typing import TypeVar

from cachetools import TTLCache

from stepglass_tools.base.context import current

T = TypeVar("T")
SECONDS = 15 * 60
BYTES = 128_000_000

# Pickled here and never elsewhere: that gives a size, and a copy that the caller may change.
_results: TTLCache[Hashable, bytes] = TTLCache(BYTES, SECONDS, getsizeof=len)
_lock = threading.Lock()


def remembered(key: Hashable, compute: Callable[[], T]) -> T:
    key = current().folder.root, key
    with _lock:
        known = _results.get(key)
    if known is not None:
        return pickle.loads(known)
    result = compute()
    packed = pickle.dumps(result)
    if len(packed) < BYTES / 2:
        with _lock:
            _results[key] = packed
    return result
