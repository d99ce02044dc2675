"""When chunk framing breaks, aiohttp closes the connection but never wakes the body's reader."""

import asyncio
from weakref import ref

import aiohttp


class FramingWatch:
    def __init__(self) -> None:
        # For each open connection, the latest chunked response on it.
        self._responses: dict[asyncio.Future[None], ref[aiohttp.ClientResponse]] = {}

    def watch(self, response: aiohttp.ClientResponse) -> None:
        protocol = response.connection and response.connection.protocol
        if protocol is None or "Transfer-Encoding" not in response.headers:
            return
        if (closed := protocol.closed) is None:
            _wake(response)
            return
        if closed not in self._responses:
            closed.add_done_callback(self._closed)
        self._responses[closed] = ref(response)

    def _closed(self, closed: asyncio.Future[None]) -> None:
        if not closed.cancelled():
            closed.exception()  # the reader is told of it, so asyncio need not be
        if response := self._responses.pop(closed)():
            _wake(response)


def _wake(response: aiohttp.ClientResponse) -> None:
    protocol = response.connection and response.connection.protocol
    error = None if protocol is None else protocol.exception()
    if error and not response.content.is_eof():
        response.content.set_exception(error)
