"""A stream to a caller. It opens with its first event, or when a heartbeat is due."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from a2a_bridge.agent import Watch
from a2a_bridge.config import Timeouts
from a2a_bridge.protocol import sse
from a2a_bridge.server.bodies import hang_up

_EARLY = 0.9  # a watch may be a little late, and a heartbeat should not be


class EventStream:
    __slots__ = (
        "_beat",
        "_idle",
        "_new_response",
        "_period",
        "_request",
        "_stuck_for",
        "_watch",
        "heartbeat",
        "response",
    )

    def __init__(
        self,
        request: web.BaseRequest,
        timeouts: Timeouts,
        new_response: Callable[[], web.StreamResponse],
    ) -> None:
        self.response: web.StreamResponse | None = None
        self.heartbeat = sse.HEARTBEAT
        self._request = request
        self._new_response = new_response
        self._idle = timeouts.stream_idle
        self._period = _EARLY * min(timeouts.heartbeat, self._idle)
        self._watch = Watch(self._period, self._when_quiet)
        self._stuck_for: float | None = None  # while a write is under way
        self._beat: asyncio.Task[None] | None = None

    async def write(self, data: bytes) -> None:
        """Waits while the caller is behind, which in turn holds back the agent."""
        if self._beat:
            await asyncio.shield(self._beat)
        self._stuck_for, self._watch.since = 0, None
        await (await self._open() if self.response is None else self.response).write(data)
        self._stuck_for = None

    def close(self) -> None:
        self._watch.stop()
        if self._beat:
            self._beat.cancel()

    async def _open(self) -> web.StreamResponse:
        self.response = self._new_response()
        await self.response.prepare(self._request)
        return self.response

    def _when_quiet(self) -> None:
        if self._stuck_for is None:
            self._stuck_for = 0
            self._beat = asyncio.create_task(self._send_heartbeat())
            return
        self._stuck_for += self._period
        if self._stuck_for >= self._idle:
            hang_up(self._request)

    async def _send_heartbeat(self) -> None:
        with suppress(ConnectionError):
            await (self.response or await self._open()).write(self.heartbeat)
        self._beat = self._stuck_for = None
