"""HTTP to one agent, with the settings that a proxy needs."""

import io
from collections.abc import Awaitable, Mapping
from typing import Literal

import aiohttp
from aiohttp import hdrs
from yarl import URL

from a2a_bridge.agent.buffers import BUFFERS, SMALL_BYTES, Reservation
from a2a_bridge.agent.failures import BROKEN, MAX_HEADER_BYTES, explain, no_room, too_large
from a2a_bridge.agent.framing import FramingWatch
from a2a_bridge.agent.outbound import OutboundProxies
from a2a_bridge.agent.pool import Pool
from a2a_bridge.agent.replies import Reply
from a2a_bridge.agent.source import EventSource
from a2a_bridge.agent.via import LOOP_DETECTED, Via, loop_detected
from a2a_bridge.agent.watch import Deadline
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.jsonsize import has_too_many_values

# aiohttp's default, and for streams a size whose events stay in the processor's cache.
_BUFFER_BYTES, _STREAM_BUFFER_BYTES = 2**18, 2**14
_MAX_CARD_VALUES = 50_000  # each costs ten times as much as a value in a message
_STALE_CONNECTION = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError)


class Upstream:
    def __init__(self, route: RouteConfig) -> None:
        self.failure: A2AError | None = None  # why the latest request got no answer
        self._limit = route.limits.body_bytes
        self._timeouts = route.timeouts
        self._framing = FramingWatch()
        self.via = Via()
        self._proxies = OutboundProxies()
        self._pool = Pool(route.agent.tls.context() if route.agent.tls else True)
        self._session = aiohttp.ClientSession(
            connector=self._pool,
            timeout=aiohttp.ClientTimeout(total=None, connect=route.timeouts.connect),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={
                "Accept-Encoding": "identity",
                "User-Agent": "a2a-bridge",
                "Via": self.via.entry,
            },
            max_field_size=MAX_HEADER_BYTES,
        )

    async def close(self) -> None:
        self._pool.stop_observing()
        await self._session.close()

    async def request(
        self,
        verb: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        timeout_name: Literal["request", "reply"] = "request",
        is_read: bool = True,
        streams: bool | None = False,
    ) -> Reply | EventSource:
        """The whole reply, or the start of a stream, within the timeout named.

        `streams` is None where only the reply can tell.
        """
        if timeout_name == "request" and self._timeouts.request <= self._timeouts.reply:
            seconds = self._timeouts.request
        else:
            timeout_name, seconds = "reply", self._timeouts.reply
        if hdrs.VIA in headers:
            headers = self.via.onward(headers)
        room: Reservation | None = None
        try:
            with Deadline(seconds):
                try:
                    response = await self._send(verb, url, headers, body, streams)
                except _STALE_CONNECTION as error:
                    # A pooled connection may have closed just now. Only a read is safe to repeat.
                    if not is_read or isinstance(error, aiohttp.ClientConnectorError):
                        raise
                    response = await self._send(verb, url, headers, body, streams)
                self._heed(response)
                del body  # it may be large, and so may the reply
                if not is_read:
                    BUFFERS.request_sent()
                content = response.content
                if not content.is_eof():
                    self._framing.watch(response)
                if streams is not False and response.status < 300 and _is_stream(response, streams):
                    return EventSource(response, self._limit, self._timeouts.stream_idle)
                if content.is_eof() and content.total_bytes <= min(self._limit, SMALL_BYTES):
                    return Reply(response.status, response.headers, content.read_nowait())
                with BUFFERS.holding() as room:
                    whole = await self._read(response, room)
                return Reply(response.status, response.headers, whole)
        except BROKEN as error:
            timeout = f"timeouts.{timeout_name} ({seconds:g} s)"
            if room and room.is_waiting:
                raise BUFFERS.full() if is_read else no_room(timeout) from None
            self.failure = explain(error, timeout, has_begun=room is not None)
            raise self.failure from None

    async def get(self, url: URL, headers: Mapping[str, str]) -> Reply:
        """Fetches a card."""
        reply = await self.request("GET", url, headers)
        assert isinstance(reply, Reply)
        if reply.status == 200 and has_too_many_values(reply.body, _MAX_CARD_VALUES):
            message = f"The agent's card is past the limit of {_MAX_CARD_VALUES:,} values"
            raise errors.AGENT_FAILED(message)
        return reply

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
            proxy=self._proxies.choose(url),
            read_bufsize=_STREAM_BUFFER_BYTES if streams else _BUFFER_BYTES,
        )

    def _heed(self, response: aiohttp.ClientResponse) -> None:
        self.failure = None
        if keep_alive := response.headers.get(hdrs.KEEP_ALIVE):
            self._pool.announce(keep_alive)
        if response.status == LOOP_DETECTED:
            response.close()
            raise loop_detected()

    async def _read(self, response: aiohttp.ClientResponse, room: Reservation) -> bytes:
        content = response.content
        declared = 0 if content.is_eof() else response.content_length or 0
        try:
            if declared > self._limit:
                raise too_large(self._limit)
            if declared > SMALL_BYTES:
                await room.grow_reply(declared)
            body = io.BytesIO(bytes(declared))  # pieces that are joined later fragment the heap
            while not content.at_eof():
                body.write(await content.readany())
                if body.tell() > self._limit:
                    raise too_large(self._limit)
                if body.tell() > SMALL_BYTES:
                    await room.grow_reply(body.tell())
        finally:
            if not content.is_eof():  # or it has released itself
                response.close()
        body.truncate()  # a compressed reply may unpack to less than it declared
        return body.getvalue()


def _is_stream(response: aiohttp.ClientResponse, is_expected: bool | None) -> bool:
    """Where one is expected, anything but plain JSON: agents label streams in many ways."""
    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    is_whole = media_type.endswith(("/json", "+json", "/html"))
    return not is_whole if is_expected else media_type == "text/event-stream"
