"""The events of an OpenAI-style stream, as plain dicts: typed ones cost more than the rest of a step."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import httpx

from stepglass.models.contract import ModelError

LONGEST_EVENT = 16_000_000  # bytes


def events(response: httpx.Response) -> Iterator[dict[str, Any]]:
    kind = response.headers.get("content-type", "")
    if "html" in kind:
        raise ModelError("The model's endpoint gave a web page: its address usually ends in /v1.")
    # The connection can be used again only if it is read to its end, which one with no framing lacks.
    framed = "transfer-encoding" in response.headers or "content-length" in response.headers
    yield from from_lines(_lines(response.iter_bytes()), framed, "json" in kind)


def from_lines(
    lines: Iterable[bytes], framed: bool = True, is_json: bool = False
) -> Iterator[dict[str, Any]]:
    whole = bytearray()  # from a server that does not stream
    for line in lines:
        if not line.startswith(b"data:"):
            if is_json and len(whole) < LONGEST_EVENT:
                whole += line
        elif (data := line[5:].strip()) == b"[DONE]":
            yield {"choices": [{"finish_reason": "stop"}]}  # some servers give no other
            if not framed:
                return
        elif data:
            yield json.loads(data.decode(errors="replace"))
    if whole.strip():
        yield json.loads(whole)


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """httpx's iter_lines also breaks at U+2028 and the like, which JSON strings may hold."""
    begun = bytearray()
    for piece in pieces:
        *ended, rest = piece.split(b"\n")
        for line in ended:
            yield bytes(begun) + line if begun else line
            begun.clear()
        begun += rest
        if len(begun) > LONGEST_EVENT:
            raise ModelError("The model's endpoint sent something other than a chat stream.")
    yield bytes(begun)
