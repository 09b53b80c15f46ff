"""How many requests of one kind a visitor and an address may have under way. Further ones wait."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from stepglass.core.settings import ADDRESS_SHARES
from stepglass.web.access.visitor import Visitor

AT_ONCE = 2


class RequestShares:
    def __init__(self) -> None:
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, visitor: Visitor) -> AsyncIterator[None]:
        mine = self._shares.setdefault(visitor.name, asyncio.Semaphore(AT_ONCE))
        near = self._shares.setdefault(visitor.address, asyncio.Semaphore(ADDRESS_SHARES * AT_ONCE))
        async with mine, near:
            yield
