"""HTTP to one agent, with the settings that a proxy needs."""

import asyncio
from collections.abc import Mapping
from time import monotonic

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from a2a_bridge.agent.framing import FramingWatch
from a2a_bridge.agent.replies import Reply
from a2a_bridge.agent.watch import Deadline, Watch
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors, sse
from a2a_bridge.protocol.errors import A2AError

# Below the five seconds after which uvicorn and Node close an idle connection.
_POOL_SECONDS = 4
# aiohttp's default, and for streams a size whose events stay in the processor's cache.
_BUFFER_BYTES, _STREAM_BUFFER_BYTES = 2**18, 2**14
# The end of a stream's body comes just after its last event, and frees the connection for reuse.
_LINGER_SECONDS = 0.05
_BROKEN = (aiohttp.ClientError, HttpProcessingError, OSError)
_STALE_CONNECTION = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError)


class Upstream:
    def __init__(self, route: RouteConfig) -> None:
        self.timeouts = route.timeouts
        self.failure: A2AError | None = None  # why the latest request got no answer
        self._limit = route.limits.body_bytes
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
        timeout_name: str = "request",
        is_read: bool = True,
        streams: bool | None = False,
    ) -> "Reply | EventSource":
        """The whole reply, or the start of a stream, within the timeout named.

        `streams` is None where only the reply can tell.
        """
        seconds = min(getattr(self.timeouts, timeout_name), self.timeouts.reply)
        try:
            with Deadline(seconds):
                response = await self._send(verb, url, headers, body, is_read, streams)
                self.failure = None
                del body  # it may be large, and so may the reply
                if not response.content.is_eof():
                    self._framing.watch(response)
                if streams is not False and response.status < 300 and _is_stream(response, streams):
                    return EventSource(response, self._limit, self.timeouts.stream_idle)
                return Reply(response.status, response.headers, await self._read(response))
        except _BROKEN as error:
            name = timeout_name if seconds == getattr(self.timeouts, timeout_name) else "reply"
            self.failure = _explain(error, f"timeouts.{name} ({seconds:g} s)")
            raise self.failure from None

    async def get(self, url: URL, headers: Mapping[str, str]) -> Reply:
        reply = await self.request("GET", url, headers)
        assert isinstance(reply, Reply)
        return reply

    async def _send(
        self,
        verb: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes | None,
        is_read: bool,
        streams: bool | None,
    ) -> aiohttp.ClientResponse:
        try:
            return await self._session.request(
                verb,
                url,
                headers=headers,
                data=body,
                allow_redirects=False,
                read_bufsize=_STREAM_BUFFER_BYTES if streams else _BUFFER_BYTES,
            )
        except _STALE_CONNECTION as error:
            # The agent may have closed a pooled connection just now. Only a read is safe to repeat.
            if not is_read or isinstance(error, aiohttp.ClientConnectorError):
                raise
        return await self._send(verb, url, headers, body, False, streams)

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        content, chunks = response.content, []
        stated, size = 0 if content.is_eof() else response.content_length or 0, 0
        try:
            while not content.at_eof() and stated <= self._limit >= size:
                chunks.append(await content.readany())
                size += len(chunks[-1])
        finally:
            if not content.is_eof():  # or it has released itself
                response.close()
        if max(stated, size) > self._limit:
            raise _too_large(self._limit)
        return b"".join(chunks)


class EventSource:
    """An agent's open stream. Whoever gets one must close it."""

    __slots__ = (
        "_content",
        "_idle",
        "_limit",
        "_reader",
        "_response",
        "_waiting",
        "_watch",
        "headers",
        "is_open",
    )

    def __init__(self, response: aiohttp.ClientResponse, limit: int, idle: float) -> None:
        self.headers = response.headers
        self.is_open = True
        self._response = response
        self._content = response.content
        self._reader = sse.EventReader(limit)
        self._limit = limit
        self._idle = idle
        self._waiting = False
        self._watch = Watch(idle, self._give_up)

    def close(self) -> None:
        self._watch.stop()
        if not self._content.is_eof():
            asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._response.release)

    async def read(self) -> list[sse.Frame]:
        """The events of one read of the socket, if it completes any."""
        reader = self._reader
        if reader.is_over_limit:
            raise _too_large(self._limit)
        self._waiting, self._watch.since = True, monotonic()
        try:
            frames = reader.feed(await self._content.readany())
        except _BROKEN as error:
            raise _explain(error, f"timeouts.stream_idle ({self._idle:g} s)") from None
        self._waiting = False
        if self._content.at_eof() and not reader.is_over_limit:
            frames += reader.finish()
            self.is_open = reader.is_over_limit
        return frames

    def _give_up(self) -> None:
        if self._waiting:
            self._content.set_exception(TimeoutError())


def _is_stream(response: aiohttp.ClientResponse, is_expected: bool | None) -> bool:
    """Where one is expected, anything but plain JSON: agents label streams in many ways."""
    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    is_whole = media_type.endswith(("/json", "+json", "/html"))
    return not is_whole if is_expected else media_type == "text/event-stream"


def _too_large(limit: int) -> A2AError:
    return errors.AGENT_FAILED(f"The agent's reply is larger than limits.body_bytes ({limit})")


def _explain(error: BaseException, timeout: str) -> A2AError:
    """Callers learn what went wrong, but no address. That goes to the log, as the cause."""
    cause = type(error).__name__
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        message = "The agent did not accept a connection within timeouts.connect"
        return errors.AGENT_TIMEOUT(message).mark(refused=True)
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = f"{error.host}:{error.port}: {error.os_error}"
        return errors.AGENT_FAILED("The agent cannot be reached").mark(refused=True, cause=cause)
    if isinstance(error, TimeoutError):
        return errors.AGENT_TIMEOUT(f"The agent was silent for longer than {timeout}")
    return errors.AGENT_FAILED("The connection to the agent broke").mark(cause=cause)
