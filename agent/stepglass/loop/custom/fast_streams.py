"""Short cuts in the clients of openai, LiteLLM and the Hub, which otherwise take most of a step's time.

The user's model still makes and sends the request, and gets the same deltas.
"""

import copy
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

from huggingface_hub import InferenceClient
from smolagents import ChatMessage, InferenceClientModel, LiteLLMModel, Model, OpenAIModel

from stepglass.models.faults import StreamError
from stepglass.models.hosted import sse

_thread = threading.local()
KNOWN = (OpenAIModel.generate_stream, LiteLLMModel.generate_stream, InferenceClientModel.generate_stream)


def take_short_cuts() -> None:
    """For this thread, which serves one request."""
    _thread.skips = True
    _skip_message_walk()
    _skip_pricing()


def _skip_message_walk() -> None:
    """The openai client walks each message and option through its type hints, which changes no plain one."""
    module: Any = sys.modules.get("openai.resources.chat.completions.completions")
    transform = getattr(module, "maybe_transform", None)
    if transform is None or transform.__module__ == __name__:
        return

    def maybe_transform(data: Any, expected_type: Any) -> Any:
        if not (hasattr(_thread, "skips") and isinstance(data, dict)):
            return transform(data, expected_type)
        plain = {key: value for key, value in data.items() if _is_plain(key, value)}
        rest = {key: value for key, value in data.items() if key not in plain}
        return transform(rest, expected_type) | plain

    module.maybe_transform = maybe_transform


def _is_plain(key: str, value: Any) -> bool:
    if key == "messages" and type(value) is list:
        return all(type(one) is dict and one.keys() <= {"role", "content"} for one in value)
    return key in ("model", "stop", "stream", "stream_options") and type(value) in (str, bool, list, dict)


def _skip_pricing() -> None:
    """LiteLLM prices a stream of which nothing has been read, for its callbacks."""
    module: Any = sys.modules.get("litellm.utils")
    update = getattr(module, "update_response_metadata", None)
    if update is None or update.__module__ == __name__:
        return

    def update_response_metadata(result: Any, *args: Any, **kwargs: Any) -> None:
        if not (hasattr(_thread, "skips") and _is_unwatched_wrapper(result)):
            update(result, *args, **kwargs)

    module.update_response_metadata = update_response_metadata


def _is_unwatched_wrapper(stream: Any) -> bool:
    """LiteLLM's wrapper is what calls the user's callbacks, and fills their cache."""
    litellm = sys.modules.get("litellm")
    if not litellm or not isinstance(stream, litellm.CustomStreamWrapper):
        return False
    return not (litellm.callbacks or litellm.success_callback or litellm.cache)


def stream_of(model: Model, messages: list[Any], options: dict[str, Any]) -> Iterator[Any]:
    """`generate_stream`, with each chunk read as JSON where the client would build a dozen objects."""
    if getattr(model.generate_stream, "__func__", None) not in KNOWN:
        yield from model.generate_stream(messages, **options)
        return
    plain = copy.copy(model)
    with _HubResponses() as hub:
        if type(model.client) is InferenceClient:
            plain.client = copy.copy(model.client)
            plain.client.exit_stack = hub

        def retryer(*args: Any, **kwargs: Any) -> Any:
            stream = model.retryer(*args, **kwargs)
            response = hub.last or _response_under(stream)
            return _chunks(response) if response else stream

        plain.retryer = retryer
        quick = [_QuickCopy(**vars(one)) if type(one) is ChatMessage else one for one in messages]
        yield from plain.generate_stream(quick, **options)


class _HubResponses(ExitStack):
    """The Hub's client would keep each streamed response, and its request, for as long as it lives."""

    last: Any = None

    def enter_context(self, cm: Any) -> Any:
        self.last = super().enter_context(cm)
        return self.last


class _QuickCopy(ChatMessage):
    """smolagents copies all messages deeply for each request, and then changes only their parts' keys."""

    def __deepcopy__(self, memo: dict[int, Any]) -> ChatMessage:
        parts = [dict(part) for part in self.content] if isinstance(self.content, list) else self.content
        return ChatMessage(self.role, parts)


def _response_under(stream: Any) -> Any:
    openai = sys.modules.get("openai")
    inner = stream.fetch_sync_stream() if _is_unwatched_wrapper(stream) else stream
    return inner.response if openai and type(inner) is openai.Stream else None


def _chunks(response: Any) -> Iterator[Any]:
    with closing(response):
        for event in sse.events(response):
            if event.get("error"):
                raise StreamError(event["error"])
            for choice in event.get("choices") or ():
                choice.setdefault("delta", choice.get("message"))  # from a server that does not stream
            yield _Fields(event)


class _Fields:
    """JSON by attribute. A field that is absent is None."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.__dict__ = {name: _read(value) for name, value in fields.items()}

    def __getattr__(self, name: str) -> None:
        return None


def _read(value: Any) -> Any:
    if type(value) is list:
        return list(map(_read, value))
    return _Fields(value) if type(value) is dict else value
