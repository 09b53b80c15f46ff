"""Threads for work whose size a visitor chooses. Who asks for more than their share waits, on no thread."""

from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any, TypeVar

import anyio

from stepglass.web.access.request_shares import RequestShares
from stepglass.web.access.visitor import Visitor

T = TypeVar("T")
THREADS = 40


class Lane:
    """It takes nothing from the pool that serves Stop and the page."""

    def __init__(self) -> None:
        self._threads = anyio.CapacityLimiter(THREADS)
        self._shares = RequestShares()

    async def run(self, visitor: Visitor, work: Callable[..., T], *arguments: Any) -> T:
        async with self._shares.turn(visitor):
            return await anyio.to_thread.run_sync(work, *arguments, limiter=self._threads)


def in_lane(lane: Lane) -> Callable[[Callable[..., T]], Callable[..., Awaitable[T]]]:
    """For a route that has a parameter `request`."""

    def decorate(route: Callable[..., T]) -> Callable[..., Awaitable[T]]:
        @wraps(route)
        async def queued(**given: Any) -> T:
            return await lane.run(given["request"].scope["visitor"], partial(route, **given))

        return queued

    return decorate
