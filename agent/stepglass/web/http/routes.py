"""What the timeline and the workbench fetch and post. Each route checks whose conversation it is."""

from fastapi import APIRouter
from fastapi.responses import FileResponse

from stepglass.render.assets import plotly_script
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.actions import action_routes
from stepglass.web.http.downloads import download_routes
from stepglass.web.http.following import timeline_routes
from stepglass.web.http.previews import preview_routes
from stepglass.web.http.routing import page_router


def routes(policy: AccessPolicy) -> APIRouter:
    router = page_router()

    @router.get("/loading")
    def loading() -> str:
        return policy.app.loading()

    @router.get("/plotly.js")
    def plotly() -> FileResponse:
        return FileResponse(plotly_script(), headers={"cache-control": "private, max-age=3600"})

    # Each has its own lanes, so that a visitor's slow previews hold up neither their timeline nor their Stop.
    for part in (timeline_routes, action_routes, download_routes, preview_routes):
        router.routes.extend(part(policy).routes)
    return router
