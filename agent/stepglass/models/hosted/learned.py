"""What an endpoint has shown of itself, shared by the conversations that use it with the same key."""

import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from cachetools import TTLCache

from stepglass.models.hosted.token_limits import TokenLimits

KEPT_SECONDS = 1800  # a server may be restarted with another model, or a plan upgraded
# These say where the data may go, so a request must fail rather than do without them.
NEVER_DROPPED = {"provider", "store"}


@dataclass
class Learned:
    tokens: TokenLimits = field(default_factory=TokenLimits)
    asked_for_window: bool = False
    limit_name: str = ""  # where it has asked for another than max_tokens
    dropped: set[str] = field(default_factory=set)  # options that it refused
    notices: dict[str, str] = field(default_factory=dict)  # for the user, by option


_known: TTLCache[int, Learned] = TTLCache(4096, KEPT_SECONDS)
_lock = threading.Lock()


def learned_of(*endpoint: object) -> Learned:
    with _lock:
        return _known.setdefault(hash(endpoint), Learned())  # by hash, so that no key is kept


def forget_all() -> None:
    with _lock:
        _known.clear()


def refused_option(said: str, sent: Iterable[str]) -> str | None:
    """The first option that a refusal names. One such as `n` or `user` counts only in quotes."""
    places = {}
    for name in set(sent) - NEVER_DROPPED:
        spelled = re.escape(name).replace("_", "_?")  # some write topP for top_p
        is_plain_word = "_" not in name and name not in ("temperature", "seed")
        before = r"(?:['\"`]|(?:parameter|argument|field|property):? )" if is_plain_word else r"\b"
        if found := re.search(rf"{before}{spelled}\b", said, re.I):
            places[name] = found.start()
    return min(places, key=places.__getitem__, default=None)
