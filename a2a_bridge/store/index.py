"""The task index. Calls only leave a note; notes reach the store in batches."""

import asyncio
from contextlib import suppress
from itertools import islice

import structlog

from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store.base import Entry, Shelf, Sighting, Store

log = structlog.get_logger()

_BATCH_SIZE = 1000
_RETRY_SECONDS = 1
_MAX_PENDING = 100_000


class TaskIndex:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pending: dict[tuple[str, str], Sighting] = {}
        self._flushing = asyncio.Lock()
        self._writer: asyncio.Task[None] | None = None
        self._dropped = 0

    def note(self, sighting: Sighting) -> None:
        key = sighting.key
        if earlier := self._pending.get(key):
            sighting = sighting._replace(owner=earlier.owner or sighting.owner)
        elif len(self._pending) >= _MAX_PENDING:
            self._dropped += 1
            return
        self._pending[key] = sighting
        if self._writer is None:
            self._writer = asyncio.create_task(self._write_behind())

    async def catch_up(self) -> None:
        """Waits until what other replicas noted before now has been written."""
        if self._store.shared:
            await asyncio.sleep(2 * self._store.batch_seconds)

    async def page(self, shelf: Shelf, before: Entry | None, limit: int) -> list[Entry]:
        await self._flush()
        return await self._store.page(shelf, before, limit)

    async def total(self, shelf: Shelf) -> int:
        await self._flush()
        return await self._store.total(shelf)

    async def forget(self, scope: str, task_id: str) -> None:
        await self._store.forget(scope, task_id)

    async def close(self) -> None:
        if self._writer:
            self._writer.cancel()
        with suppress(A2AError):
            await self._flush()
        if self._pending:
            log.error("tasks could not be indexed before the stop", tasks=len(self._pending))

    async def _write_behind(self) -> None:
        pause = self._store.batch_seconds
        while self._pending:
            await asyncio.sleep(pause)
            try:
                await self._flush()
            except A2AError as error:
                if pause != _RETRY_SECONDS:
                    log.warning("the store is down; tasks wait to be indexed", cause=error.cause)
                pause = _RETRY_SECONDS
            else:
                pause = self._store.batch_seconds
        if self._dropped:
            log.error("tasks went unindexed while the store was down", tasks=self._dropped)
        self._writer, self._dropped = None, 0

    async def _flush(self) -> None:
        """A note stays pending until it is written, so neither a fault nor a cancel loses it."""
        async with self._flushing:
            notes = iter(list(self._pending.values()))
            while batch := list(islice(notes, _BATCH_SIZE)):
                await self._store.record(batch)
                for sighting in batch:
                    if self._pending[key := sighting.key] is sighting:
                        del self._pending[key]
