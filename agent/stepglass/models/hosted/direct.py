"""OpenAI-compatible endpoints. It is one POST, for which importing the openai client costs half a second."""

import os
from collections.abc import Generator, Mapping
from typing import Any

from pydantic_core import to_json

from stepglass.models.contract import ModelChoice
from stepglass.models.hosted import sse
from stepglass.models.hosted.connections import shared_client
from stepglass.models.hosted.providers import PROVIDERS, ChatEndpoint, split

FOR_OTHER_PROVIDERS = ("aws_", "vertex_", "azure_", "api_version", "num_ctx", "keep_alive", "drop_params")
OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class DirectClient:
    needs_limit = True

    def __init__(self, choice: ModelChoice, endpoint: ChatEndpoint, options: Mapping[str, Any]) -> None:
        body = {name: value for name, value in options.items() if not name.startswith(FOR_OTHER_PROVIDERS)}
        self._url, self._timeout = f"{endpoint.base.rstrip('/')}/chat/completions", body.pop("timeout")
        self._model, self._client = endpoint.model, shared_client()
        self._headers = {"User-Agent": "Stepglass", "Content-Type": "application/json"}
        if not choice.visitor and split(choice.id)[0] == "openai":
            self._headers |= {name: os.environ[key] for name, key in OPENAI_HEADERS.items() if os.getenv(key)}
        if endpoint.key:
            self._headers["Authorization"] = f"Bearer {endpoint.key}"
        self._headers |= body.pop("extra_headers", {})
        # OpenAI's reasoning models refuse the old name.
        is_openai = endpoint.base == PROVIDERS["openai"].base
        self.limit_name = "max_completion_tokens" if is_openai else "max_tokens"
        extra = body.pop("extra_body", {})
        self.options = {"stream_options": {"include_usage": True}, **body, **extra}

    def events(
        self, messages: list[dict[str, Any]], options: Mapping[str, Any]
    ) -> Generator[Any, None, None]:
        body = {**options, "model": self._model, "stream": True, "messages": messages}
        request = self._client.build_request(
            "POST", self._url, content=to_json(body), headers=self._headers, timeout=self._timeout
        )
        yield from sse.events(self._client.send(request, stream=True).raise_for_status())
