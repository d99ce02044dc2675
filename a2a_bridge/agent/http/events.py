"""The bytes of an agent's stream, cut into events."""

import asyncio
from typing import cast

import aiohttp

from a2a_bridge.agent.buffers import BUFFERS, SMALL_BYTES
from a2a_bridge.agent.http.failures import CONNECTION_ERRORS, buffers_full, to_a2a_error, too_large
from a2a_bridge.agent.timers import IdleTimer
from a2a_bridge.protocol import errors, sse

# The end of a stream's body comes just after its last event, and frees the connection for reuse.
_LINGER_SECONDS = 0.05
_MAX_LINES = 100_000  # they are all read at once, when the event is whole
_BLANK_LINES = (b"\n\n", b"\n\r", b"\r\r")


class HttpEventSource:
    def __init__(self, response: aiohttp.ClientResponse, limit: int, idle: float) -> None:
        self.headers = response.headers
        self.is_open = True
        self._response = response
        self._content = response.content
        self._reader = sse.EventReader(limit)
        self._limit = limit
        self._idle = idle
        self._partial = 0  # the bytes of an event that is not whole yet
        self._lines = 0
        self._is_compressed = "Content-Encoding" in response.headers
        self._allocation = BUFFERS.holding()
        self._waiting = False
        self._timer = IdleTimer(idle, self._give_up)

    def close(self) -> None:
        self._timer.stop()
        self._allocation.resize(0)
        if not self._content.is_eof():
            asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._response.release)

    async def read(self) -> list[sse.Frame]:
        """The events of one read of the socket, if it completes any."""
        reader = self._reader
        if reader.is_over_limit:
            raise too_large(self._limit)
        if self._partial > SMALL_BYTES:
            await self._reserve()
        if self._is_compressed:  # one read of the socket may unpack to millions of events
            await asyncio.sleep(0)
        self._timer.is_idle, self._waiting = False, True
        try:
            frames = reader.feed(chunk := await self._content.readany())
        except CONNECTION_ERRORS as error:
            if not (frames := reader.feed(_unread(self._content, error))):
                failure = to_a2a_error(error, f"timeouts.stream_idle ({self._idle:g} s)")
                raise failure.mark(is_between_events=reader.is_between_events) from None
        else:
            if not frames or self._partial:
                self._count(chunk, ends_event=bool(frames))
        self._waiting = False
        if self._content.at_eof() and not reader.is_over_limit:
            frames += reader.finish()
            self.is_open = reader.is_over_limit  # if so, the next read says it
        return frames

    def _count(self, chunk: bytes, *, ends_event: bool) -> None:
        """Exact to within one read. A comment ends in a blank line too, and is not kept."""
        lines = max(chunk.count(end) if end in chunk else 0 for end in b"\r\n")
        if ends_event or (lines and any(blank in chunk for blank in _BLANK_LINES)):
            self._partial = self._lines = 0
            self._allocation.resize(0)
            return
        self._partial += len(chunk)
        self._lines += lines
        if self._lines > _MAX_LINES:
            message = f"An event of the agent's is past the limit of {_MAX_LINES:,} lines"
            raise errors.AGENT_FAILED(message)

    async def _reserve(self) -> None:
        try:
            async with asyncio.timeout(self._idle):
                await self._allocation.grow_reply(self._partial)
        except TimeoutError:
            raise buffers_full(f"timeouts.stream_idle ({self._idle:g} s)") from None

    def _give_up(self) -> None:
        if self._waiting:
            self._content.set_exception(TimeoutError())


def _unread(content: aiohttp.StreamReader, error: BaseException) -> bytes:
    """aiohttp raises a break at once, ahead of the bytes that came before it.

    Clearing the exception is not documented, but every documented way loses those events.
    """
    content.set_exception(cast(BaseException, None))
    data = content.read_nowait()
    content.set_exception(error)
    return data
