"""Polls all due queues in one request, so that a route with nothing due costs nothing."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context

from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store.base import Store

POLL_SECONDS = 0.5


class DuePoller:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._buckets: dict[asyncio.Event, str] = {}
        self._poller: asyncio.Task[None] | None = None

    def add(self, bucket: str, is_due: asyncio.Event) -> Callable[[], None]:
        """Sets the event whenever a record is due, until the returned function is called."""
        self._buckets[is_due] = bucket
        self._poller = self._poller or asyncio.create_task(self._keep_polling(), context=Context())

        def remove() -> None:
            self._buckets.pop(is_due, None)
            if self._poller and not self._buckets:
                self._poller.cancel()
                self._poller = None

        return remove

    async def _keep_polling(self) -> None:
        while True:
            with suppress(A2AError):
                due = await self._store.with_due(list(set(self._buckets.values())))
                for is_due, bucket in self._buckets.items():
                    if bucket in due:
                        is_due.set()
            await asyncio.sleep(POLL_SECONDS)
