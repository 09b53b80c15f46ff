"""Threads for work whose size a visitor chooses. Who asks for more than their share waits, on no thread."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import anyio

from stepglass.core.settings import ADDRESS_SHARES
from stepglass.web.access.visitor import Visitor

T = TypeVar("T")
THREADS, VISITOR_THREADS = 40, 2


class Lane:
    """It takes nothing from the pool that serves Stop and the page."""

    def __init__(self) -> None:
        self._threads = anyio.CapacityLimiter(THREADS)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def run(self, visitor: Visitor, work: Callable[..., T], *arguments: Any) -> T:
        mine = self._shares.setdefault(visitor.name, asyncio.Semaphore(VISITOR_THREADS))
        near = self._shares.setdefault(visitor.address, asyncio.Semaphore(ADDRESS_SHARES * VISITOR_THREADS))
        async with mine, near:
            return await anyio.to_thread.run_sync(work, *arguments, limiter=self._threads)


def in_lane(lane: Lane) -> Callable[[Callable[..., T]], Callable[..., Awaitable[T]]]:
    """For a route that has a parameter `request`."""

    def decorate(route: Callable[..., T]) -> Callable[..., Awaitable[T]]:
        @wraps(route)
        async def queued(**given: Any) -> T:
            return await lane.run(given["request"].scope["visitor"], partial(route, **given))

        return queued

    return decorate
