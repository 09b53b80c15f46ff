"""The scripted server, speaking each provider's own wire format as the request's path asks."""

import json
import struct
import time
import zlib

from tests.scripted import Handler, Scripted

INPUT, CACHED, OUTPUT = 100, 60, 20


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def anthropic(say):
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()

    usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    yield event("message_start", message={"id": "m", "role": "assistant", "content": [], "usage": usage})
    for index, (kind, text) in enumerate([("thinking", say.reasoning), ("text", say.text)]):
        yield event("content_block_start", index=index, content_block={"type": kind, kind: ""})
        for piece in pieces(text, say.chunk):
            yield event("content_block_delta", index=index, delta={"type": f"{kind}_delta", kind: piece})
        yield event("content_block_stop", index=index)
    if say.finish == "error":
        yield event("error", error={"type": "overloaded_error", "message": "Overloaded"})
    elif not say.broken:
        reason = "max_tokens" if say.finish == "length" else "end_turn"
        yield event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": OUTPUT})
        yield event("message_stop")


def bedrock(say):
    def event(kind, message_type="event", **fields):
        named = {f":{message_type}-type": kind, ":content-type": "application/json"}
        headers = b"".join(
            bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for name, value in (named | {":message-type": message_type}).items()
        )
        payload = json.dumps(fields).encode()
        frame = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
        return frame + struct.pack(">I", zlib.crc32(frame))

    yield event("messageStart", role="assistant")
    for piece in pieces(say.reasoning, say.chunk):
        yield event("contentBlockDelta", contentBlockIndex=0, delta={"reasoningContent": {"text": piece}})
    for piece in pieces(say.text, say.chunk):
        yield event("contentBlockDelta", contentBlockIndex=1, delta={"text": piece})
    if say.finish == "error":
        yield event("throttlingException", "exception", message="Too many tokens, please wait.")
    elif not say.broken:
        yield event("contentBlockStop", contentBlockIndex=1)
        yield event("messageStop", stopReason="max_tokens" if say.finish == "length" else "end_turn")
        usage = {"inputTokens": INPUT - CACHED, "cacheReadInputTokens": CACHED, "outputTokens": OUTPUT}
        yield event("metadata", usage=usage | {"totalTokens": INPUT + OUTPUT}, metrics={"latencyMs": 1})


def ollama(say):
    def line(message, **fields):
        head = {"model": "m", "created_at": "2025-01-01T00:00:00Z", "done": False}
        return json.dumps(head | {"message": {"role": "assistant", "content": ""} | message} | fields) + "\n"

    for name, text in (("thinking", say.reasoning), ("content", say.text)):
        for piece in pieces(text, say.chunk):
            yield line({name: piece}).encode()
    if say.finish == "error":
        yield b'{"error": "an error was encountered while running the model"}\n'
    elif not say.broken:
        yield line({}, done=True, done_reason=say.finish, prompt_eval_count=INPUT, eval_count=OUTPUT).encode()


def gemini(say):
    def event(part, usage=None, **fields):
        candidate = {"content": {"role": "model", "parts": [part]}, "index": 0, **fields}
        return f"data: {json.dumps({'candidates': [candidate], **(usage or {})})}\r\n\r\n".encode()

    for piece in pieces(say.reasoning, say.chunk):
        yield event({"text": piece, "thought": True})
    for piece in pieces(say.text, say.chunk):
        yield event({"text": piece})
    if say.finish == "error":
        yield b'data: {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}\r\n\r\n'
    elif not say.broken:
        usage = {"promptTokenCount": INPUT, "candidatesTokenCount": OUTPUT, "totalTokenCount": INPUT + OUTPUT}
        reason = "MAX_TOKENS" if say.finish == "length" else "STOP"
        yield event({"text": ""}, {"usageMetadata": usage}, finishReason=reason)


def openai(say):
    def event(**fields):
        head = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": []}
        return f"data: {json.dumps(head | fields, ensure_ascii=False)}\n\n".encode()

    yield b": keep-alive\n\n"
    yield event(prompt_filter_results=[])  # as Azure begins
    for name, text in (("reasoning_content", say.reasoning), ("content", say.text)):
        for piece in pieces(text, say.chunk):
            yield event(choices=[{"index": 0, "delta": {name: piece}, "finish_reason": None}])
    if say.finish == "error":
        yield b'data: {"error": {"code": 502, "message": "Upstream went away"}}\n\n'
    elif not say.broken:
        yield event(choices=[{"index": 0, "delta": {}, "finish_reason": say.finish}])
        usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
        yield event(usage=usage | {"prompt_tokens_details": {"cached_tokens": CACHED}})
        yield b"data: [DONE]\n\n"


FORMATS = {
    "/v1/messages": (anthropic, "text/event-stream"),
    "/converse-stream": (bedrock, "application/vnd.amazon.eventstream"),
    "/api/chat": (ollama, "application/x-ndjson"),
    ":streamGenerateContent": (gemini, "text/event-stream"),
    "/chat/completions": (openai, "text/event-stream"),
}


class Providers(Scripted):
    """Here a `broken` reply ends cleanly as HTTP, as it does behind a proxy."""

    def __init__(self, *replies):
        super().__init__(*replies)
        self.RequestHandlerClass = NativeHandler
        self.root = self.url.removesuffix("/v1")
        self.hang_ups = 0


class NativeHandler(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = {"headers": headers, "path": self.path, "peer": self.client_address, "at": time.monotonic()}
        say = self.server.next_reply(body | seen)
        if self.hung_up_within(say.delay):
            return None
        if say.status != 200:
            return self.whole(say, {"error": say.error or {"message": say.text}})
        events, kind = next(found for path, found in FORMATS.items() if path in self.path)
        self.begin(say, {"Content-Type": kind, "Transfer-Encoding": "chunked"})
        for data in events(say):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            if self.hung_up_within(say.pace):
                return None
        return self.wfile.write(b"0\r\n\r\n")

    def hung_up_within(self, seconds):
        if not seconds:
            return False
        self.connection.settimeout(seconds)
        try:
            self.connection.recv(1)
        except TimeoutError:
            self.connection.settimeout(None)
            return False
        except ConnectionError:
            pass
        self.server.hang_ups += 1
        self.close_connection = True
        return True
