"""One call through a Gradio app's queue.

gradio_client.Client sends its requests through httpx's module functions, which cannot be held to public
addresses. So the requests are made here, with that package's routes and its reading of the messages.
"""

import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import httpx
from gradio_client import utils as gradio

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.schema import inert_line
from stepglass_tools.base.stop import Stop
from stepglass_tools.net.fetch import read_capped
from stepglass_tools.net.network import within

GRACE = 0.5  # seconds for the app to confirm an end, which keeps the session fit for the next call


class SpaceJob:
    def __init__(
        self, label: str, api: str, connect: Callable[[], httpx.Client], ids: dict[str, Any]
    ) -> None:
        self.label, self.api, self.connect = label, api, connect
        self.ids = ids  # fn_index and session_hash, and event_id once it is known
        self.outputs: dict[int, Any] = {}
        self._yielded: list[Any] | None = None

    def run(self, client: httpx.Client, data: list[Any], diffs: bool) -> dict[int, Any]:
        """The last value of each output, by its place."""
        context = current()
        context.stop.check()
        # Stop does not break into this request: without its reply there is no job to cancel.
        with within(context.options.fetch_seconds, Stop()):
            self._join(client, data)
        give_up = Stop()

        def stopped() -> None:
            self._cancel()
            threading.Timer(GRACE, give_up.set).start()

        session = {"session_hash": self.ids["session_hash"]}
        try:
            with (
                context.stop.calling(stopped),
                within(context.options.space_seconds, give_up),
                client.stream("GET", self.api + gradio.SSE_URL, params=session, timeout=120) as stream,
            ):
                messages = _messages(stream, context.options.fetch_mb)
                last = self._follow(messages, diffs)
                with within(GRACE, give_up), suppress(httpx.HTTPError):
                    next(messages, None)
        except httpx.TimeoutException:
            self._cancel()
            raise ToolError(
                f"{self.label} went silent or took over {context.options.space_seconds:g} s "
                "(STEPGLASS_SPACE_SECONDS), so the job was cancelled. Try again later, or with less work."
            ) from None
        context.stop.check()
        output = last.get("output") or {}
        if not last.get("success") or "data" not in output:
            raise self._failure(output.get("error") or last.get("message"))
        self._keep(output["data"])
        return self.outputs

    def _join(self, client: httpx.Client, data: list[Any]) -> None:
        with client.stream("POST", self.api + gradio.SSE_DATA_URL, json={"data": data, **self.ids}) as reply:
            body = read_capped(reply, 1)
        if reply.status_code in (429, 503):
            raise ToolError(
                f"{self.label} has a full queue, or is asleep or starting. Try again in a minute."
            )
        if not reply.is_success:
            raise self._failure(f"{reply.status_code} {body.decode(errors='replace')}")
        self.ids["event_id"] = json.loads(body)["event_id"]

    def _follow(self, messages: Iterator[dict[str, Any]], diffs: bool) -> dict[str, Any]:
        shown = ""
        for message in messages:
            if message.get("event_id") not in (None, self.ids["event_id"]):
                continue  # left over from a cancelled job
            if message["msg"] in (
                gradio.ServerMessage.process_completed,
                gradio.ServerMessage.unexpected_error,
            ):
                return message
            if message["msg"] == gradio.ServerMessage.process_generating:
                data = message["output"]["data"]
                if diffs and self._yielded is not None:
                    data = [gradio.apply_diff(*pair) for pair in zip(self._yielded, data, strict=True)]
                self._yielded = data
                self._keep(data)
            if (line := _progress(message)) and line != shown:
                current().progress(inert_line(shown := line, 160))
        raise ToolError(f"{self.label} hung up before it answered. It may be restarting: try again.")

    def _keep(self, data: list[Any]) -> None:
        """An update without a value, such as gr.skip(), leaves what was yielded before."""
        for place, value in enumerate(data):
            if not (isinstance(value, dict) and value.get("__type__") == "update"):
                self.outputs[place] = value
            elif "value" in value:
                self.outputs[place] = value["value"]

    def _cancel(self) -> None:
        def send() -> None:
            with suppress(httpx.HTTPError, ToolError), within(10, Stop()), self.connect() as client:
                client.send(
                    client.build_request("POST", self.api + gradio.CANCEL_URL, json=self.ids), stream=True
                )

        threading.Thread(target=send, daemon=True).start()

    def _failure(self, cause: object) -> ToolError:
        if not cause:
            return ToolError(
                f"{self.label} failed and does not say why. Check the arguments, or use another tool."
            )
        cause = inert_line(cause, 500)
        if re.search(r"\bquota\b", cause, re.IGNORECASE):
            return ToolError(f"{self.label} is out of quota, so calling it again now will not help: {cause}")
        return ToolError(f"{self.label} failed: {cause}")


def _messages(stream: httpx.Response, megabytes: float) -> Iterator[dict[str, Any]]:
    stream.raise_for_status()
    unfinished = bytearray()
    for chunk in stream.iter_bytes():
        unfinished += chunk
        if len(unfinished) > megabytes * 1e6:
            raise ToolError(f"The result is over {megabytes:g} MB (STEPGLASS_FETCH_MB). Ask for less.")
        if b"\n" in chunk:
            *lines, unfinished = unfinished.split(b"\n")
            yield from (json.loads(line[5:]) for line in lines if line.startswith(b"data:"))


def _progress(message: dict[str, Any]) -> str:
    match message:
        case {"msg": "estimation", "rank": int(rank)}:
            wait = f", about {eta:.0f} s" if (eta := message.get("rank_eta")) and eta >= 1 else ""
            return f"Place {rank + 1} in the queue{wait}"
        case {"msg": "process_starts"}:
            return "Running"
        case {"msg": "log"}:
            return str(message.get("log", ""))
        case {"progress_data": [*_, unit]}:
            if unit.get("length"):
                return f"{unit.get('desc') or 'Running'} {unit.get('index')}/{unit['length']}"
            share = f" {unit['progress']:.0%}" if unit.get("progress") is not None else ""
            return f"{unit.get('desc') or 'Running'}{share}"
    return ""
