"""A stream to a caller. It opens with its first event, or when a heartbeat is due."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from aiohttp.abc import AbstractStreamWriter

from a2a_bridge.agent.buffers import BUFFERS, SMALL_BYTES
from a2a_bridge.agent.timers import IdleTimer
from a2a_bridge.config import Timeouts
from a2a_bridge.edge.http.writing import hang_up
from a2a_bridge.protocol import sse

_EARLY = 0.9  # A timer may be a little late, and a heartbeat should not be.


class EventStream:
    def __init__(
        self,
        request: web.BaseRequest,
        timeouts: Timeouts,
        new_response: Callable[[], web.StreamResponse],
    ) -> None:
        self._writer: AbstractStreamWriter | None = None
        self.heartbeat = sse.HEARTBEAT
        self._request = request
        self._new_response = new_response
        self._quiet = IdleTimer(_EARLY * timeouts.heartbeat, self._start_heartbeat)
        self._stall = IdleTimer(timeouts.stream_idle, self._give_up)
        self._is_writing = False
        self._beat: asyncio.Task[None] | None = None

    async def write(self, data: bytes) -> None:
        """Waits while the caller is behind, which in turn holds back the agent."""
        if self._beat and self._beat is not asyncio.current_task():
            await asyncio.shield(self._beat)
        self._quiet.is_idle = self._stall.is_idle = False
        self._is_writing = True
        if self._writer is None:
            self._writer = await self._new_response().prepare(self._request)
            assert self._writer
        if len(data) <= SMALL_BYTES:
            await self._writer.write(data)
        else:
            with BUFFERS.holding(len(data)):
                await self._writer.write(data)
        self._is_writing = False

    def close(self) -> None:
        self._quiet.stop()
        self._stall.stop()
        if self._beat:
            self._beat.cancel()

    def _start_heartbeat(self) -> None:
        if not self._is_writing and not self._beat:
            self._beat = asyncio.create_task(self._send_heartbeat())

    async def _send_heartbeat(self) -> None:
        with suppress(ConnectionError):
            await self.write(self.heartbeat)
        self._beat = None

    def _give_up(self) -> None:
        if self._is_writing:
            hang_up(self._request)
