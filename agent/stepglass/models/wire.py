"""The chat format that the openai client and LiteLLM share: messages out, stream events in."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from stepglass.models import catalog
from stepglass.models.contract import ChatTurn, Chunk, ModelError, ToolCall, Usage
from stepglass.models.faults import StreamError, TransientError, broken

LONGEST_REPLY = 4_000_000  # characters; several times what any model's token limit allows
# Finish reasons. Any other, such as vLLM's abort or DeepSeek's insufficient_system_resource, is a fault.
WHOLE = {
    "stop",
    "eos",
    "eos_token",
    "end",
    "end_turn",
    "stop_sequence",
    "complete",
    "tool_calls",
    "tool_call",
    "tool_use",
    "function_call",
}
CUT = {"length", "max_tokens", "model_length", "model_context_window_exceeded", "repetition"}
FILTERED = {"content_filter", "sensitive", "refusal", "safety"}
REJECTED_CALL = re.compile(r'\s*\{\s*"name":\s*"([^"]+)",\s*"arguments":(.*)\}\s*', re.S)


def messages(turns: Sequence[ChatTurn], mark_cache: bool) -> list[dict[str, Any]]:
    # The prompt is shared by all conversations. The last turn is where the next request will go on from.
    marked = {0, len(turns) - 1} if mark_cache else set()
    return [
        {
            "role": turn.role,
            "content": _parts(turn, at in marked) if turn.pictures or at in marked else turn.sendable,
        }
        for at, turn in enumerate(turns)
    ]


def _parts(turn: ChatTurn, marked: bool) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = []
    for picture in turn.pictures:
        kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
        url = f"data:image/{kind};base64,{b64encode(picture).decode()}"
        parts.append({"type": "image_url", "image_url": {"url": url}})
    mark = {"cache_control": {"type": "ephemeral"}} if marked else {}
    return [*parts, {"type": "text", "text": turn.sendable, **mark}]


def read_events(events: Iterable[Any], model_id: str) -> Iterator[Chunk]:
    """An event is a dict, or anything else with `get`."""
    calls: dict[Any, list[str]] = {}
    counts: dict[str, Any] = {}
    finishes: set[str] = set()  # some providers give several
    length = 0
    for event in events:
        if (error := event.get("error")) and not (event := _as_call(error)):
            raise StreamError(error)
        if usage := event.get("usage"):  # it may come in parts
            counts |= _counts(usage)
        for choice in (event.get("choices") or ())[:1]:
            if finish := choice.get("finish_reason"):
                finishes.add(str(finish).lower())
            delta = choice.get("delta") or choice.get("message") or {}
            text = delta.get("content") or delta.get("refusal") or ""
            reasoning = delta.get("reasoning_content") or delta.get("reasoning") or ""
            if not isinstance(text, str):  # Mistral's reasoning models send parts
                reasoning = "".join(bit.get("text", "") for part in text for bit in part.get("thinking", ()))
                text = "".join(part.get("text", "") for part in text)
            for call in delta.get("tool_calls") or ():
                length += _gather(calls, call)
            length += len(text) + len(reasoning)
            if length > LONGEST_REPLY:
                raise ModelError(f"The reply of {model_id} went past {LONGEST_REPLY:,} characters.")
            if text or reasoning:
                yield Chunk(text, reasoning)
    if not finishes or "error" in finishes:
        raise broken(model_id)
    if finishes & FILTERED:
        raise ModelError(f"The content filter of {model_id} withheld the reply: try other words.")
    if unknown := finishes - WHOLE - CUT:
        raise TransientError(f"{model_id} broke off its reply ({min(unknown)[:40]}).")
    yield Chunk(
        tool_calls=tuple(ToolCall(name, "".join(pieces)) for name, *pieces in calls.values()),
        cut_off=bool(finishes & CUT),
        usage=_usage(model_id, **counts) if counts else None,
    )


def rejected_call(body: str) -> list[dict[str, Any]] | None:
    """The events that stand for a refusal, where what it refuses is the model's own tool call."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        if event := _as_call(json.loads(body)["error"]):
            return [event]
    return None


def _as_call(error: Any) -> dict[str, Any] | None:
    """Groq makes an error of a call to a tool that was not offered. We can read the call, or answer it."""
    if not isinstance(error, dict) or error.get("code") != "tool_use_failed":
        return None
    found = REJECTED_CALL.fullmatch(str(error.get("failed_generation")))
    call = {"name": found[1], "arguments": found[2].strip()} if found else {"name": "unreadable"}
    return {"choices": [{"delta": {"tool_calls": [{"function": call}]}, "finish_reason": "tool_calls"}]}


def _gather(calls: dict[Any, list[str]], call: Any) -> int:
    function = call.get("function") or {}
    name, arguments = function.get("name") or "", function.get("arguments") or ""
    index = call.get("index")
    if index is None:  # some servers number nothing: a name begins a call
        index = len(calls) if name else len(calls) - 1
    pieces = calls.setdefault(index, [name])
    pieces[0] = pieces[0] or name
    pieces.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
    return len(pieces[-1]) + 1


def _counts(usage: Any) -> dict[str, Any]:
    usage = usage if isinstance(usage, dict) else usage.model_dump()
    details = usage.get("prompt_tokens_details") or {}
    counts = {
        "total": usage.get("total_tokens"),
        "input": usage.get("prompt_tokens"),
        "output": usage.get("completion_tokens"),
        "cached": details.get("cached_tokens"),
        "cache_written": usage.get("cache_creation_input_tokens") or details.get("cache_write_tokens"),
        "cost": usage.get("cost"),  # OpenRouter says what it charged
    }
    return {name: count for name, count in counts.items() if count and isinstance(count, int | float)}


def _usage(
    model_id: str,
    input: int = 0,
    output: int = 0,
    cached: int = 0,
    cache_written: int = 0,
    cost: float = 0,
    total: int = 0,
) -> Usage:
    if input:
        output = max(output, total - input)  # xAI counts reasoning in the total alone
    return Usage(input, output, cached, cost or catalog.cost(model_id, input, output, cached, cache_written))
