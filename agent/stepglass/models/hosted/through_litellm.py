"""Every other provider, through LiteLLM. Importing this takes seconds."""

import json
import os
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any

import openai

from stepglass.models.contract import ModelChoice, ModelError
from stepglass.models.hosted import sse
from stepglass.models.hosted.litellm_patches import (
    OpenAIChatCompletionStreamingHandler,
    litellm,
    our_settings,
)
from stepglass.models.hosted.providers import PROVIDERS

# Providers whose own iterators give whole chunks. LiteLLM's wrapper around them takes three times as long,
# and passes a stream that broke off as finished.
UNWRAPPED = {"anthropic", "bedrock", "gemini", "mistral"}
# For these, LiteLLM would turn a finish reason that it does not know into "stop".
OPENAI_STYLE = {name for name, provider in PROVIDERS.items() if not provider.native}
# Given no token limit, these let the model write all that it can.
UNLIMITED = ("anthropic", "azure", "gemini", "vertex_ai", "vertex_ai_beta", "ollama", "ollama_chat")
# LiteLLM's other arguments say where and how to connect.
DISPENSABLE = re.compile(r"temperature|seed|top_[pk]|\w+_penalty|reasoning_effort|max_(completion_)?tokens")


class LiteLLMClient:
    limit_name = "max_tokens"

    @our_settings()
    def __init__(self, choice: ModelChoice, options: Mapping[str, Any]) -> None:
        self._provider = _provider(choice)
        if missing := _missing(choice, self._provider):
            raise ModelError(f"{choice.id} cannot be used yet: set {missing}.")
        if self._provider.startswith("ollama"):
            # Or LiteLLM asks localhost:11434 about the model, wherever the model is.
            listing = {"litellm_provider": self._provider, "mode": "chat"}
            litellm.register_model({f"ollama/{choice.id.partition('/')[2]}": listing, choice.id: listing})
        self.needs_limit = self._provider not in UNLIMITED
        self.options = {name: value for name, value in options.items() if DISPENSABLE.fullmatch(name)}
        self._arguments = {
            "drop_params": True,
            "api_base": choice.api_base or None,
            "api_key": choice.api_key or None,
            **{name: value for name, value in options.items() if name not in self.options},
            "model": choice.id,
            "stream": True,
            "stream_options": {"include_usage": True},
            "max_retries": 0,
        }

    def events(
        self, messages: list[dict[str, Any]], options: Mapping[str, Any]
    ) -> Generator[Any, None, None]:
        with our_settings():
            yield from self._events(messages, options)

    def _events(self, messages: list[dict[str, Any]], options: Mapping[str, Any]) -> Iterator[Any]:
        wrapper = litellm.completion(messages=messages, **self._arguments, **options)
        if not isinstance(wrapper, litellm.CustomStreamWrapper):
            yield from wrapper
            return
        inner = wrapper.fetch_sync_stream()
        if isinstance(inner, openai.Stream):
            yield from sse.events(inner.response)  # type: ignore[arg-type]
        elif self._provider.startswith("ollama"):
            yield from _from_ollama(inner.streaming_response)
        elif isinstance(inner, OpenAIChatCompletionStreamingHandler) and self._provider in OPENAI_STYLE:
            yield from sse.from_lines(line.encode() for line in inner.streaming_response)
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
    for chunk in filter(None, chunks):
        yield _from_generic(chunk) if isinstance(chunk, dict) and "text" in chunk else chunk


def _from_ollama(lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    """LiteLLM's reader drops <think> tags and passes on what is between them as the reply."""
    for line in map(json.loads, filter(None, lines)):
        said = line.get("message") or line
        delta = {
            "content": said.get("content") or said.get("response"),
            "reasoning": said.get("thinking"),
            "tool_calls": said.get("tool_calls"),
        }
        finish = (line.get("done_reason") or "stop") if line.get("done") else None
        yield {
            "error": line.get("error"),
            "choices": [{"delta": delta, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": line.get("prompt_eval_count"),
                "completion_tokens": line.get("eval_count"),
            },
        }


def _from_generic(chunk: dict[str, Any]) -> dict[str, Any]:
    delta = {"content": chunk["text"], "tool_calls": [chunk["tool_use"]] if chunk.get("tool_use") else None}
    return {
        "choices": [{"delta": delta, "finish_reason": chunk.get("finish_reason")}],
        "usage": chunk.get("usage"),
    }
