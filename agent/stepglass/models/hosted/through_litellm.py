"""Every other provider, through LiteLLM. Importing this takes seconds."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import openai

from stepglass.models.contract import ModelChoice, ModelError
from stepglass.models.faults import StreamError
from stepglass.models.hosted import sse
from stepglass.models.hosted.litellm_patches import litellm, our_settings
from stepglass.models.hosted.providers import PROVIDERS

# Providers whose own iterators give whole chunks. LiteLLM's wrapper around them takes three times as long,
# and passes a stream that broke off as finished.
UNWRAPPED = {"anthropic", "bedrock", "gemini", "mistral", "ollama_chat"}


class LiteLLMClient:
    @our_settings()
    def __init__(self, choice: ModelChoice, options: Mapping[str, Any]) -> None:
        self._provider = _provider(choice)
        if missing := _missing(choice, self._provider):
            raise ModelError(f"{choice.id} cannot be used yet: set {missing}.")
        if self._provider.startswith("ollama"):
            # Or LiteLLM asks localhost:11434 about the model, wherever the model is.
            listing = {"litellm_provider": self._provider, "mode": "chat"}
            litellm.register_model({f"ollama/{choice.id.partition('/')[2]}": listing, choice.id: listing})
        self._arguments = {
            "drop_params": True,
            "api_base": choice.api_base or None,
            "api_key": choice.api_key or None,
            **options,
            "model": choice.id,
            "stream": True,
            "stream_options": {"include_usage": True},
            "max_retries": 0,
        }

    def events(self, messages: list[dict[str, Any]]) -> Iterator[Any]:
        with our_settings():
            yield from self._events(messages)

    def _events(self, messages: list[dict[str, Any]]) -> Iterator[Any]:
        wrapper = litellm.completion(messages=messages, **self._arguments)
        if not isinstance(wrapper, litellm.CustomStreamWrapper):
            yield from wrapper
            return
        inner = wrapper.fetch_sync_stream()
        if isinstance(inner, openai.Stream):
            yield from sse.events(inner.response)  # type: ignore[arg-type]
        elif self._provider in UNWRAPPED and isinstance(inner, Iterator):
            yield from _unwrapped(inner)
        else:
            yield from wrapper


def _provider(choice: ModelChoice) -> str:
    prefix = choice.id.partition("/")[0]
    if prefix in litellm.provider_list:
        return prefix
    try:
        return litellm.get_llm_provider(choice.id)[1]
    except litellm.BadRequestError:
        raise ModelError(
            f"No provider is known for the model {choice.id}: write its id as provider/model, such as "
            f"openai/{choice.id} for an OpenAI-compatible server."
        ) from None


def _missing(choice: ModelChoice, provider: str) -> str:
    """Only what is certain: most providers have further ways to sign in than LiteLLM's check knows."""
    if provider == "azure" and not (choice.api_base or os.environ.get("AZURE_API_BASE")):
        return "AZURE_API_BASE or STEPGLASS_API_BASE"
    family = provider.partition("_")[0].upper()
    given = choice.api_key or choice.api_base or "api_key" in choice.options
    if given or provider in (*PROVIDERS, "azure") or any(name.startswith(family) for name in os.environ):
        return ""
    names = litellm.validate_environment(choice.id)["missing_keys"]
    return next((f"{name} or STEPGLASS_API_KEY" for name in names if name.endswith("_API_KEY")), "")


def _unwrapped(chunks: Iterator[Any]) -> Iterator[Any]:
    try:
        for chunk in filter(None, chunks):
            yield _from_generic(chunk) if isinstance(chunk, dict) and "text" in chunk else chunk
    except (
        litellm.llms.ollama.common_utils.OllamaError
    ) as error:  # LiteLLM calls a crash in mid-stream a bad request
        raise StreamError(error.message) from None


def _from_generic(chunk: dict[str, Any]) -> dict[str, Any]:
    delta = {"content": chunk["text"], "tool_calls": [chunk["tool_use"]] if chunk.get("tool_use") else None}
    return {
        "choices": [{"delta": delta, "finish_reason": chunk.get("finish_reason")}],
        "usage": chunk.get("usage"),
    }
