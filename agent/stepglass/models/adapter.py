"""Makes any smolagents Model one of ours."""

import io
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

from stepglass.models import catalog, wire
from stepglass.models.background import in_background
from stepglass.models.contract import ChatTurn, Chunk, Model, ModelChoice, Request
from stepglass.models.faults import explain

if TYPE_CHECKING:
    import smolagents


def adapt(model: "smolagents.Model") -> Model:
    return SmolagentsModelAdapter(model)


class SmolagentsModelAdapter:
    small = False

    def __init__(self, model: "smolagents.Model") -> None:
        self._model = model
        self.id = str(getattr(model, "model_id", None) or type(model).__name__)
        self.window = catalog.window(self.id)
        self.sees_pictures = bool(catalog.entry(self.id).get("supports_vision"))

    def stream(self, request: Request) -> Generator[Chunk, None, None]:
        return in_background(self._chunks(request), request.stop)

    def _chunks(self, request: Request) -> Generator[Chunk, None, None]:
        try:
            yield from wire.read_events(self._events(request), self.id)
        except Exception as error:
            holders = (self._model, getattr(self._model, "client", None))
            key = next(filter(None, (getattr(holder, "api_key", None) for holder in holders)), None)
            raise explain(error, ModelChoice(self.id, api_key=key)) from None

    def _pieces(self, request: Request) -> Iterator[Any]:
        """The deltas of a stream, or one whole message."""
        messages = [_message(turn) for turn in request.turns]
        if hasattr(self._model, "generate_stream"):
            yield from self._model.generate_stream(messages)
        else:
            yield self._model.generate(messages)

    def _events(self, request: Request) -> Iterator[dict[str, Any]]:
        read = written = 0
        piece = None
        for piece in self._pieces(request):
            if piece.token_usage:  # a share of the whole, as smolagents adds them up
                read += piece.token_usage.input_tokens
                written += piece.token_usage.output_tokens
            calls = [_call(call) for call in piece.tool_calls or ()]
            yield {"choices": [{"delta": {"content": piece.content, "tool_calls": calls}}]}
        # Only a whole message keeps the provider's reply, which says whether the token limit cut it.
        choices = getattr(getattr(piece, "raw", None), "choices", None)
        finish = getattr(choices[0], "finish_reason", None) if choices else None
        usage = {"prompt_tokens": read, "completion_tokens": written}
        yield {"choices": [{"finish_reason": finish or "stop"}], "usage": usage}


def _call(call: Any) -> dict[str, Any]:
    function = {name: getattr(call.function, name, None) for name in ("name", "arguments")}
    return {"index": getattr(call, "index", None), "function": function}


def _message(turn: ChatTurn) -> "smolagents.ChatMessage":
    from PIL import Image
    from smolagents import ChatMessage, MessageRole

    pictures = [{"type": "image", "image": Image.open(io.BytesIO(picture))} for picture in turn.pictures]
    return ChatMessage(MessageRole(turn.role), [{"type": "text", "text": turn.text}, *pictures])
