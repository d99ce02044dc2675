"""Reads an agent's stream, for no longer than its rules may hold an event."""

import asyncio
from collections.abc import Awaitable

from a2a_bridge.guarantees.streams import StreamRules
from a2a_bridge.protocol.hub import Batches, Event


class TimedReader:
    def __init__(self, batches: Batches, rules: StreamRules) -> None:
        self._batches, self._rules = batches, rules
        self._read: asyncio.Future[list[Event] | None] | None = None

    def next_batch(self) -> Awaitable[list[Event]]:
        """Raises `TimeoutError` when a held event is due, and `StopAsyncIteration` at the end."""
        is_timed = self._read or self._rules.closing or self._rules.messages
        return self._within(self._rules.hold_seconds) if is_timed else anext(self._batches)

    async def aclose(self) -> None:
        if self._read:
            self._read.cancel()
            await asyncio.gather(self._read, return_exceptions=True)
        await self._batches.aclose()

    async def _within(self, seconds: float | None) -> list[Event]:
        """The read runs in a task of its own, since a timeout would end the agent's stream."""
        self._read = self._read or asyncio.ensure_future(anext(self._batches, None))
        if not (await asyncio.wait([self._read], timeout=seconds))[0]:
            raise TimeoutError
        events, self._read = self._read.result(), None
        if events is None:
            raise StopAsyncIteration
        return events
