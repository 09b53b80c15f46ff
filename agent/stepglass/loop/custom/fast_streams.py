"""Short cuts in the openai client and LiteLLM, which otherwise take most of a step's time.

The user's model still makes and sends the request, and gets the same deltas.
"""

import copy
import sys
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from smolagents import ChatMessage, LiteLLMModel, Model, OpenAIModel

from stepglass.models.faults import StreamError
from stepglass.models.hosted import sse

_thread = threading.local()


def skip_message_walk() -> None:
    """For this thread. The client walks each message through its type hints, which changes no plain one."""
    _thread.skips = True
    module: Any = sys.modules.get("openai.resources.chat.completions.completions")
    transform = getattr(module, "maybe_transform", None)
    if transform is None or transform.__module__ == __name__:
        return

    def maybe_transform(data: Any, expected_type: Any) -> Any:
        messages = data.get("messages") if hasattr(_thread, "skips") and isinstance(data, dict) else None
        if type(messages) is list and all(
            type(m) is dict and m.keys() <= {"role", "content"} for m in messages
        ):
            return transform(data | {"messages": []}, expected_type) | {"messages": messages}
        return transform(data, expected_type)

    module.maybe_transform = maybe_transform


def stream_of(model: Model, messages: list[Any], options: dict[str, Any]) -> Any:
    """`generate_stream`, with each chunk read as JSON where the client would build a dozen objects."""
    if getattr(model.generate_stream, "__func__", None) not in (
        OpenAIModel.generate_stream,
        LiteLLMModel.generate_stream,
    ):
        return model.generate_stream(messages, **options)
    plain = copy.copy(model)
    plain.retryer = lambda *args, **kwargs: _chunks(model.retryer(*args, **kwargs))
    quick = [_QuickCopy(**vars(one)) if type(one) is ChatMessage else one for one in messages]
    return plain.generate_stream(quick, **options)


class _QuickCopy(ChatMessage):
    """smolagents copies all messages deeply for each request, and then changes only their parts' keys."""

    def __deepcopy__(self, memo: dict[int, Any]) -> ChatMessage:
        parts = [dict(part) for part in self.content] if isinstance(self.content, list) else self.content
        return ChatMessage(self.role, parts)


def _chunks(stream: Any) -> Iterator[Any]:
    import openai

    inner, litellm = stream, sys.modules.get("litellm")
    # LiteLLM's wrapper is what calls the user's callbacks, and fills their cache.
    if litellm and isinstance(stream, litellm.CustomStreamWrapper):
        is_watched = litellm.callbacks or litellm.success_callback or litellm.cache
        inner = None if is_watched else stream.fetch_sync_stream()
    if type(inner) is not openai.Stream:
        yield from stream
        return
    with closing(inner.response):
        for event in sse.events(inner.response):  # type: ignore[arg-type]
            if event.get("error"):
                raise StreamError(event["error"])
            for choice in event.get("choices") or ():
                choice.setdefault("delta", choice.get("message"))  # from a server that does not stream
            yield _Fields(event)


class _Fields:
    """JSON by attribute. A field that is absent is None."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def __getattr__(self, name: str) -> Any:
        value = self._fields.get(name)
        if isinstance(value, list):
            return [_Fields(item) if isinstance(item, dict) else item for item in value]
        return _Fields(value) if isinstance(value, dict) else value
