"""HTTP clients that reach public addresses only, and that a deadline or Stop interrupts."""

import ipaddress
import os
import re
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

import httpcore
import httpx

from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.stop import Stop

ANYWHERE = "*"
POLL_SECONDS = 0.1  # seconds between looks at the deadline and at Stop
UNGUARDED = (
    "This version of httpx or httpcore would bypass the address guard. Install those of requirements.txt."
)
NAT64 = ipaddress.ip_network("64:ff9b::/96")
AZURE_HOST = ipaddress.ip_address("168.63.129.16")  # numbered as public, but it is the machine's own host
# Inside a Space, these may resolve to private addresses.
HUB_HOSTS = re.compile(r"([a-z0-9-]+\.)*(huggingface|hf)\.co\.?", re.I)

_limit: ContextVar[tuple[float, Stop] | None] = ContextVar("network_limit", default=None)


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(ip.packed[-4:]) if ip in NAT64 else ip.ipv4_mapped or ip.sixtofour
        if inner:
            return is_public(str(inner))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved or ip == AZURE_HOST)


def is_allowed(host: str, port: int, address: str, allow_hosts: str) -> bool:
    """`allow_hosts` lists names, addresses and networks; a name or an address may have a port."""
    if port == 443 and os.getenv("SPACE_ID") and HUB_HOSTS.fullmatch(host):
        return True
    names = {host.lower().rstrip("."), address}
    names |= {f"[{name}]" for name in names}
    names |= {f"{name}:{port}" for name in names}
    for entry in _entries(allow_hosts):
        if entry == ANYWHERE or re.sub(r"^https?://|/$", "", entry) in names:
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(address) in ipaddress.ip_network(entry, strict=False):
                return True
    return is_public(address)


@contextmanager
def within(seconds: float, stop: Stop) -> Iterator[None]:
    """Caps the whole time of this thread's requests, which a timeout for each read does not."""
    token = _limit.set((time.monotonic() + seconds, stop))
    try:
        yield
    finally:
        _limit.reset(token)


def public_client(allow_hosts: str, **httpx_kwargs: Any) -> httpx.Client:
    """Raises ToolError instead of connecting to an address that is neither public nor allowed."""
    defaults: dict[str, Any] = {"follow_redirects": True, "timeout": httpx.Timeout(30, connect=10)}
    # A proxy chooses the address itself, so the environment's is used only where any address will do.
    client = httpx.Client(
        verify=_tls(), trust_env=ANYWHERE in _entries(allow_hosts), **defaults | httpx_kwargs
    )
    client.headers["accept-encoding"] = "gzip"
    client.event_hooks["response"].append(_keep_small)
    for transport in filter(None, [client._transport, *client._mounts.values()]):
        pool = getattr(transport, "_pool", None)
        if not hasattr(pool, "_network_backend"):
            raise RuntimeError(UNGUARDED)
        vars(pool)["_network_backend"] = _AddressGuard(allow_hosts)
    return client


@cache
def check_guard() -> None:
    """For start-up. The guard hangs on private parts of httpx, so see that a request really meets it."""
    with socket.create_server(("127.0.0.1", 0)) as canary, public_client("", timeout=1) as client:
        try:
            client.get(f"http://127.0.0.1:{canary.getsockname()[1]}")
        except ToolError:
            return
        except httpx.HTTPError:
            pass
    raise RuntimeError(UNGUARDED)


def _entries(allow_hosts: str) -> list[str]:
    return allow_hosts.lower().replace(",", " ").split()


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _keep_small(response: httpx.Response) -> None:
    """httpx would read a redirect's body whole, and unpack any packing whatever it grows to."""
    if response.has_redirect_location:
        response.stream.close()  # type: ignore[union-attr]
        response.stream = httpx.ByteStream(b"")
    elif re.search(r",|br|zstd", packing := response.headers.get("content-encoding", "").lower()):
        raise ToolError(f"{response.url.host} packed its reply as {packing[:40]}, which was not asked for.")


class _AddressGuard(httpcore.SyncBackend):
    def __init__(self, allow_hosts: str) -> None:
        self.allow_hosts = allow_hosts

    def connect_tcp(self, host: str, port: int, *args: Any, **kwargs: Any) -> httpcore.NetworkStream:
        try:
            found = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        except (OSError, UnicodeError, OverflowError) as error:
            raise httpcore.ConnectError(f"the name {host} was not found") from error
        failure: Exception = ToolError(
            f"{host} is not a public address. Use a public one, or ask the owner to add it to "
            "STEPGLASS_ALLOW_HOSTS."
        )
        for address in found:
            if is_allowed(host, port, address, self.allow_hosts):
                _check_limit()
                try:
                    # By number: a second look-up of the name could give another address.
                    return _InterruptibleStream(super().connect_tcp(address, port, *args, **kwargs))
                except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                    failure = error
        raise failure


def _check_limit() -> None:
    if limit := _limit.get():
        deadline, stop = limit
        stop.check()
        if time.monotonic() > deadline:
            raise httpcore.ReadTimeout("timed out")


class _InterruptibleStream(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream) -> None:
        self.stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        began = time.monotonic()
        while True:
            _check_limit()
            try:
                return self.stream.read(max_bytes, POLL_SECONDS)
            except httpcore.ReadTimeout:
                if timeout is not None and time.monotonic() - began > timeout:
                    raise

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        _check_limit()
        self.stream.write(buffer, timeout)

    def close(self) -> None:
        self.stream.close()

    def start_tls(self, *args: Any, **kwargs: Any) -> httpcore.NetworkStream:
        return _InterruptibleStream(self.stream.start_tls(*args, **kwargs))

    def get_extra_info(self, info: str) -> Any:
        return self.stream.get_extra_info(info)
