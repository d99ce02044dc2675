"""Reuses a connection only well within the time for which the agent keeps an idle one.

A message that crosses the agent's closing of its connection may or may not have been read, so it
cannot be sent again. The only cure is not to send it down that connection.
"""

import asyncio
import re
from functools import partial
from math import inf
from ssl import SSLContext
from time import monotonic
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection

# Below the five seconds after which uvicorn and Node close an idle connection.
_LONGEST_SECONDS = 4
_ASSUMED_SECONDS = 0.3  # until more is known; it keeps a busy route's connections in use
_MARGIN = 0.75
_TIMEOUT = re.compile(r"\btimeout *= *\"?(\d{1,9}(?:\.\d+)?)", re.IGNORECASE | re.ASCII)


class Pool(aiohttp.TCPConnector):
    def __init__(self, tls: SSLContext | bool) -> None:
        super().__init__(limit=0, keepalive_timeout=_LONGEST_SECONDS, ssl=tls)
        self._announced = inf
        self._seen = _ASSUMED_SECONDS  # how long the latest idle connection lasted
        self._idle_since: dict[ResponseHandler, float] = {}
        self._observed: Connection | None = None
        self._call_soon = asyncio.get_running_loop().call_soon

    def announce(self, keep_alive: str) -> None:
        """Takes note of the agent's `Keep-Alive` header."""
        if found := _TIMEOUT.search(keep_alive):
            self._announced = float(found[1])

    def stop_observing(self) -> None:
        if self._observed:
            self._observed.close()
            self._observed = None

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        while True:
            connection = await super().connect(*args, **kwargs)
            protocol = connection.protocol
            assert protocol is not None
            if (since := self._idle_since.pop(protocol, None)) is None:
                if closed := protocol.closed:
                    closed.add_done_callback(partial(self._learn, protocol))
            elif monotonic() - since > _MARGIN * min(self._announced, self._seen):
                self._retire(connection, protocol, since)
                continue
            connection.add_callback(partial(self._released, protocol))
            return connection

    def _retire(self, connection: Connection, protocol: ResponseHandler, since: float) -> None:
        """One is left open and unused, to see how long the agent really keeps it."""
        if self._observed and not self._observed.closed:
            connection.close()
            return
        self.stop_observing()
        self._observed, self._idle_since[protocol] = connection, since
        seconds = since + _LONGEST_SECONDS / _MARGIN - monotonic()
        asyncio.get_running_loop().call_later(seconds, connection.close)

    def _released(self, protocol: ResponseHandler) -> None:
        self._idle_since[protocol] = monotonic()
        self._call_soon(self._forget_unless_kept, protocol)  # aiohttp decides that after this call

    def _forget_unless_kept(self, protocol: ResponseHandler) -> None:
        if not protocol.is_connected():
            self._idle_since.pop(protocol, None)

    def _learn(self, protocol: ResponseHandler, closed: asyncio.Future[None]) -> None:
        if not closed.cancelled():
            closed.exception()  # or asyncio would log it
        if (since := self._idle_since.pop(protocol, None)) is not None:
            self._seen = monotonic() - since
