"""Making, listing and revoking read-only links, and the snapshot that one opens."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Request
from fastapi.responses import PlainTextResponse, Response

from stepglass.core.errors import Refused
from stepglass.core.files import Files
from stepglass.core.share_links import ShareLink, ShareLinks
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.downloads import STANDALONE
from stepglass.web.http.lanes import Lane, in_lane
from stepglass.web.http.routing import owned_by_caller, page_router

GONE = "This link was revoked, or its conversation was deleted."
UNLISTED = {"cache-control": "no-store", "referrer-policy": "no-referrer", "x-robots-tag": "noindex"}


def sharing_routes(policy: AccessPolicy) -> APIRouter:
    router, lane, app = page_router(), Lane(), policy.app
    links = ShareLinks(app.store)
    Owned = Annotated[Conversation, Depends(owned_by_caller(policy))]

    def of_family(request: Request, id: str) -> list[ShareLink]:
        family = app.store.family(policy.record(request.scope["visitor"], id).family)
        return links.of([record.id for record in family])

    @router.get("/{id}/links")
    @in_lane(lane)
    def listed(request: Request, id: str) -> dict[str, Any]:
        # Behind a login the link leads to the page, which asks for it and then goes on to the snapshot.
        has_login = bool(request.app.auth or request.app.auth_dependency)
        audience = "Anyone who has the link" + (" and this app's password" if has_login else "")
        if app.settings.on_loopback and not app.settings.proxy_host:
            audience = f"Links to this app open only on this computer. {audience}"
        address = "?shared=" if has_login else "stepglass/shared/"
        title = policy.record(request.scope["visitor"], id).title
        return {"title": title, "audience": audience, "address": address, "links": of_family(request, id)}

    @router.post("/{id}/links")
    @in_lane(lane)
    def create(request: Request, conversation: Owned, steps: Annotated[bool, Body(embed=True)]) -> None:
        title = policy.record(request.scope["visitor"], conversation.id).title
        links.create(conversation.id, title, len(conversation.feed.events), steps)

    @router.delete("/{id}/links/{token}")
    @in_lane(lane)
    def revoke(request: Request, id: str, token: str) -> None:
        if token not in (link.token for link in of_family(request, id)):
            raise Refused("That link is revoked already.")
        links.revoke(token)

    @router.get("/shared/{token}")
    @in_lane(lane)
    def snapshot(request: Request, token: str) -> Response:
        from stepglass.render.html import as_html

        if not (token.isprintable() and (link := links.find(token))):
            return PlainTextResponse(GONE, 404)
        events, files = app.store.load(link.conversation), Files(app.settings.data, link.conversation)
        page = as_html(events[: link.events], files, link.title, link.steps)
        return Response(page.encode(errors="replace"), media_type="text/html", headers=STANDALONE | UNLISTED)

    return router
