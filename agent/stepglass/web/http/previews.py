"""A page of a variable, a file or an answer's table, for static/viewer.js."""

from dataclasses import dataclass, field, replace
from html import escape
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import NonNegativeInt

from stepglass.core.events import Media
from stepglass.core.files import is_page, kind_of, text_start
from stepglass.core.references import with_pictures
from stepglass.core.types import Table, Text
from stepglass.render import markup
from stepglass.render.embedding import data_url
from stepglass.runtime.conversation import Conversation
from stepglass.sandbox.browse import TEXT_CHARS, page_of
from stepglass.sandbox.contract import Content, Entries, Preview, Window
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.downloads import file_url
from stepglass.web.http.lanes import Lane, in_lane
from stepglass.web.http.routing import owned_by_caller, page_router
from stepglass.web.http.sheets import Sheets
from stepglass_tools.base.folder import WorkFolder

PAGE_BYTES = 20 * 2**20
Count = Annotated[int, Query(ge=0, lt=2**40)]


@dataclass
class ViewerPage:
    html: str
    rows: int = 0  # of the whole, and so are the columns
    columns: int = 0
    labels: int = 0  # the columns that the index makes, which every page has
    sheets: list[str] = field(default_factory=list)


def _drawn(view: Preview) -> str:
    if isinstance(view, Entries):
        entries = (
            f"<details><summary><b>{escape(key)}</b><small>{escape(kind)}</small>{escape(size)}</summary>"
            "</details>"
            for key, kind, size in view.page
        )
        return f'<div class="sg-entries">{"".join(entries)}</div>'
    if isinstance(view, Table):
        cuts = "Long cells are cut at …" if view.long_cells else ""
        return markup.table(view, f"{view.shape[0]:,} × {view.shape[1]:,} {cuts}")
    if isinstance(view, Content):
        item = Media(kind=view.kind, name=view.name, stored=view.name, size=len(view.data or b""))
        return markup.media(item, data_url(item, view.data or b""))
    html = markup.text(view, markup.Addresses(lambda item: ""))
    return f'<div class="sg-plain">{html}</div>' if view.format == "plain" else html


def _page(*views: Preview) -> ViewerPage:
    page = ViewerPage("".join(map(_drawn, views)).encode(errors="replace").decode())
    for view in views:
        if isinstance(view, Table):
            (page.rows, page.columns), page.labels = view.shape, view.labels
        elif isinstance(view, Entries):
            page.rows = view.total
    return page


def _plain_file(folder: WorkFolder, name: str, url: str) -> ViewerPage | None:
    """Of a file that needs no parser."""
    status, kind = folder.find(name).stat(), kind_of(name)
    if kind != "file":  # with the time in its address, or the browser would show the picture that it has
        item = Media(kind=kind, name=name, stored="", size=status.st_size)
        return ViewerPage(markup.media(item, f"{url}?at={status.st_mtime_ns}"))
    with folder.open(name) as file:
        if is_page(name) and status.st_size <= PAGE_BYTES:
            return _page(Content("html", name, with_pictures(name, file.read(), folder)))
        text = text_start(file, TEXT_CHARS)
    if not status.st_size:
        return _page(Text("This file is empty.", "notice"))
    if not text or name.lower().endswith(markup.SHEETS):
        return None
    more = [Text("This is its start. Download it for the rest.", "notice")]
    return _page(Text(text, "plain"), *(more if status.st_size > TEXT_CHARS else ()))


def preview_routes(policy: AccessPolicy) -> APIRouter:
    router, looking, sheets = page_router(), Lane(), Sheets(policy.app.sandboxes)
    Owned = Annotated[Conversation, Depends(owned_by_caller(policy))]

    async def window(
        path: Annotated[tuple[NonNegativeInt, ...], Query()] = (),
        row: Count = 0,
        column: Count = 0,
        sort: int | None = None,
        descending: bool = False,
    ) -> Window:
        return Window(path, row, column, sort, descending)

    Wanted = Annotated[Window, Depends(window)]

    @router.get("/{id}/preview/variable")
    @in_lane(looking)
    def variable(request: Request, conversation: Owned, name: str, wanted: Wanted) -> ViewerPage:
        return _page(*conversation.preview(name, policy.guest(request.scope["visitor"]), wanted))

    @router.get("/{id}/preview/{kind}")
    @in_lane(looking)
    def file(
        request: Request,
        conversation: Owned,
        kind: Literal["file", "media", "table"],
        name: str,
        wanted: Wanted,
        sheet: Count = 0,
    ) -> ViewerPage:
        """A file of the working folder, one that an answer or a message kept, or an answer's own table."""
        files = conversation.files
        if kind != "file":
            name = files.kept(name).name
        elif plain := _plain_file(files.work, name, file_url(conversation, name)):
            return plain
        found = sheets.of(files.work if kind == "file" else files.media, name, exact=kind == "table")
        shown = found[min(sheet, len(found) - 1)]
        page = _page(page_of(shown.content, wanted), *(Text(note, "notice") for note in shown.notes))
        return replace(page, sheets=[one.title for one in found])

    return router
