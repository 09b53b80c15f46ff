"""A conversation's files, their earlier versions and its exports."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, BinaryIO, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import FileResponse, Response, StreamingResponse

from stepglass.core.errors import Refused
from stepglass.core.file_versions import earlier_versions
from stepglass.core.files import Files, checked, media_type
from stepglass.core.projections import file_size
from stepglass.core.references import file_for
from stepglass.render.markup import Addresses
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.lanes import Lane, in_lane
from stepglass.web.http.routing import owned_by_caller, page_router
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
# For a report or a snapshot: it has an origin of its own, and its own policy lets it reach no network.
OWN_ORIGIN = "sandbox allow-scripts allow-downloads allow-popups allow-popups-to-escape-sandbox"
STANDALONE = INERT | {"content-security-policy": OWN_ORIGIN}
SEARCHED_FILES = 200_000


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


def download_routes(policy: AccessPolicy) -> APIRouter:
    router, looking = page_router(), Lane()
    Owned = Annotated[Conversation, Depends(owned_by_caller(policy))]

    @router.get("/{id}/media/{name}")
    def media(conversation: Owned, name: str) -> Response:
        return kept_file(conversation.files, name)

    @router.get("/{id}/file/{name:path}")
    def file(conversation: Owned, name: str) -> Response:
        return download(conversation.files.work, name)

    @router.get("/{id}/files")
    @in_lane(looking)
    def files(
        request: Request, conversation: Owned, search: str = "", most: Annotated[int, Query(gt=0)] = 200
    ) -> dict[str, Any]:
        work, search = conversation.files.work, search.casefold()
        every = work.names(SEARCHED_FILES if search else min(most + 1, SEARCHED_FILES))
        names = [name for name in every if search in name.casefold()]
        found: dict[str, dict[str, Any]] = {}
        for name in names[:most]:
            with suppress(ToolError, OSError):  # running code may delete it meanwhile
                size = file_size(work.find(name).stat().st_size)
                found[name] = {
                    "name": name.encode(errors="replace").decode(),
                    "size": size,
                    "url": file_url(conversation, name),
                }
        for name, versions in earlier_versions(conversation.feed.events[:], conversation.files).items():
            if versions and search in name.casefold() and not (work.root / name).exists():
                found[name] = {"name": name, "size": "deleted"}
            if name in found:
                url = f"stepglass/{conversation.id}/version?name={quote(name)}&seq="
                found[name]["versions"] = [
                    {"label": one.label, "size": file_size(one.size), "url": f"{url}{one.seq}"}
                    for one in versions
                ]
        return {"files": list(found.values()), "more": len(names) > most or len(every) == SEARCHED_FILES}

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
