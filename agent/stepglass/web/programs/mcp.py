"""Serves MCP's calls of /chat. Gradio's own way gives files as addresses, and loses who calls."""

import mimetypes
from base64 import b64encode
from contextlib import aclosing
from typing import Any
from urllib.parse import quote

from fastapi.concurrency import run_in_threadpool
from mcp import types
from pydantic import BaseModel, Field, ValidationError

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.files import media_type
from stepglass.web.access.visitor import Visitor
from stepglass.web.programs.inline_files import GivenFile, on_disk
from stepglass.web.programs.turns import Turn, Turns, files_of
from stepglass_tools.base.text import one_line

INSIDE_BYTES = 10 * 2**20  # of all an answer's files; the rest go as links


class ChatArguments(BaseModel, extra="forbid"):
    message: str = Field(description="The question or job, in any language.")
    files: list[str] = Field([], description="Files that it is about, each a public URL or a data: URL.")
    conversation: str = Field(
        "", description="To go on with a conversation, the handle that its last turn gave."
    )


def serve_mcp_calls(gradio_mcp: Any, turns: Turns) -> None:
    server = gradio_mcp.mcp_server
    gradios = server.request_handlers[types.CallToolRequest]
    gradios_list = server.request_handlers[types.ListToolsRequest]

    async def call(request: types.CallToolRequest) -> types.ServerResult:
        if gradio_mcp.tool_to_endpoint.get(request.params.name) != "/chat":
            result: types.ServerResult = await gradios(request)
            return result
        try:
            return types.ServerResult(
                await _chat(turns, server.request_context, request.params.arguments or {})
            )
        except Refused as refusal:
            return types.ServerResult(types.CallToolResult(content=[_text(str(refusal))], isError=True))

    async def list_tools(request: types.ListToolsRequest) -> types.ServerResult:
        result: types.ServerResult = await gradios_list(request)
        for tool in getattr(result.root, "tools", ()):
            if gradio_mcp.tool_to_endpoint.get(tool.name) == "/chat":
                tool.inputSchema = ChatArguments.model_json_schema()
        return result

    server.request_handlers[types.CallToolRequest] = call
    server.request_handlers[types.ListToolsRequest] = list_tools


async def _chat(turns: Turns, context: Any, given: dict[str, Any]) -> types.CallToolResult:
    visitor = context.request.scope["visitor"]
    turn = await run_in_threadpool(_start, turns, visitor, given)
    token, count = context.meta and context.meta.progressToken, 0
    async with aclosing(turn.progress()) as progress:
        async for piece in progress:
            if token is not None:
                count += 1
                await context.session.send_progress_notification(
                    token,
                    count,
                    message=one_line(piece, 500) or "Working",
                    related_request_id=str(context.request_id),
                )
    root = str(context.request.base_url).partition("/gradio_api")[0].rstrip("/")
    return await run_in_threadpool(_result, turns, turn, root, visitor)


def _start(turns: Turns, visitor: Visitor, given: dict[str, Any]) -> Turn:
    try:
        asked = ChatArguments.model_validate({key: one for key, one in given.items() if one is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise Refused(f"{first['loc'][0]}: {first['msg']}. Give message, files and conversation.") from None
    with on_disk([GivenFile(url) for url in asked.files], turns.app.settings) as paths:
        return turns.by_handle(visitor, asked.message, paths, asked.conversation)


def _result(turns: Turns, turn: Turn, root: str, visitor: Visitor) -> types.CallToolResult:
    answer, conversation, room = turn.answer(), turn.conversation, INSIDE_BYTES
    blocks: list[Any] = [_text(conversation.files.whole_text(answer))]
    for item in files_of(answer):
        uri: Any = root + quote(turns.signer.file_path(conversation.id, item, visitor.name))
        if item.size > room:
            blocks.append(types.ResourceLink(type="resource_link", name=item.name, uri=uri, size=item.size))
        else:
            room -= item.size
            blocks.append(_block(item, uri, conversation.files.kept(item.stored).read_bytes()))
    blocks.append(_text(f"To go on, pass conversation={turns.signer.handle(conversation.id)}"))
    return types.CallToolResult(content=blocks)


def _block(item: ev.Media, uri: Any, content: bytes) -> Any:
    data = b64encode(content).decode()
    if item.kind == "picture" and not item.stored.endswith(".svg"):
        return types.ImageContent(type="image", data=data, mimeType=media_type(item.stored))
    if item.kind == "audio":
        return types.AudioContent(type="audio", data=data, mimeType=media_type(item.stored))
    kind = mimetypes.guess_type(item.name)[0] or "application/octet-stream"
    return types.EmbeddedResource(
        type="resource", resource=types.BlobResourceContents(uri=uri, blob=data, mimeType=kind)
    )


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)
