"""A model behind an HTTP API."""

from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property

import httpx

from stepglass.models import catalog, wire
from stepglass.models.background import in_background
from stepglass.models.complete import estimate_tokens
from stepglass.models.contract import Chunk, ModelChoice, ModelError, Request
from stepglass.models.faults import explain, own_words
from stepglass.models.hosted.connections import HttpAttempt
from stepglass.models.hosted.learned import Learned, learned_of
from stepglass.models.hosted.negotiation import Client, Negotiation
from stepglass.models.hosted.providers import ChatEndpoint, route
from stepglass.models.hosted.served_window import served_window
from stepglass.models.size import SMALL, parameters_by_name

OLLAMA_WINDOW = 32_768  # Ollama's own default is small, and it drops what does not fit without a word
SILENCE_SECONDS = 300  # some reasoning models send nothing while they think
CONNECT_SECONDS = 10
MOST_MENDS = 10  # times that one request is sent again with other options
# Other options can hold the server's credentials.
VISITORS_OPTIONS = {"temperature", "top_p", "seed", "max_tokens", "reasoning_effort", "timeout"}


class HostedModel:
    def __init__(self, choice: ModelChoice) -> None:
        self.id = choice.id
        self._choice = choice
        self._listed_id = catalog.without_route(choice.id)
        self._ollama = self._listed_id.startswith(("ollama/", "ollama_chat/"))
        self._client: Client | None = None

    @property
    def small(self) -> bool:
        if self._choice.small is not None:
            return self._choice.small
        # Only on the user's own server: in a provider's names, 1m is a window.
        parameters = parameters_by_name(self.id) if self._ollama or self._choice.api_base else None
        return parameters is not None and 1e8 <= parameters <= SMALL

    @property
    def window(self) -> int:
        listed = catalog.window(self.id)
        if self._ollama:
            listed = self._choice.options.get("num_ctx") or min(listed, OLLAMA_WINDOW)
        return int(self._choice.window or self._learned.tokens.window or listed)

    @cached_property
    def _endpoint(self) -> ChatEndpoint | None:
        with suppress(ModelError):  # `client` raises it
            return route(self._choice)
        return None

    @cached_property
    def _learned(self) -> Learned:
        choice, endpoint = self._choice, self._endpoint
        learned = learned_of(self.id, endpoint, choice.api_base, choice.api_key, repr(choice.options))
        # A visitor's endpoint is not trusted with more requests than it needs.
        if endpoint and endpoint.custom and not (learned.asked_for_window or choice.window or choice.visitor):
            with suppress(httpx.ConnectError):  # it may not have started yet
                learned.tokens.window = served_window(endpoint) or learned.tokens.window
                learned.asked_for_window = True
        return learned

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
        messages = wire.messages(request.turns, self._needs_cache_marks())
        prompt, listed = estimate_tokens(request.turns), catalog.entry(self.id)
        elsewhere = self._choice.api_base or (self._endpoint and self._endpoint.custom)
        window_is_known = bool(self._choice.window or (listed and not elsewhere))
        for mends_left in reversed(range(MOST_MENDS + 1)):
            terms = None
            try:
                learned = self._learned
                for text in filter(None, list(learned.notices.values())):
                    request.notice(text)
                with call.active():
                    client = self.client()
                    terms = Negotiation(client, learned, prompt, self.window, listed.get("max_output_tokens"))
                    # Left to the collector, it would undo LiteLLM's settings on whichever thread runs then.
                    with closing(client.events(messages, terms.options)) as stream:
                        for chunk in wire.read_events(stream, self.id):
                            yield chunk
                terms.note(chunk, window_is_known)
                return
            except Exception as error:
                if refusal := call.refusal:
                    if (events := wire.rejected_call(refusal.text)) is not None:
                        yield from wire.read_events(events, self.id)
                        return
                    said = own_words(refusal.text, self._choice)
                    if terms and mends_left and terms.mend(refusal.status_code, said, self.id):
                        continue
                # From None: the clients' own errors quote requests, keys and all.
                raise explain(error, self._choice, refusal, call.host) from None

    def _needs_cache_marks(self) -> bool:
        """Most providers cache a repeated prefix unasked, and some refuse the mark."""
        id = self._listed_id
        if id.startswith("bedrock/"):
            listed = catalog.entry(id).get("supports_prompt_caching", False)
            return listed and ("claude" in id or "nova" in id)
        routes = ("anthropic/", "claude", "vertex_ai/claude", "azure_ai/claude", "openrouter/anthropic/")
        return id.startswith(routes)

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

        choice = replace(choice, id=self._listed_id)
        return LiteLLMClient(choice, options | ({"num_ctx": self.window} if self._ollama else {}))
