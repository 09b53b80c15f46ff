"""What the timeline and the workbench fetch and post. Each route checks whose conversation it is."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, BinaryIO, Literal
from urllib.parse import quote

import gradio as gr
from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import FileResponse, Response, StreamingResponse
from gradio.context import LocalContext
from pydantic import BaseModel, Field

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.core.file_versions import earlier_versions
from stepglass.core.files import Files, checked, media_type
from stepglass.core.projections import file_size
from stepglass.core.references import file_for
from stepglass.render.assets import plotly_script
from stepglass.render.markup import Addresses
from stepglass.render.timeline import Timeline
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http import previews
from stepglass.web.http.event_stream import batches
from stepglass.web.http.lanes import Lane, in_lane
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.folder import WorkFolder

# Even if a browser were to open one of these files as a page, nothing in it could run.
INERT = {
    "content-security-policy": "sandbox; default-src 'none'; img-src 'self'; media-src 'self'",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "private, no-cache",
}
DOWNLOAD = INERT | {"content-disposition": "attachment"}


class Action(BaseModel):
    do: Literal["stop", "continue", "run", "amend", "reject", "edit", "root"]
    step: int = 0
    code: str = Field(default="", max_length=200_000)


def refusals() -> Iterator[None]:
    try:
        yield
    except (Refused, ToolError) as refusal:
        raise HTTPException(400, str(refusal)) from None


def file_url(conversation: Conversation, name: str) -> str:
    return f"stepglass/{conversation.id}/file/{quote(name, errors='replace')}"


def addresses(conversation: Conversation) -> Addresses:
    def linked(target: str) -> str | None:
        name = file_for(target, conversation.files.work)
        return name and file_url(conversation, name)

    return Addresses(lambda item: f"stepglass/{conversation.id}/media/{quote(item.stored)}", linked)


def kept_file(files: Files, stored: str) -> FileResponse:
    return FileResponse(files.kept(stored), media_type=media_type(stored), headers=DOWNLOAD)


def download(folder: WorkFolder, name: str) -> Response:
    path = folder.find(name)
    if not folder.shared:
        return FileResponse(path, media_type=media_type(path.name), headers=DOWNLOAD)
    # Opened now, and not later by its path, into which running code could move a shared folder's link.
    file = folder.open(name)
    return StreamingResponse(_chunks(file), media_type=media_type(path.name), headers=DOWNLOAD)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(2**20):
            yield chunk


def routes(policy: AccessPolicy) -> APIRouter:
    router = APIRouter(prefix="/stepglass", dependencies=[Depends(refusals)], include_in_schema=False)

    # Apart, so that a visitor's slow previews hold up neither their timeline nor their Stop.
    opening, drawing, looking, starting = Lane(), Lane(), Lane(), Lane()

    async def owned(id: str, request: Request) -> Conversation:
        visitor = request.scope["visitor"]
        try:
            return await opening.run(visitor, policy.open, visitor, id)
        except Refused as refusal:
            raise HTTPException(404, str(refusal)) from None

    Owned = Annotated[Conversation, Depends(owned)]

    @router.get("/loading")
    def loading() -> str:
        return policy.app.loading()

    @router.get("/plotly.js")
    def plotly() -> FileResponse:
        return FileResponse(plotly_script(), headers={"cache-control": "private, max-age=3600"})

    @router.get("/{id}/events")
    async def events(conversation: Owned, request: Request, after: int = 0) -> StreamingResponse:
        timeline, draw = Timeline(addresses(conversation)), partial(drawing.run, request.scope["visitor"])
        await draw(timeline.skip, conversation.feed.events[:after])

        def frame(batch: list[ev.Event], seq: int, running: bool) -> str:
            patches = timeline.patches(batch)
            return f"data: {json.dumps({'seq': seq, 'running': running, 'patches': patches})}\n\n"

        async def stream(seq: int) -> AsyncIterator[str]:
            async for batch, running in batches(conversation.feed, seq):
                seq = max([seq, *(event.seq for event in batch)])
                yield await draw(frame, batch, seq, running)

        headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
        return StreamingResponse(stream(max(after, 0)), media_type="text/event-stream", headers=headers)

    @router.post("/{id}/act")
    async def act(conversation: Owned, action: Action, request: Request) -> str:
        """Returns the conversation to look at next."""
        lane = opening if action.do == "stop" else starting
        return await lane.run(request.scope["visitor"], perform, conversation, action, request)

    def perform(conversation: Conversation, action: Action, request: Request) -> str:
        visitor = request.scope["visitor"]
        # As in Gradio's own handlers, so that ZeroGPU finds the visitor's token.
        LocalContext.request.set(gr.Request(request))
        match action.do:
            case "stop":
                conversation.stop()
            case "root":
                conversation.transfer_to_root()
            case "continue":
                with policy.admitting(visitor, conversation.options.model) as access:
                    conversation.resume(access=replace(access, attended=True))
            case "edit":
                with policy.admitting(visitor, conversation.options.model) as access:
                    conversation = policy.app.branch(conversation, action.step, visitor.owner)
                    conversation.resume(action.code, replace(access, attended=True))
            case "amend":
                conversation.decide(ev.Decided(step=action.step, choice="edit", code=action.code))
            case "run" | "reject":
                conversation.decide(ev.Decided(step=action.step, choice=action.do))
        return conversation.id

    @router.get("/{id}/media/{name}")
    def media(conversation: Owned, name: str) -> Response:
        return kept_file(conversation.files, name)

    @router.get("/{id}/file/{name:path}")
    def file(conversation: Owned, name: str) -> Response:
        return download(conversation.files.work, name)

    @router.get("/{id}/files")
    @in_lane(looking)
    def files(request: Request, conversation: Owned) -> list[dict[str, Any]]:
        work = conversation.files.work
        found: dict[str, dict[str, Any]] = {}
        for name in work.names():
            with suppress(ToolError, OSError):  # running code may delete it meanwhile
                size = file_size(work.find(name).stat().st_size)
                found[name] = {
                    "name": name.encode(errors="replace").decode(),
                    "size": size,
                    "url": file_url(conversation, name),
                }
        for name, versions in earlier_versions(conversation.feed.events[:], conversation.files).items():
            if versions and not (work.root / name).exists():
                found[name] = {"name": name, "size": "deleted"}
            if name in found:
                url = f"stepglass/{conversation.id}/version?name={quote(name)}&seq="
                found[name]["versions"] = [
                    {"label": one.label, "size": file_size(one.size), "url": f"{url}{one.seq}"}
                    for one in versions
                ]
        return list(found.values())

    @router.get("/{id}/version")
    @in_lane(looking)
    def version(request: Request, conversation: Owned, name: str, seq: int) -> FileResponse:
        for one in earlier_versions(conversation.feed.events[:], conversation.files).get(name, ()):
            if one.seq == seq:
                return FileResponse(
                    checked(one.path),
                    headers=INERT,
                    filename=name.rpartition("/")[2],
                    media_type="application/octet-stream",
                )
        raise Refused("That version is no longer saved.")

    @router.get("/{id}/preview/file")
    @in_lane(looking)
    def file_preview(request: Request, conversation: Owned, name: str) -> str:
        return previews.of_file(
            conversation.files.work, name, file_url(conversation, name), policy.app.sandboxes
        )

    @router.get("/{id}/preview/variable")
    @in_lane(looking)
    def variable_preview(conversation: Owned, name: str, request: Request) -> str:
        return previews.of_views(conversation.preview(name, policy.guest(request.scope["visitor"])))

    @router.get("/{id}/export.{format}")
    @in_lane(looking)
    def export(
        request: Request, conversation: Owned, format: Literal["ipynb", "md", "html"], steps: bool = True
    ) -> Response:
        from stepglass.render.html import as_html
        from stepglass.render.markdown import as_markdown
        from stepglass.render.notebook import as_notebook

        events, files = conversation.feed.events[:], conversation.files
        if format == "html":
            title = policy.app.store.record(conversation.id)
            text = as_html(events, files, title.title if title else "", steps)
        else:
            text = (
                as_notebook(events, files, conversation.options)
                if format == "ipynb"
                else as_markdown(events, files)
            )
        headers = INERT | {
            "content-disposition": f'attachment; filename="stepglass-{conversation.id[:6]}.{format}"'
        }
        return Response(text.encode(errors="replace"), media_type="application/octet-stream", headers=headers)

    return router
