"""The left sidebar: a visitor's chats, to search, rename and delete. A family of branches is one chat."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request

from stepglass.core.errors import Refused
from stepglass.core.store import LISTED, ConversationRecord
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.lanes import Lane, in_lane
from stepglass.web.http.routing import page_router


def history_routes(policy: AccessPolicy) -> APIRouter:
    router, lane, app = page_router(), Lane(), policy.app

    def family(request: Request, id: str) -> list[ConversationRecord]:
        return app.store.family(policy.record(request.scope["visitor"], id).family)

    @router.get("/chats")
    @in_lane(lane)
    def chats(
        request: Request,
        search: str = "",
        most: Annotated[int, Query(gt=0, le=10**6)] = LISTED,
        open: str = "",
    ) -> dict[str, Any]:
        records = policy.records(request.scope["visitor"], search, most + 1)
        shown = app.store.record(open) if open.isalnum() else None
        listed = [
            {
                "id": one.id,
                "title": one.title,
                "updated": one.updated,
                "running": app.is_running(one.id),
                "asking": app.awaits_decision(one.id),
                "open": bool(shown and shown.family == one.family),
            }
            for one in records[:most]
        ]
        return {"chats": listed, "more": len(records) > most}

    @router.patch("/chats/{id}")
    @in_lane(lane)
    def rename(request: Request, id: str, title: Annotated[str, Body(embed=True)]) -> None:
        if not title.replace("\0", "").strip():
            raise Refused("A title cannot be empty.")
        for record in family(request, id):
            app.store.rename(record.id, title)

    @router.delete("/chats/{id}")
    @in_lane(lane)
    def delete(request: Request, id: str) -> list[str]:
        ids = [record.id for record in family(request, id)]
        for one in ids:
            app.delete(one)
        return ids

    return router
