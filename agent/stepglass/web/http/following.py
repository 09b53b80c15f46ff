"""The timeline of a conversation: its end first and then live, what came earlier, and its versions."""

import json
import time
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response, StreamingResponse

from stepglass.core import events as ev
from stepglass.core.family import Versions, versions_in
from stepglass.render.timeline import Timeline
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.downloads import addresses
from stepglass.web.http.event_stream import batches
from stepglass.web.http.lanes import Lane, in_lane
from stepglass.web.http.routing import owned_by_caller, page_router

FIRST_STEPS, EARLIER_STEPS = 20, 200
HANDOVER_SECONDS = 5  # within which a run begins for the messages that the last one left waiting


def _steps_back(log: Sequence[ev.Event], seq: int, steps: int) -> int:
    """The seq after which the last so many steps up to that one begin. Helpers' steps do not count."""
    for event in reversed(log[:seq]):
        if event.type == "step_started" and not log[event.span - 1].span and not (steps := steps - 1):
            return event.seq - 1
    return 0


def timeline_routes(policy: AccessPolicy) -> APIRouter:
    router = page_router()
    drawing, recalling = Lane(), Lane()
    Owned = Annotated[Conversation, Depends(owned_by_caller(policy))]

    @router.get("/{id}/events")
    async def events(conversation: Owned, request: Request, after: int | None = None) -> StreamingResponse:
        """Without `after`, only the last steps are sent, and `earlier` says where they begin."""
        timeline, draw = Timeline(addresses(conversation)), partial(drawing.run, request.scope["visitor"])
        log = conversation.feed.events
        earlier = _steps_back(log, len(log), FIRST_STEPS) if after is None else 0
        start = max(after or earlier, 0)
        await draw(timeline.skip, log[:start])

        def frame(batch: list[ev.Event], seq: int, running: bool, first: dict[str, int]) -> str:
            patches = timeline.patches(batch) + (timeline.facts() if first else [])
            running = running or (timeline.goes_on and time.time() - log[-1].time < HANDOVER_SECONDS)
            return f"data: {json.dumps({'seq': seq, 'running': running, 'patches': patches, **first})}\n\n"

        async def stream(seq: int, first: dict[str, int]) -> AsyncIterator[str]:
            async for batch, running in batches(conversation.feed, seq):
                seq = max([seq, *(event.seq for event in batch)])
                yield await draw(frame, batch, seq, running, first)
                first = {}

        headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
        frames = stream(start, {"earlier": earlier} if earlier else {})
        return StreamingResponse(frames, media_type="text/event-stream", headers=headers)

    @router.get("/{id}/earlier")
    @in_lane(recalling)
    def earlier(request: Request, conversation: Owned, upto: int) -> Response:
        log, timeline = conversation.feed.events[:upto], Timeline(addresses(conversation))
        start = _steps_back(log, len(log), EARLIER_STEPS)
        timeline.skip(log[:start])
        patches = [patch for patch in timeline.patches(log[start:]) if patch[0] != "fact"]
        return Response(json.dumps({"earlier": start, "patches": patches}), media_type="application/json")

    @router.get("/{id}/versions")
    @in_lane(recalling)
    def versions(request: Request, conversation: Owned) -> list[Versions]:
        record = policy.record(request.scope["visitor"], conversation.id)
        family = {one.id: one.lineage for one in policy.app.store.family(record.family)}
        return versions_in(conversation.feed.events[:], record.id, {record.id: record.lineage} | family)

    return router
