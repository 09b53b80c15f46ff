"""Stands in for the user's model, so that its calls stream, stop and count like any other."""

from collections.abc import Callable, Iterator
from typing import Any

import smolagents
from smolagents.models import ChatMessageStreamDelta, remove_content_after_stop_sequences

from stepglass.loop.custom.fast_streams import stream_of, take_short_cuts
from stepglass.loop.span import OpenStep
from stepglass.models.adapter import SmolagentsModelAdapter
from stepglass.models.contract import ChatTurn, ModelError, Request


class WatchedModel:
    def __init__(self, model: smolagents.Model, streams: bool, step: Callable[[], OpenStep]) -> None:
        self._model, self._streams, self._step = model, streams, step
        self.given: smolagents.ChatMessage | None = None  # the next reply, where the user wrote it
        self.failure: ModelError | None = None
        self.said = self.reasoning = ""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def generate(self, messages: list[Any], **options: Any) -> smolagents.ChatMessage:
        if given := self.given:
            self.given = None
            return given
        # Providers differ in how they stream tool calls, so those stream only where the user said so.
        streams = self._streams or (not options.get("tools_to_call_from") and _may_stream(self._model))
        call = _Call(self._model, messages, options, streams)
        self.failure = None
        try:
            completion = self._step().relay(call, [_turn(message) for message in messages])
        except ModelError as error:
            self.failure = error
            raise
        message = call.message()
        if streams and not getattr(self._model, "supports_stop_parameter", True):
            message.content = remove_content_after_stop_sequences(
                message.content, options.get("stop_sequences")
            )
        self.said, self.reasoning = text_of(message.content), completion.reasoning
        return message

    __call__ = generate

    def generate_stream(self, messages: list[Any], **options: Any) -> Iterator[ChatMessageStreamDelta]:
        message = self.generate(messages, **options)
        calls = [
            smolagents.models.ChatMessageToolCallStreamDelta(index, call.id, call.type, call.function)
            for index, call in enumerate(message.tool_calls or ())
        ]
        yield ChatMessageStreamDelta(message.content, calls, message.token_usage)


class _Call(SmolagentsModelAdapter):
    """One request, sent exactly as the agent made it."""

    def __init__(
        self, model: smolagents.Model, messages: list[Any], options: dict[str, Any], streams: bool
    ) -> None:
        super().__init__(model)
        self._messages, self._options, self._streams = messages, options, streams
        self._got: list[Any] = []

    def _pieces(self, request: Request) -> Iterator[Any]:
        take_short_cuts()  # this runs on the request's own thread
        got = self._got = []
        if self._streams:
            try:
                for piece in stream_of(self._model, self._messages, self._options):
                    got.append(piece)
                    yield piece
                return
            except Exception as error:
                if got or "stream" not in str(error).lower():  # some endpoints refuse only to stream
                    raise
        got.append(self._model.generate(self._messages, **self._options))
        yield got[0]

    def message(self) -> smolagents.ChatMessage:
        if self._got and isinstance(self._got[0], smolagents.ChatMessage):
            return self._got[0]
        return smolagents.models.agglomerate_stream_deltas(self._got)


def _may_stream(model: smolagents.Model) -> bool:
    """Not where that would go round a `generate` of the user's own."""
    for names in map(vars, (model, *type(model).__mro__)):
        if "generate_stream" in names or "generate" in names:
            return "generate_stream" in names
    return False


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content if isinstance(part, dict))
    return "" if content is None else str(content)


def _turn(message: Any) -> ChatTurn:
    """Only to estimate tokens by."""
    return ChatTurn("user", text_of(message["content"] if isinstance(message, dict) else message.content))
