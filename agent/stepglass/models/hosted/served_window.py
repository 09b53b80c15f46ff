"""Asks an owner's OpenAI-compatible server for the window with which it runs a model."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import httpx

from stepglass.models.hosted.connections import shared_client
from stepglass.models.hosted.providers import ChatEndpoint

WAIT_SECONDS = 2
# vLLM and SGLang, llama.cpp, LM Studio, gateways. Not n_ctx_train, which is the most that could be served.
FIELDS = ("max_model_len", "n_ctx", "loaded_context_length", "context_length", "context_window")


def served_window(endpoint: ChatEndpoint) -> int | None:
    """None where it does not tell. Raises httpx.ConnectError where nothing listens."""
    root = endpoint.base.removesuffix("/v1")
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    props = f"{root}/props?{urlencode({'model': endpoint.model})}"
    for url in (f"{endpoint.base}/models", props, f"{root}/api/v0/models"):
        try:
            response = shared_client().get(url, headers=headers, timeout=WAIT_SECONDS)
        except httpx.ConnectError:
            raise
        except (httpx.HTTPError, httpx.InvalidURL):
            break
        with suppress(ValueError, TypeError, AttributeError, LookupError):  # any other page may be there
            if response.is_success and (window := _window_in(response.json(), endpoint.model)):
                return window
    return None


def _window_in(reply: dict[str, Any], model: str) -> int | None:
    rows = reply.get("data") or [reply.get("default_generation_settings") or {}]
    # A server with one model takes any name for it.
    row: dict[str, Any] = (
        rows[0] if len(rows) == 1 else next((row for row in rows if row.get("id") == model), {})
    )
    facts = (row.get("meta") or {}) | row
    return next((facts[name] for name in FIELDS if type(facts.get(name)) is int and facts[name] > 0), None)
