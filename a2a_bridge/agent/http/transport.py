"""HTTP to one agent, with the settings that a proxy needs."""

import asyncio
import io
import re
from collections.abc import Awaitable, Mapping
from functools import partial
from math import inf
from ssl import SSLContext
from time import monotonic
from typing import Any

import aiohttp
from aiohttp import hdrs
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from yarl import URL

from a2a_bridge.agent.buffers import BUFFERS, SMALL_BYTES, Allocation
from a2a_bridge.agent.http.events import HttpEventSource
from a2a_bridge.agent.http.failures import (
    CONNECTION_ERRORS,
    MAX_HEADER_BYTES,
    buffers_full,
    to_a2a_error,
    too_large,
)
from a2a_bridge.agent.http.framing import FramingWatch
from a2a_bridge.agent.http.proxies import OutboundProxies
from a2a_bridge.agent.timers import Deadline
from a2a_bridge.agent.transport import EventSource, Reply, timeouts_by_operation
from a2a_bridge.agent.via import LOOP_DETECTED, loop_detected
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol.bindings import AgentRequest
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import READS, STREAMS, Call

# aiohttp's default, and for streams a size whose events stay in the processor's cache.
_BUFFER_BYTES, _STREAM_BUFFER_BYTES = 2**18, 2**14
# Below the five seconds after which uvicorn and Node close an idle connection.
_MAX_KEEP_ALIVE_SECONDS = 4
_INITIAL_KEEP_ALIVE_SECONDS = 0.3  # This is assumed until the agent's own has been observed.
_MARGIN = 0.75
_TIMEOUT = re.compile(r"\btimeout *= *\"?(\d{1,9}(?:\.\d+)?)", re.IGNORECASE | re.ASCII)
_STALE_CONNECTION = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError)


class HttpTransport:
    def __init__(self, route: RouteConfig, via: str) -> None:
        self.failure: A2AError | None = None  # why the latest request got no answer
        self._limit = route.limits.body_bytes
        self._timeouts = route.timeouts
        self._timeout_of = timeouts_by_operation(route.timeouts)
        self._framing = FramingWatch()
        self._proxies = OutboundProxies()
        self._pool = _Pool(route.agent.tls.context() if route.agent.tls else True)
        self._session = aiohttp.ClientSession(
            connector=self._pool,
            timeout=aiohttp.ClientTimeout(total=None, connect=route.timeouts.connect),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={
                "Accept-Encoding": "identity",
                "User-Agent": "a2a-bridge",
                "Via": via,
            },
            max_field_size=MAX_HEADER_BYTES,
        )

    async def close(self) -> None:
        self._pool.stop_observing()
        await self._session.close()

    async def send(self, endpoint: URL, request: AgentRequest, call: Call) -> Reply | EventSource:
        verb, path, query, body = request
        del request  # Its body may be large, and so may the reply.
        url = _url(endpoint, path, query, call.query) if path or query or call.query else endpoint
        operation, headers, is_read = call.operation, call.headers, call.operation in READS
        # For an extension's own method, only the reply's Content-Type can tell.
        streams = operation in STREAMS if operation else None
        is_large = body is not None and len(body) > SMALL_BYTES
        timeout_name, seconds = self._timeout_of[operation]
        allocation: Allocation | None = None
        try:
            with Deadline(seconds):
                try:
                    response = await self._send(verb, url, headers, body, streams)
                except _STALE_CONNECTION as error:
                    # A pooled connection may have closed just now. Only a read is safe to repeat.
                    if not is_read or isinstance(error, aiohttp.ClientConnectorError):
                        raise
                    response = await self._send(verb, url, headers, body, streams)
                self._note_headers(response)
                del body
                if is_large and not is_read:
                    BUFFERS.request_sent()
                content = response.content
                if not content.is_eof():
                    self._framing.watch(response)
                if streams is not False and response.status < 300 and _is_stream(response, streams):
                    return HttpEventSource(response, self._limit, self._timeouts.stream_idle)
                if content.is_eof() and content.total_bytes <= min(self._limit, SMALL_BYTES):
                    return Reply(response.status, response.headers, content.read_nowait())
                with BUFFERS.holding() as allocation:
                    whole = await self._read(response, allocation)
                return Reply(response.status, response.headers, whole)
        except CONNECTION_ERRORS as error:
            timeout = f"timeouts.{timeout_name} ({seconds:g} s)"
            if allocation and allocation.is_waiting:
                raise BUFFERS.full() if is_read else buffers_full(timeout) from None
            self.failure = to_a2a_error(error, timeout, has_begun=allocation is not None)
            raise self.failure from None

    def _send(
        self,
        verb: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes | None,
        streams: bool | None,
    ) -> Awaitable[aiohttp.ClientResponse]:
        return self._session.request(
            verb,
            url,
            headers=headers,
            data=body,
            allow_redirects=False,
            proxy=self._proxies.choose(url) if self._proxies.by_scheme else None,
            read_bufsize=_STREAM_BUFFER_BYTES if streams else _BUFFER_BYTES,
        )

    def _note_headers(self, response: aiohttp.ClientResponse) -> None:
        self.failure = None
        if keep_alive := response.headers.get(hdrs.KEEP_ALIVE):
            self._pool.note_keep_alive(keep_alive)
        if response.status == LOOP_DETECTED:
            response.close()
            raise loop_detected()

    async def _read(self, response: aiohttp.ClientResponse, allocation: Allocation) -> bytes:
        content = response.content
        declared = 0 if content.is_eof() else response.content_length or 0
        try:
            if declared > self._limit:
                raise too_large(self._limit)
            if declared > SMALL_BYTES:
                await allocation.grow_reply(declared)
            body = io.BytesIO(bytes(declared))  # pieces that are joined later fragment the heap
            while not content.at_eof():
                piece, _ = await content.readchunk()  # `readany` would copy, to join pieces.
                body.write(piece)
                if body.tell() > self._limit:
                    raise too_large(self._limit)
                if body.tell() > SMALL_BYTES:
                    await allocation.grow_reply(body.tell())
        finally:
            if not content.is_eof():  # or it has released itself
                response.close()
        body.truncate()  # a compressed reply may unpack to less than it declared
        return body.getvalue()


class _Pool(aiohttp.TCPConnector):
    """Reuses a connection only well within the time for which the agent keeps an idle one.

    A message that crosses the agent's closing of its connection may or may not have been read, so
    it cannot be sent again. The only cure is not to send it down that connection.
    """

    def __init__(self, tls: SSLContext | bool) -> None:
        super().__init__(limit=0, keepalive_timeout=_MAX_KEEP_ALIVE_SECONDS, ssl=tls)
        self._announced_seconds = inf
        # This is how long the latest idle connection lasted.
        self._observed_seconds = _INITIAL_KEEP_ALIVE_SECONDS
        self._idle_since: dict[ResponseHandler, float] = {}
        self._observed: Connection | None = None

    def note_keep_alive(self, keep_alive: str) -> None:
        """Takes note of the agent's `Keep-Alive` header."""
        if found := _TIMEOUT.search(keep_alive):
            self._announced_seconds = float(found[1])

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
            elif monotonic() - since > _MARGIN * min(
                self._announced_seconds, self._observed_seconds
            ):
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
        seconds = since + _MAX_KEEP_ALIVE_SECONDS / _MARGIN - monotonic()
        asyncio.get_running_loop().call_later(seconds, connection.close)

    def _released(self, protocol: ResponseHandler) -> None:
        if not protocol.should_close:  # The end of one that is not kept would teach nothing.
            self._idle_since[protocol] = monotonic()

    def _learn(self, protocol: ResponseHandler, closed: asyncio.Future[None]) -> None:
        if not closed.cancelled():
            closed.exception()  # or asyncio would log it
        if (since := self._idle_since.pop(protocol, None)) is not None:
            self._observed_seconds = monotonic() - since


def _url(base: URL, path: str, *queries: str) -> URL:
    return URL.build(
        scheme=base.scheme,
        authority=base.raw_authority,
        path=base.raw_path.rstrip("/") + path if path else base.raw_path,
        query_string="&".join(filter(None, (base.raw_query_string, *queries))),
        encoded=True,
    )


def _is_stream(response: aiohttp.ClientResponse, is_expected: bool | None) -> bool:
    """Where one is expected, anything but plain JSON: agents label streams in many ways."""
    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    is_whole = media_type.endswith(("/json", "+json", "/html"))
    return not is_whole if is_expected else media_type == "text/event-stream"
