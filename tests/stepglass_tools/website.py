"""A web site on loopback that serves what a test puts in it."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Reply:
    body: object = ""  # text is HTML; a dict or a list is JSON
    status: int = 200
    headers: dict = field(default_factory=dict)
    pace: float = 0  # seconds between bytes


class Site(ThreadingHTTPServer):
    """`pages` maps a path to a Reply, a body, or a function from the request to either."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.requests, self.connections = {}, [], 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def verify_request(self, request, address):
        self.connections += 1
        return True

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = SimpleNamespace(
            path=url.path, query=dict(parse_qsl(url.query)), headers=self.headers, body=body
        )
        self.server.requests.append(request)
        reply = self.server.pages.get(url.path, Reply("Nothing here", 404))
        reply = reply(request) if callable(reply) else reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        content, kind = reply.body, "application/octet-stream"
        if isinstance(content, str):
            content, kind = content.encode(), "text/html; charset=utf-8"
        elif not isinstance(content, bytes):
            content, kind = json.dumps(content).encode(), "application/json"
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in ({"content-type": kind} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [bytes([byte]) for byte in content] if reply.pace else [content]:
                self.wfile.write(piece)
                time.sleep(reply.pace)

    do_POST = do_GET

    def log_message(self, *args):
        pass
