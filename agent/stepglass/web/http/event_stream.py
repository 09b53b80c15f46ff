"""Follows a log from async code, so that a waiting visitor holds no thread."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator

from stepglass.core import events as ev
from stepglass.core.log import Feed
from stepglass.core.projections import is_running

QUIET_SECONDS = 15
FRAME_SECONDS = 0.025


async def batches(
    feed: Feed, after: int, only_ends: bool = False
) -> AsyncIterator[tuple[list[ev.Event], bool]]:
    """The events after that seq, and whether the run goes on. A quiet spell gives an empty batch."""
    loop, arrived = asyncio.get_running_loop(), asyncio.Event()
    inbox: deque[ev.Event] = deque()

    def receive(event: ev.Event) -> None:
        if only_ends and not isinstance(event, ev.RunEnd):
            return
        inbox.append(event)
        if not arrived.is_set() and not loop.is_closed():
            loop.call_soon_threadsafe(arrived.set)

    with feed.following(after, receive) as (so_far, running):
        yield so_far, running
        while running:
            timer = loop.call_later(QUIET_SECONDS, arrived.set)
            if not inbox:
                await arrived.wait()
            timer.cancel()
            arrived.clear()
            batch = [inbox.popleft() for _ in range(len(inbox))]
            running = is_running(batch, before=running)
            yield batch, running
            if running:
                await asyncio.sleep(0 if only_ends else FRAME_SECONDS)
