"""The /chat endpoint: turns, progress and files, for Gradio's clients."""

import mimetypes
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from typing import Any
from urllib.parse import quote

import gradio as gr
from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, RedirectResponse

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.web.access.signing import GIVEN
from stepglass.web.access.visitor import Visitor
from stepglass.web.http.api import as_error, visitor_of
from stepglass.web.http.downloads import kept_file
from stepglass.web.programs.turns import Turn, Turns, files_of
from stepglass_tools.base.errors import ToolError
from stepglass_tools.remote.peer import FILES_ID


def add_chat(turns: Turns) -> None:
    def start(message: str, files: list[str], handle: str, visitor: Visitor) -> Turn:
        with turns.policy.uploads.taking(files, visitor) as paths:
            return turns.by_handle(visitor, message, paths, handle)

    async def chat(
        message: str,
        files: list[str] | None = None,
        conversation: str = "",
        request: gr.Request = None,  # type: ignore[assignment]
    ) -> AsyncIterator[tuple[str, list[dict[str, Any]], str]]:
        """Talks with a code agent, which works in Python and keeps its variables between turns.

        Args:
            message: The question or job, in any language.
            files: Files that the message is about, if there are any.
            conversation: To go on with a conversation, the handle that its last turn gave.

        Returns:
            The answer's text, its files, and the conversation's handle.
        """
        visitor = visitor_of(request)
        try:
            turn = await run_in_threadpool(start, message or "", files or [], conversation or "", visitor)
            handle, so_far = turns.signer.handle(turn.conversation.id), ""
            async with aclosing(turn.progress()) as progress:
                async for piece in progress:
                    so_far += piece
                    yield so_far, [], handle
            answer = turn.answer()
        except Refused as refusal:
            raise as_error(str(refusal)) from None
        root = str(request.base_url).rstrip("/")

        def address(item: ev.Media) -> str:
            return root + turns.signer.file_path(turn.conversation.id, item, visitor.name)

        given = [_described(item, address, answer) for item in files_of(answer)]
        yield await run_in_threadpool(turn.conversation.files.whole_text, answer), given, handle

    inputs = [
        gr.Textbox(label="message", visible=False),
        gr.File(label="files", file_count="multiple", visible=False),
        gr.Textbox("", label="conversation", visible=False),
    ]
    outputs = [
        gr.Textbox(label="text", visible=False),
        gr.File(label="files", file_count="multiple", visible=False, elem_id=FILES_ID),
        gr.Textbox(label="conversation", visible=False),
    ]
    # The files go as addresses of ours. Gradio's own way would copy them to a cache that is open to all.
    gr.Button(visible=False).click(
        chat, inputs, outputs, api_name="chat", postprocess=False, concurrency_limit=None
    )


def _described(item: ev.Media, address: Callable[[ev.Media], str], answer: ev.Answer) -> dict[str, Any]:
    """With marks in its type, by which another Stepglass makes it a value again."""
    url, kind = address(item), mimetypes.guess_type(item.name)[0] or "application/octet-stream"
    if item.arrow:
        kind += f'; arrow="{address(item.arrow)}"'
    if len(answer.items) == len(answer.parts):
        kind += "; prose=no"
    name = url.rpartition("/")[2]
    return gr.FileData(path=url, url=url, orig_name=name, size=item.size, mime_type=kind).model_dump()


def file_routes(turns: Turns) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get(GIVEN + "{id}/{stored}/{signature}/{name}")
    def given(id: str, stored: str, signature: str, request: Request) -> FileResponse:
        if turns.signer.may_open(id, stored, signature, request.scope["visitor"].name):
            with suppress(ToolError):
                return kept_file(Files(turns.app.settings.data, id), stored)
        raise HTTPException(404, "That file has expired, or was given to someone else.")

    @router.get("/gradio_api/file={root:path}" + GIVEN + "{rest:path}")
    def through_gradio(rest: str, request: Request) -> RedirectResponse:
        """gradio_client asks for every file here."""
        return RedirectResponse(request.base_url.path.rstrip("/") + GIVEN + quote(rest))

    return router
