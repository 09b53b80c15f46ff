"""One connection to an MCP server, kept on a thread of its own, for callers that block."""

import asyncio
import sys
import threading
import time
from collections.abc import AsyncIterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx
from mcp import ClientSession, McpError, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.schema import inert_line
from stepglass_tools.base.stop import Stop
from stepglass_tools.remote.mcp_server import McpServer

CONNECT_SECONDS = 120  # npx and uvx download the server first
PING_SECONDS = 5.0
SESSION_GONE = 32600  # the client's code for a 404, which is how a restarted server answers


class StaleSession(ToolError):
    """The server had gone, or had forgotten us, before it got the call."""


class McpConnection:
    def __init__(self, label: str, server: McpServer) -> None:
        self.label, self.server = label, server
        self.ended = False
        self._tools: Future[list[types.Tool]] = Future()
        self._failure: Future[str] = Future()
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._serve())
        self._thread = threading.Thread(target=self._run, name=label, daemon=True)
        self._thread.start()

    def tools(self, stop: Stop | None = None) -> list[types.Tool]:
        return self._await(self._tools, CONNECT_SECONDS + 5, stop or Stop())

    def call(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        context = current()
        self.tools(context.stop)

        async def show(progress: float, total: float | None, message: str | None) -> None:
            context.progress(
                inert_line(f"{message or 'Running'} {progress:g}" + (f"/{total:g}" if total else ""), 160)
            )

        async def request() -> types.CallToolResult:
            number = self._session._request_id
            watch = asyncio.create_task(self._watch())
            try:
                return await self._session.call_tool(name, arguments, progress_callback=show)
            except asyncio.CancelledError:
                # The library only stops waiting; the server would work on.
                notice = types.CancelledNotification(
                    params=types.CancelledNotificationParams(requestId=number)
                )
                await self._session.send_notification(types.ClientNotification(notice))
                raise
            finally:
                watch.cancel()

        future = asyncio.run_coroutine_threadsafe(request(), self._loop)
        try:
            return self._await(future, context.options.mcp_seconds, context.stop)
        except ToolError:
            raise
        except Exception as error:
            code = error.error.code if isinstance(error, McpError) else None
            if code not in (None, types.CONNECTION_CLOSED, SESSION_GONE):
                raise ToolError(f"{self.label} failed: {inert_line(error, 1000)}") from None
            self.close()
            unsent = isinstance(error, anyio.ClosedResourceError) or code == SESSION_GONE
            raise (StaleSession if unsent else ToolError)(self._lost(error)) from None
        finally:
            future.cancel()

    def close(self) -> None:
        if not self.ended:
            self.ended = True
            with suppress(RuntimeError):  # It has just ended by itself.
                self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(5)

    async def _watch(self) -> None:
        """The library waits for ever if an HTTP server dies during a call; another request finds it out."""
        while self.server.url:
            await asyncio.sleep(PING_SECONDS)
            try:
                await self._session.send_ping()
            except McpError as error:
                if error.error.code == SESSION_GONE:
                    self._task.cancel()
                return

    def _await(self, future: Future[Any], seconds: float, stop: Stop) -> Any:
        deadline = time.monotonic() + seconds
        while not wait([future, self._failure], 0.05, FIRST_COMPLETED).done:
            stop.check()
            if time.monotonic() > deadline:
                raise ToolError(f"{self.label} took over {seconds:g} s. Try again, or with less work.")
        if not future.done() or future.cancelled():
            raise ToolError(self._failure.result())
        return future.result()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            try:
                runner.get_loop().run_until_complete(self._task)
            except BaseException as error:
                self.ended = True
                self._failure.set_result(self._lost(error))

    async def _serve(self) -> None:
        async with self._streams() as (read, write, *_), ClientSession(read, write) as self._session:
            async with asyncio.timeout(CONNECT_SECONDS):
                await self._session.initialize()
                page = await self._session.list_tools()
                tools = page.tools
                while page.nextCursor:
                    page = await self._session.list_tools(
                        params=types.PaginatedRequestParams(cursor=page.nextCursor)
                    )
                    tools += page.tools
            self._tools.set_result(tools)
            await asyncio.Event().wait()

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        server = self.server
        if server.command:
            # Beside `env`, the library passes on only HOME, PATH and the like.
            process = StdioServerParameters(command=server.command, args=server.args, env=server.env)
            async with stdio_client(process, errlog=sys.__stderr__ or sys.stderr) as streams:
                yield streams
        elif httpx.URL(url := str(server.url)).path.rstrip("/").endswith("/sse"):
            async with sse_client(url, server.headers) as streams:
                yield streams
        else:
            async with (
                httpx.AsyncClient(headers=server.headers, timeout=httpx.Timeout(30, read=None)) as client,
                streamable_http_client(url, http_client=client) as (read, write, _),
            ):
                yield read, write

    def _lost(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        # The text of these two would quote the URL or a header, where keys may be.
        if isinstance(error, httpx.HTTPStatusError):
            cause = f"it answered {error.response.status_code} {error.response.reason_phrase}"
        elif isinstance(error, httpx.LocalProtocolError):
            cause = "a header is malformed"
        else:
            cause = inert_line(error, 300) or type(error).__name__
        check = f"that `{self.server.command}` starts it" if self.server.command else "its url and headers"
        return f"{self.label} could not be reached or went away: {cause}. Try again, or check {check}."
