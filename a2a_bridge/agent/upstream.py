"""HTTP to one agent, with the settings that a proxy needs."""

import io
from collections.abc import Awaitable, Mapping
from typing import Literal

import aiohttp
from yarl import URL

from a2a_bridge.agent.buffers import BUFFERS, SMALL_BYTES, Reservation
from a2a_bridge.agent.failures import BROKEN, explain, no_room, too_large
from a2a_bridge.agent.framing import FramingWatch
from a2a_bridge.agent.replies import Reply
from a2a_bridge.agent.source import EventSource
from a2a_bridge.agent.watch import Deadline
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol.errors import A2AError

# Below the five seconds after which uvicorn and Node close an idle connection.
_POOL_SECONDS = 4
# aiohttp's default, and for streams a size whose events stay in the processor's cache.
_BUFFER_BYTES, _STREAM_BUFFER_BYTES = 2**18, 2**14
_STALE_CONNECTION = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError)


class Upstream:
    def __init__(self, route: RouteConfig) -> None:
        self.failure: A2AError | None = None  # why the latest request got no answer
        self._limit = route.limits.body_bytes
        self._timeouts = route.timeouts
        self._framing = FramingWatch()
        tls = route.agent.tls.context() if route.agent.tls else True
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_POOL_SECONDS, ssl=tls),
            timeout=aiohttp.ClientTimeout(total=None, connect=route.timeouts.connect),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Accept-Encoding": "identity", "User-Agent": "a2a-bridge"},
        )

    async def close(self) -> None:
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
                self.failure = None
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
        reply = await self.request("GET", url, headers)
        assert isinstance(reply, Reply)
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
            read_bufsize=_STREAM_BUFFER_BYTES if streams else _BUFFER_BYTES,
        )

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
