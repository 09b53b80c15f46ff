"""The options of one request, and how they change when the endpoint refuses them."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from stepglass.models.contract import Chunk
from stepglass.models.faults import OVERFLOW
from stepglass.models.hosted.learned import Learned, refused_option
from stepglass.models.hosted.token_limits import NAMES_LIMIT

OLD_LIMIT, NEW_LIMIT = "max_tokens", "max_completion_tokens"


class Client(Protocol):
    options: dict[str, Any]  # those that a request can do without
    limit_name: str
    needs_limit: bool  # False where the provider's default is all that the model can write

    def events(self, messages: list[dict[str, Any]], options: Mapping[str, Any]) -> Iterator[Any]: ...


class Negotiation:
    def __init__(self, client: Client, learned: Learned, prompt: int, window: int, most: int | None) -> None:
        """In tokens: `prompt` is an estimate, and `most` the longest reply that the model is listed with."""
        self._learned, self._prompt = learned, prompt
        self.options = {name: value for name, value in client.options.items() if name not in learned.dropped}
        self._users = [name for name in (OLD_LIMIT, NEW_LIMIT) if self.options.get(name)]
        self._name = learned.limit_name or (NEW_LIMIT if NEW_LIMIT in self._users else client.limit_name)
        self._limit = next(iter([self.options.pop(name) for name in self._users]), 0)
        if client.needs_limit and not self._users:
            self._limit = learned.tokens.for_reply(prompt, window, most)
        if self._limit:
            self.options[self._name] = self._limit

    def note(self, last: Chunk, window_is_known: bool) -> None:
        if isinstance(self._limit, int) and self._limit:
            self._learned.tokens.note_reply(last.usage, last.cut_off, self._limit, window_is_known)

    def mend(self, status: int, said: str, who: str) -> bool:
        """Learns from a refusal. Says whether the same request, with other options, may be taken."""
        learned = self._learned
        if status not in (400, 402, 413, 422, 429) or (status == 429 and "too large" not in said):
            return False
        if self._name == OLD_LIMIT and self._limit and f"use '{NEW_LIMIT}'" in said.lower():
            learned.limit_name = NEW_LIMIT
            return True
        others = [name for name in self.options if name != self._name]
        if status in (400, 422) and not OVERFLOW.search(said) and (name := refused_option(said, others)):
            self._drop(name, said, who)
            return True
        if self._users and NAMES_LIMIT.search(said):
            self._drop(self._users[0], said, who)
            return True
        if self._limit and not self._users and learned.tokens.lower(said, self._limit, self._prompt):
            return True
        learned.tokens.note_window(said)
        return False

    def _drop(self, name: str, said: str, who: str) -> None:
        told = f"{who} refused the option {name} ({said}), so it is left out."
        self._learned.dropped[name] = "" if name == "stream_options" else told  # that one is ours
