"""Connections to providers: kept open between requests, and cut at once from another thread.

httpx cannot end a request that waits for its first byte, and its pool's work grows with the square of the
connections. So each request has a client to itself, whose one socket is known.
"""

import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from stepglass.models.contract import ModelChoice

IDLE_SECONDS = 60
MOST_IDLE = 256
LONGEST_REFUSAL = 65_536  # bytes of an error's body that are read


@cache
def tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class Connection:
    def __init__(self, client: httpx.Client) -> None:
        self.client = client
        self.socket: socket.socket | None = None
        self.idle_since = 0.0


class ConnectionPool:
    def __init__(self) -> None:
        self._connections: dict[str, deque[Connection]] = {}
        self._lock = threading.Lock()
        self._sweeper: threading.Timer | None = None

    def take(self, origin: str) -> Connection:
        with self._lock:
            if connections := self._connections.get(origin):
                return connections.pop()
        return Connection(httpx.Client(verify=tls(), limits=httpx.Limits(keepalive_expiry=IDLE_SECONDS)))

    def give(self, origin: str, connection: Connection) -> None:
        connection.idle_since = time.monotonic()
        with self._lock:
            connections = self._connections.setdefault(origin, deque())
            connections.append(connection)
            if len(connections) > MOST_IDLE:
                connections.popleft().client.close()
            self._plan_sweep()

    def _plan_sweep(self) -> None:
        if not self._sweeper and any(self._connections.values()):
            self._sweeper = threading.Timer(IDLE_SECONDS / 4, self._sweep)
            self._sweeper.daemon = True
            self._sweeper.start()

    def _sweep(self) -> None:
        with self._lock:
            for connections in self._connections.values():
                while connections and connections[0].idle_since < time.monotonic() - IDLE_SECONDS:
                    connections.popleft().client.close()
            self._sweeper = None
            self._plan_sweep()


_pool = ConnectionPool()
_thread = threading.local()


class _Failed(BaseException):
    """Not an Exception, so that it gets past the silent retries that LiteLLM leaves on for some providers."""


class HttpAttempt:
    """The HTTP side of one attempt. It keeps what really happened, which the clients above it reword."""

    def __init__(self, choice: ModelChoice) -> None:
        self.host = ""
        self.refusal: httpx.Response | None = None
        self._choice = choice
        self._connections: dict[str, Connection] = {}
        self._responses: list[httpx.Response] = []
        self._cut = False
        self._lock = threading.Lock()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Inside the block, what this thread sends through `shared_client()` belongs to this call."""
        _thread.call = self
        try:
            yield
        except _Failed as failed:
            cause = failed.__cause__ or ConnectionError()
        else:
            return
        finally:
            del _thread.call
            with self._lock:
                connections, self._connections = self._connections, {}
            for response in self._responses:
                response.close()
            for origin, connection in connections.items():
                if self._cut or self._choice.visitor:
                    connection.client.close()
                else:
                    _pool.give(origin, connection)
        raise cause

    def cut(self) -> None:
        with self._lock:
            self._cut = True
            for connection in self._connections.values():
                if connection.socket:
                    with suppress(OSError):  # socket's own method, since a TLS socket's is not thread-safe
                        socket.socket.shutdown(connection.socket, socket.SHUT_RDWR)

    def send(self, request: httpx.Request) -> httpx.Response:
        if self._cut:
            raise _Failed
        self.host, self.refusal = request.url.netloc.decode(), None
        connection = self._connection(f"{request.url.scheme}://{self.host}")

        def trace(event: str, info: dict[str, Any]) -> None:
            if event.endswith(("connect_tcp.complete", "start_tls.complete")):
                connection.socket = info["return_value"].get_extra_info("socket")
            if self._cut:
                self.cut()

        request.extensions["trace"] = trace
        try:
            response = connection.client.send(request, stream=True, follow_redirects=False)
            self._responses.append(response)
            if response.status_code >= 300:
                response = self.refusal = _shortened(response)
        except Exception as error:
            raise _Failed from error
        if response.status_code in (408, 409, 429) or response.is_server_error:
            raise _Failed
        return response

    def _connection(self, origin: str) -> Connection:
        if origin not in self._connections:
            if self._choice.visitor:
                from stepglass_tools.net.network import public_client

                connection = Connection(public_client(self._choice.allow_hosts))
            else:
                connection = _pool.take(origin)
            with self._lock:
                self._connections[origin] = connection
        return self._connections[origin]


def _shortened(response: httpx.Response) -> httpx.Response:
    body = b""
    for piece in response.iter_bytes():
        body += piece
        if len(body) > LONGEST_REFUSAL:
            break
    response.close()
    headers = {name: value for name, value in response.headers.items() if name != "content-encoding"}
    return httpx.Response(response.status_code, headers=headers, content=body, request=response.request)


class _RoutingClient(httpx.Client):
    def send(self, request: httpx.Request, *, stream: bool = False, **options: Any) -> httpx.Response:
        call: HttpAttempt | None = getattr(_thread, "call", None)
        if not call:  # LiteLLM asks about a model before any attempt
            return super().send(request, stream=stream, **options)
        response = call.send(request)
        if not stream:
            response.read()
        return response

    def close(self) -> None:
        """The clients that borrow this one close it when they are collected."""


@cache
def shared_client() -> httpx.Client:
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return _RoutingClient(verify=tls(), timeout=600, cookies=no_cookies, headers={"Accept-Encoding": "gzip"})
