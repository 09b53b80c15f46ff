"""A model behind an HTTP API."""

from collections.abc import Generator, Iterator
from functools import cached_property
from typing import Any, Protocol

import httpx

from stepglass.models import catalog, wire
from stepglass.models.background import in_background
from stepglass.models.contract import Chunk, ModelChoice, ModelError, Request
from stepglass.models.faults import explain
from stepglass.models.hosted.connections import HttpAttempt
from stepglass.models.hosted.providers import route

OLLAMA_WINDOW = 32_768  # Ollama's own default is small, and it drops what does not fit without a word
SILENCE_SECONDS = 300  # some reasoning models send nothing while they think
CONNECT_SECONDS = 10
# Other options can hold the server's credentials.
VISITORS_OPTIONS = {"temperature", "top_p", "seed", "max_tokens", "reasoning_effort", "timeout"}


class Client(Protocol):
    def events(self, messages: list[dict[str, Any]]) -> Iterator[Any]: ...


class HostedModel:
    small = False

    def __init__(self, choice: ModelChoice) -> None:
        self.id = choice.id
        self._choice = choice
        self._ollama = choice.id.startswith(("ollama/", "ollama_chat/"))
        self._client: Client | None = None

    @cached_property
    def window(self) -> int:
        listed = catalog.window(self.id)
        if self._ollama:
            listed = self._choice.options.get("num_ctx") or min(listed, OLLAMA_WINDOW)
        return int(self._choice.window or listed)

    @cached_property
    def sees_pictures(self) -> bool:
        return bool(self._choice.options.get("vision", catalog.entry(self.id).get("supports_vision")))

    def client(self) -> Client:
        """Slow the first time. Raises ModelError if the choice cannot work."""
        self._client = self._client or self._new_client()
        return self._client

    def stream(self, request: Request) -> Generator[Chunk, None, None]:
        call = HttpAttempt(self._choice)
        return in_background(self._chunks(request, call), request.stop, call.cut)

    def _chunks(self, request: Request, call: HttpAttempt) -> Generator[Chunk, None, None]:
        try:
            with call.active():
                events = self.client().events(wire.messages(request.turns, self._needs_cache_marks()))
                yield from wire.read_events(events, self.id)
        except Exception as error:
            # From None: the clients' own errors quote requests, keys and all.
            raise explain(error, self._choice, call.refusal, call.host) from None

    def _needs_cache_marks(self) -> bool:
        """Most providers cache a repeated prefix unasked, and some refuse the mark."""
        if self.id.startswith("bedrock/"):
            listed = catalog.entry(self.id).get("supports_prompt_caching", False)
            return listed and ("claude" in self.id or "nova" in self.id)
        routes = ("anthropic/", "claude", "vertex_ai/claude", "azure_ai/claude", "openrouter/anthropic/")
        return self.id.startswith(routes)

    def _new_client(self) -> Client:
        choice = self._choice
        endpoint = route(choice)
        options = {
            name: value
            for name, value in choice.options.items()
            if name != "vision" and (name in VISITORS_OPTIONS or not choice.visitor)
        }
        silence = options.get("timeout", SILENCE_SECONDS)
        if not isinstance(silence, int | float) or silence <= 0:
            raise ModelError("The model option timeout must be a number of seconds.")
        options["timeout"] = httpx.Timeout(silence, connect=min(silence, CONNECT_SECONDS))
        if endpoint:
            from stepglass.models.hosted.direct import DirectClient

            return DirectClient(choice, endpoint, options)
        from stepglass.models.hosted.through_litellm import LiteLLMClient

        return LiteLLMClient(choice, options | ({"num_ctx": self.window} if self._ollama else {}))
