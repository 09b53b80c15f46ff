"""The options of one request, and how they change when the endpoint refuses them."""

from collections.abc import Generator, Mapping
from typing import Any, Protocol

from stepglass.models.contract import Chunk, ModelError
from stepglass.models.faults import OVERFLOW
from stepglass.models.hosted.learned import Learned, refused_option
from stepglass.models.hosted.token_limits import NAMES_LIMIT

OLD_LIMIT, NEW_LIMIT = "max_tokens", "max_completion_tokens"


class Client(Protocol):
    """A way to reach a provider: directly, or through LiteLLM."""

    options: dict[str, Any]  # those that a request can do without
    limit_name: str
    needs_limit: bool  # False where the provider's default is all that the model can write

    def events(
        self, messages: list[dict[str, Any]], options: Mapping[str, Any]
    ) -> Generator[Any, None, None]: ...


class Negotiation:
    def __init__(self, client: Client, learned: Learned, prompt: int, window: int, most: int | None) -> None:
        """In tokens: `prompt` is an estimate, and `most` the longest reply that the model is listed with."""
        self._learned, self._estimate = learned, prompt
        self._prompt = learned.tokens.counted(prompt)
        self.options = {name: value for name, value in client.options.items() if name not in learned.dropped}
        self._name = learned.limit_name or (NEW_LIMIT if NEW_LIMIT in self.options else client.limit_name)
        old, new = self.options.pop(OLD_LIMIT, None), self.options.pop(NEW_LIMIT, None)
        self._chosen = new or old  # by the user, and never exceeded
        if self._chosen and not isinstance(self._chosen, int):
            raise ModelError("The model option max_tokens must be a whole number.")
        self._limit = 0
        if self._chosen:
            self._limit = learned.tokens.allowed(self._chosen, self._prompt)
        elif client.needs_limit and OLD_LIMIT not in learned.dropped:
            self._limit = learned.tokens.for_reply(self._prompt, window, most)
        if self._limit:
            self.options[self._name] = self._limit

    def note(self, last: Chunk, window_is_known: bool) -> None:
        self._learned.tokens.note_prompt(self._estimate, last.usage)
        if self._limit:
            self._learned.tokens.note_reply(last.usage, last.cut_off, self._limit, window_is_known)

    def mend(self, status: int, said: str, who: str) -> bool:
        """Learns from a refusal. Says whether the same request, with other options, may be taken."""
        if status not in (400, 402, 413, 422, 429) or (status == 429 and "too large" not in said):
            return False
        learned = self._learned
        may_be_an_option = status in (400, 422) and not OVERFLOW.search(said)
        if self._name == OLD_LIMIT and self._limit and f"use '{NEW_LIMIT}'" in said.lower():
            learned.limit_name = NEW_LIMIT
            return True
        if may_be_an_option and (name := refused_option(said, self.options.keys() - {self._name})):
            learned.dropped.add(name)
            self._tell(name, f"{who} refused the option {name} ({said}), so it is left out.")
            return True
        if learned.tokens.lower(said, self._limit, self._prompt):
            self._tell(OLD_LIMIT, f"{who} refused the option max_tokens ({said}), so a lower one is sent.")
            return True
        if may_be_an_option and self._limit and NAMES_LIMIT.search(said):
            learned.dropped |= {OLD_LIMIT, NEW_LIMIT}
            self._tell(OLD_LIMIT, f"{who} refused the option max_tokens ({said}), so it is left out.")
            return True
        learned.tokens.note_window(said)
        return False

    def _tell(self, option: str, text: str) -> None:
        """Only of what the user chose."""
        if self._chosen if option == OLD_LIMIT else option != "stream_options":
            self._learned.notices[option] = text
