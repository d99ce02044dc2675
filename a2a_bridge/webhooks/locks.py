"""Locks that hold across replicas, as leases in the store."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import monotonic
from weakref import WeakValueDictionary

from a2a_bridge.protocol import ids
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store import EncryptedStore

_POLL_SECONDS = 0.02
_RENEW_SECONDS = 0.5
_LEASE_SECONDS = 3

_Name = tuple[str, ...]


class Locks:
    def __init__(self, encrypted: EncryptedStore, route: str) -> None:
        self._leases = encrypted.records("relay-lease", route)
        self._local: WeakValueDictionary[_Name, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def holding(self, *name: str) -> AsyncIterator[None]:
        """Within one process, it is given in the order in which it was asked for."""
        local = self._local.setdefault(name, asyncio.Lock())
        async with local:
            await self._acquire(name)
            is_done = asyncio.Event()
            renewal = asyncio.create_task(self._renew_until(is_done, name))
            try:
                yield
            finally:
                is_done.set()
                await asyncio.shield(renewal)

    async def _acquire(self, name: _Name) -> None:
        """A lease is dead once it is seen to stay the same, so clocks need not agree."""
        ours, seen, since = ids.fresh(), "", monotonic()
        while (standing := await self._leases.claim(name, ours)) != ours:
            if standing != seen:
                seen, since = standing, monotonic()
            elif monotonic() - since > _LEASE_SECONDS:
                # Of all who wait, one takes it over. Should that one die too, the next does.
                heir = await self._leases.claim((*name, standing), ours)
                await self._leases.put(name, heir)
            await asyncio.sleep(_POLL_SECONDS)

    async def _renew_until(self, is_done: asyncio.Event, name: _Name) -> None:
        while not is_done.is_set():
            try:
                await asyncio.wait_for(is_done.wait(), _RENEW_SECONDS)
            except TimeoutError:
                with suppress(A2AError):
                    await self._leases.put(name, ids.fresh())
        with suppress(A2AError):
            await self._leases.delete(name)
