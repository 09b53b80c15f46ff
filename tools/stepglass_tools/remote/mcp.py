"""An MCP server's tools as functions."""

import os
import re
import threading
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.function import Function
from stepglass_tools.base.schema import (
    REQUIRED,
    UNSET,
    Parameter,
    function_of,
    identifier,
    inert_line,
    type_of,
)
from stepglass_tools.remote.loading import Loading
from stepglass_tools.remote.mcp_server import McpServer

if TYPE_CHECKING:
    from mcp.types import CallToolResult, Tool

    from stepglass_tools.remote.mcp_connection import McpConnection


class McpSession:
    """Whoever shares one shares the state that the server keeps. It connects at its first call."""

    def __init__(self, label: str, server: McpServer) -> None:
        self.label, self.server = label, server
        self._connection: McpConnection | None = None
        self._lock = threading.Lock()
        self._closed = self._called = False

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self.disconnect()

    def connected(self) -> "McpConnection":
        """Connects again if the server has gone away."""
        from stepglass_tools.remote.mcp_connection import McpConnection

        with self._lock:
            if self._closed:
                raise ToolError(f"{self.label} has been closed.")
            if not self._connection or self._connection.ended:
                if self._connection and self._called:
                    current().note("It has a new session, without what it kept for the last.", self.label)
                filled = {part: self._filled(getattr(self.server, part)) for part in ("headers", "env")}
                self._connection = McpConnection(self.label, self.server.model_copy(update=filled))
            return self._connection

    def _filled(self, values: dict[str, str]) -> dict[str, str]:
        def variable(match: re.Match[str]) -> str:
            if match[1] not in os.environ:
                raise ToolError(f"{self.label} needs the environment variable {match[1]}, which is not set.")
            return os.environ[match[1]].strip()

        return {key: re.sub(r"\$\{(\w+)\}", variable, value) for key, value in values.items()}

    def call(self, tool: "Tool", given: dict[str, Any]) -> Any:
        from stepglass_tools.remote.mcp_connection import StaleSession
        from stepglass_tools.remote.plain import as_json

        self._called = True
        try:
            reply = self.connected().call(tool.name, as_json(given))
        except StaleSession:
            reply = self.connected().call(tool.name, as_json(given))
        if reply.isError:
            cause = " ".join(block.text for block in reply.content if block.type == "text")
            raise ToolError(f"{self.label} failed: {inert_line(cause, 1000) or 'it does not say why.'}")
        return _value(tool, reply)


class Mcp(Loading):
    """Its functions are `<name>_<tool>`, or `<name>` where there is only one, as with a Space."""

    def __init__(self, name: str, server: McpServer) -> None:
        label = f"The MCP server {name}"
        self.server, self._tools = server, list["Tool"]()
        self._session = McpSession(label, server)  # which lists the tools
        self._others: WeakSet[McpSession] = WeakSet()
        super().__init__(name, label)

    def new_session(self) -> McpSession:
        self._others.add(session := McpSession(self.label, self.server))
        return session

    def functions_in(self, session: McpSession) -> dict[str, Function]:
        functions: dict[str, Function] = {}
        for tool in self._tools:
            name = identifier(self.name if len(self._tools) == 1 else f"{self.name}_{tool.name}", functions)
            schema = tool.outputSchema
            returns = type_of(schema["properties"]["result"] if schema and _wraps(tool) else schema, schema)
            call = partial(session.call, tool)
            functions[name] = function_of(
                name, _parameters(tool), returns, tool.description or tool.name, call
            )
        return functions

    def close(self) -> None:
        super().close()
        for session in (self._session, *self._others):
            session.close()

    def _load(self) -> dict[str, Function]:
        tools = {tool.name: tool for tool in self._session.connected().tools()}
        wanted = list(tools) if self.server.tool_filter is None else self.server.tool_filter
        if missing := [name for name in wanted if name not in tools]:
            raise ToolError(f"{self.label} has no tool {', '.join(missing)}. It has: {', '.join(tools)}.")
        self._tools = [tools[name] for name in wanted]
        return self.functions_in(self._session)


def _parameters(tool: "Tool") -> list[Parameter]:
    schema, found = tool.inputSchema, []
    for key, field in schema.get("properties", {}).items():
        field = field if isinstance(field, dict) else {}
        default = REQUIRED if key in schema.get("required", []) else field.get("default", UNSET)
        found.append(Parameter(key, type_of(field, schema), default, field.get("description", "")))
    return found


def _wraps(tool: "Tool") -> bool:
    """A structured result must be an object, so servers put any other value under "result"."""
    return list((tool.outputSchema or {}).get("properties", ())) == ["result"]


def _value(tool: "Tool", reply: "CallToolResult") -> Any:
    structured = reply.structuredContent
    if structured is None:
        values = [_block(block) for block in reply.content]
    else:
        # The text then only repeats it.
        values = [structured.get("result") if _wraps(tool) else structured]
        values += [_block(block) for block in reply.content if block.type != "text"]
    return values[0] if len(values) == 1 else values or None


def _block(block: Any) -> Any:
    import base64
    import mimetypes

    from stepglass_tools.remote.results import picture_or_file, saved

    if block.type == "resource_link":
        return str(block.uri)
    part = block.resource if block.type == "resource" else block
    if hasattr(part, "text"):
        return part.text
    kind = part.mimeType or ""
    name = block.type + (
        mimetypes.guess_extension(kind) or mimetypes.guess_extension(kind.replace("/", "/x-")) or ""
    )
    content = base64.b64decode(part.blob if block.type == "resource" else part.data)
    return picture_or_file(name, content) if kind.startswith("image/") else saved(name, content)
