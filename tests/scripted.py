"""An OpenAI-compatible chat server on loopback that says what a test tells it to."""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Say:
    text: str | None = ""
    reasoning: str = ""
    tool_calls: list = field(default_factory=list)  # {"name": …, "arguments": text or a dict}
    finish: str = "stop"
    delay: float = 0  # before the first byte
    pace: float = 0  # between chunks
    chunk: int = 4  # characters in a chunk
    status: int = 200  # anything else makes `text` the error's message
    headers: dict = field(default_factory=dict)
    error: dict | None = None  # the whole error, in place of one made from `text`
    usage: dict | None = None  # in place of the counted one
    broken: bool = False  # hang up after the text, with no finish reason


def code(source, thought="Next."):
    return f"{thought}\n```python\n{source}\n```"


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def as_text(call):
    given = call["arguments"]
    return given if isinstance(given, str) else json.dumps(given)


class Scripted(ThreadingHTTPServer):
    """`replies` are used in order; `respond(body)`, where set, answers once they have run out."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, *replies, respond=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies, self.respond = list(replies), respond
        self.requests = []  # the bodies, with "headers" and "at" added
        self.pages = {}  # what a GET of a path gives, as JSON
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def say(self, *replies):
        self.replies += replies

    def last_text(self):
        return text_of(self.requests[-1]["messages"][-1])

    def next_reply(self, body):
        self.requests.append(body)
        if self.replies:
            reply = self.replies.pop(0)
        else:
            reply = self.respond(body) if self.respond else Say("The script has run out.", status=400)
        return reply if isinstance(reply, Say) else Say(reply)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        page = self.server.pages.get(self.path.partition("?")[0])
        self.whole(Say(status=200 if page else 404), page or {"error": "Not found"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        say = self.server.next_reply(body | {"headers": dict(self.headers), "at": time.perf_counter()})
        time.sleep(say.delay)
        if say.status != 200:
            return self.whole(
                say, {"error": say.error or {"message": say.text, "type": "error", "code": None}}
            )
        usage = {
            "prompt_tokens": sum(len(text_of(message)) for message in body["messages"]) // 4,
            "completion_tokens": len(say.text or "") // 4,
        }
        usage["total_tokens"] = sum(usage.values())
        usage = say.usage or usage
        head = {"id": "scripted", "created": 0, "model": body.get("model", "")}
        if body.get("stream"):
            return self.stream(say, head | {"object": "chat.completion.chunk"}, usage)
        choice = {"index": 0, "message": {"role": "assistant", "content": say.text}, "finish_reason": "stop"}
        if say.tool_calls:
            choice["message"]["tool_calls"] = [
                {"id": f"call_{index}", "type": "function", "function": call | {"arguments": as_text(call)}}
                for index, call in enumerate(say.tool_calls)
            ]
        self.whole(say, head | {"object": "chat.completion", "choices": [choice], "usage": usage})

    def begin(self, say, headers):
        self.send_response(say.status)
        for name, value in (headers | say.headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def whole(self, say, payload):
        data = json.dumps(payload).encode()
        self.begin(say, {"Content-Type": "application/json", "Content-Length": len(data)})
        self.wfile.write(data)

    def stream(self, say, head, usage):
        def send(data, end=b""):
            line = f"data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n%s" % (len(line), line, end))

        def delta(finish=None, **fields):
            send(json.dumps(head | {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}))

        self.begin(say, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        delta(role="assistant", content=None)
        for name, text in (("reasoning_content", say.reasoning), ("content", say.text or "")):
            for start in range(0, len(text), say.chunk):
                delta(**{name: text[start : start + say.chunk]})
                if say.pace:
                    time.sleep(say.pace)
        for index, call in enumerate(say.tool_calls):
            arguments = as_text(call)
            first = {"name": call["name"], "arguments": arguments[:5]}
            delta(tool_calls=[{"index": index, "id": f"call_{index}", "type": "function", "function": first}])
            delta(tool_calls=[{"index": index, "function": {"arguments": arguments[5:]}}])
        if say.error:
            return send(json.dumps({"error": say.error}), end=b"0\r\n\r\n")
        if say.broken:
            self.close_connection = True
            return self.connection.shutdown(socket.SHUT_RDWR)
        delta(finish="tool_calls" if say.tool_calls else say.finish)
        send(json.dumps(head | {"choices": [], "usage": usage}))
        send("[DONE]", end=b"0\r\n\r\n")
