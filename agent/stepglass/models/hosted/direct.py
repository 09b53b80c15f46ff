"""OpenAI-compatible endpoints. It is one POST, for which importing the openai client costs half a second."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import httpx

from stepglass.models.contract import ModelChoice
from stepglass.models.hosted import sse
from stepglass.models.hosted.connections import shared_client
from stepglass.models.hosted.providers import PROVIDERS, ChatEndpoint, split

FOR_OTHER_PROVIDERS = ("aws_", "vertex_", "azure_", "api_version", "num_ctx", "keep_alive", "drop_params")
OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class DirectClient:
    def __init__(self, choice: ModelChoice, endpoint: ChatEndpoint, options: Mapping[str, Any]) -> None:
        body = {name: value for name, value in options.items() if not name.startswith(FOR_OTHER_PROVIDERS)}
        self._url, self._timeout = f"{endpoint.base.rstrip('/')}/chat/completions", body.pop("timeout")
        self._client = shared_client()
        self._headers = {"User-Agent": "Stepglass"}
        if not choice.visitor and split(choice.id)[0] == "openai":
            self._headers |= {name: os.environ[key] for name, key in OPENAI_HEADERS.items() if os.getenv(key)}
        if endpoint.key:
            self._headers["Authorization"] = f"Bearer {endpoint.key}"
        self._headers |= body.pop("extra_headers", {})
        if endpoint.base == PROVIDERS["openai"].base and "max_tokens" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")  # reasoning models refuse the old name
        extra = body.pop("extra_body", {})
        self._body = {"stream_options": {"include_usage": True}, **body, **extra}
        self._body |= {"model": endpoint.model, "stream": True}

    def events(self, messages: list[dict[str, Any]]) -> Iterator[Any]:
        response = self._post(messages)
        if response.status_code in (400, 422) and "stream_options" in response.text:
            self._body.pop("stream_options", None)
            response = self._post(messages)
        return sse.events(response.raise_for_status())

    def _post(self, messages: list[dict[str, Any]]) -> httpx.Response:
        body = self._body | {"messages": messages}
        request = self._client.build_request(
            "POST", self._url, json=body, headers=self._headers, timeout=self._timeout
        )
        return self._client.send(request, stream=True)
