"""A Gradio app's endpoints as functions."""

import json
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.cookiejar import CookieJar
from pathlib import Path
from typing import Any, BinaryIO

import httpx
from cachetools import LRUCache
from gradio_client import utils as gradio

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.function import Function
from stepglass_tools.base.locks import holding
from stepglass_tools.base.schema import function_of, identifier, inert_line
from stepglass_tools.base.stop import Stop
from stepglass_tools.net.fetch import explained, read_capped
from stepglass_tools.net.network import public_client, within
from stepglass_tools.remote import hub
from stepglass_tools.remote.arguments import argument
from stepglass_tools.remote.endpoint import Endpoint, endpoints_of
from stepglass_tools.remote.hub import name_for
from stepglass_tools.remote.job import SpaceJob
from stepglass_tools.remote.loading import Loading
from stepglass_tools.remote.peer import FILES_ID, answer_of
from stepglass_tools.remote.results import result

__all__ = ["Space", "name_for"]

LOAD_SECONDS = 60
CONFIG_MEGABYTES = 20
MOST_FILES = 500
ASLEEP = "is asleep, starting or broken. Try again in a minute"
REFUSALS = {
    401: "is private or needs a login",
    403: "is private or needs a login",
    404: "is private or is not a Gradio app. Check the address",
    413: "takes no file that large",
    429: "limits requests. Try again in a minute",
    502: ASLEEP,
    503: ASLEEP,
    504: ASLEEP,
}


@dataclass
class Session:
    """One conversation, as the app knows it."""

    key: str = field(default_factory=lambda: secrets.token_hex(12))
    cookies: CookieJar = field(default_factory=CookieJar)  # they also keep it on one replica
    busy: threading.Lock = field(default_factory=threading.Lock)


class Space(Loading):
    """A trusted one was named by the owner, and may be on any address."""

    def __init__(
        self, name: str, address: str, *, trusted: bool, token: str | None, allow_hosts: str
    ) -> None:
        self.address, self._trusted, self._token, self._allow_hosts = address, trusted, token, allow_hosts
        self._sessions: LRUCache[Path, Session] = LRUCache(10_000)
        super().__init__(name, f"The Space {name}")

    def _load(self) -> dict[str, Function]:
        with within(LOAD_SECONDS, Stop()):
            self._url, excuse = hub.app_url(self.address), ""
            if space := hub.space_id(self.address):
                self._url, excuse = hub.look_up(space, self.label, self._token)
            try:
                with _explained(self.label, calling=False):
                    self._host = httpx.URL(self._url).raw_host.decode()
                    with self._connect(CookieJar()) as client:
                        return self._describe(client)
            except ToolError:
                if excuse:
                    raise ToolError(f"{self.label} ({space}) {excuse}. Try again in a minute.") from None
                raise

    def _connect(self, cookies: CookieJar) -> httpx.Client:
        # Trust covers the app's own host, not wherever its replies point.
        allowed = f"{self._allow_hosts},{self._host if self._trusted else ''}"
        hooks = {"request": [hub.signing(self._token, self._host)]}
        return public_client(allowed, cookies=cookies, event_hooks=hooks, headers={"x-gradio-user": "api"})

    def _describe(self, client: httpx.Client) -> dict[str, Function]:
        with client.stream("GET", self._url + gradio.CONFIG_URL) as reply:
            config = json.loads(self._content(reply))
        # Where it redirects, as from http to https, a POST would lose its body on the way.
        root = str(reply.url.join("."))
        if not str(config.get("protocol")).startswith("sse_v"):
            raise ToolError(f"{self.label} runs Gradio {config['version']}, which is too old. Use another.")
        api = root + f"{config.get('api_prefix', '').strip('/')}/".lstrip("/")
        info = json.loads(self._request(client, "GET", api + gradio.RAW_API_INFO_URL))
        endpoints = endpoints_of(config, info)
        if not endpoints:
            raise ToolError(f"{self.label} has no public endpoint. Use another.")
        self._api, self._endpoints, self._protocol = api, endpoints, config["protocol"]
        self._app_id = config.get("app_id")
        functions: dict[str, Function] = {}
        for endpoint in endpoints.values():
            name = identifier(self.name if len(endpoints) == 1 else f"{self.name}_{endpoint.name}", functions)
            call = partial(self._call, endpoint)
            functions[name] = function_of(
                name, endpoint.parameters, endpoint.returns, endpoint.description, call
            )
        ask, chat = endpoints.get("ask"), endpoints.get("chat")
        if ask and chat and any(slot.props.get("elem_id") == FILES_ID for slot in chat.outputs):
            del functions[identifier(f"{self.name}_ask")]
            about = "Gives a task to another code agent. Returns text, a table, a picture, a file or a list."
            name = identifier(self.name)
            functions = {
                name: function_of(name, ask.parameters, "Any", about, partial(self._ask_peer, chat))
            } | functions
        return functions

    def _ask_peer(self, chat: Endpoint, given: dict[str, Any]) -> Any:
        files = {"files": [given["file"]]} if given.get("file") else {}
        (text, values, _), outputs = self._run(chat, {"message": given["task"]} | files)
        return answer_of(text, values or [], [str(file.get("mime_type")) for file in outputs[1] or ()])

    def _call(self, endpoint: Endpoint, given: dict[str, Any]) -> Any:
        values = self._run(endpoint, given)[0]
        return values[0] if len(values) == 1 else values or None

    def _run(self, endpoint: Endpoint, given: dict[str, Any]) -> tuple[tuple[Any, ...], dict[int, Any]]:
        """Its outputs as values, and as they came."""
        context = current()
        with self._lock:
            session = self._sessions.setdefault(context.folder.root, Session())
        connect = partial(self._connect, session.cookies)
        with _explained(self.label), within(context.options.space_seconds, context.stop), connect() as client:
            endpoint = self._as_it_is_now(client, endpoint)
            data = [
                argument(slot, given[slot.key], partial(self._upload, client))
                if slot.api is not None and slot.key in given
                else (slot.api or {}).get("parameter_default")
                for slot in endpoint.inputs
            ]
            with _turn(session, endpoint) as key:
                job = SpaceJob(
                    self.label, self._api, connect, {"fn_index": endpoint.index, "session_hash": key}
                )
                outputs = job.run(client, data, diffs=self._protocol != "sse_v1")
            download = partial(self._download, client, [])
            slots = [(place, slot) for place, slot in enumerate(endpoint.outputs) if slot.api is not None]
            values = tuple(result(slot, outputs.get(place), download) for place, slot in slots)
        return values, outputs

    def _as_it_is_now(self, client: httpx.Client, endpoint: Endpoint) -> Endpoint:
        """Endpoints are called by number, and after an update the old number may be another's."""
        if json.loads(self._request(client, "GET", self._api + "app_id")).get("app_id") != self._app_id:
            self.functions = self._describe(client)
        now = self._endpoints.get(endpoint.name)
        if now is None or [slot.key for slot in now.inputs] != [slot.key for slot in endpoint.inputs]:
            raise ToolError(
                f"{self.label} was updated and this endpoint has changed. The next run will see it."
            )
        return now

    def _upload(self, client: httpx.Client, name: str, content: BinaryIO) -> str:
        current().progress(f"Uploading {name}")
        return json.loads(
            self._request(client, "POST", self._api + gradio.UPLOAD_URL, files={"files": (name, content)})
        )[0]

    def _download(self, client: httpx.Client, sizes: list[int], file: dict[str, Any]) -> bytes:
        if file.get("is_stream"):
            # The playlist names pieces; this route joins them.
            url = self._api + "stream/" + file["path"].replace("playlist.m3u8", "playlist-file")
        elif re.match(r"https?://", file["path"]):
            url = file["path"]
        else:
            url = self._api + "file=" + gradio.encode_file_path(file["path"])
        megabytes = current().options.fetch_mb
        if len(sizes) >= MOST_FILES or sum(sizes) > 4e6 * megabytes:
            raise ToolError(
                f"{self.label} returned over {MOST_FILES} files or {4 * megabytes:g} MB. Ask for less."
            )
        content = self._request(client, "GET", url, megabytes)
        sizes.append(len(content))
        return content

    def _request(
        self, client: httpx.Client, method: str, url: str, megabytes: float = CONFIG_MEGABYTES, **more: Any
    ) -> bytes:
        with client.stream(method, url, **more) as reply:
            return self._content(reply, megabytes)

    def _content(self, reply: httpx.Response, megabytes: float = CONFIG_MEGABYTES) -> bytes:
        if reply.is_success:
            return read_capped(reply, megabytes)
        cause = REFUSALS.get(reply.status_code, "is broken. Try again later")
        raise ToolError(f"{self.label} {cause}. It answered {reply.status_code} for {reply.url.path[:100]}.")


@contextmanager
def _explained(label: str, calling: bool = True) -> Iterator[None]:
    try:
        with explained(label):
            yield
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError) as error:
        raise ToolError(
            f"{label} does not answer as a Gradio app does, or an argument has the wrong form "
            f"({inert_line(repr(error), 120)}). Check both, or try again in a minute."
            if calling
            else f"{label} does not answer as a Gradio app does. Check the address, or try again in a minute."
        ) from error


@contextmanager
def _turn(session: Session, endpoint: Endpoint) -> Iterator[str]:
    """A session has one stream of messages. A call that needs no state takes a new one rather than wait."""
    if session.busy.acquire(blocking=False):
        try:
            yield session.key
        finally:
            session.busy.release()
    elif endpoint.has_state:
        with holding(session.busy):
            yield session.key
    else:
        yield Session().key
