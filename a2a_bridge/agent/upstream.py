"""HTTP to one agent, with the settings that a proxy needs."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from time import monotonic

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from a2a_bridge.agent.framing import FramingWatch
from a2a_bridge.agent.replies import Reply
from a2a_bridge.agent.watch import Watch
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors, sse
from a2a_bridge.protocol.errors import A2AError

# Below the five seconds after which uvicorn and Node close an idle connection.
_POOL_SECONDS = 4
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
            async with asyncio.timeout(seconds):
                response = await self._send(verb, url, headers, body, is_read)
                self.failure = None
                del body  # it may be large, and so may the reply
                self._framing.watch(response)
                if streams is not False and response.status < 300 and _is_stream(response, streams):
                    return EventSource(response, self._limit, self.timeouts.stream_idle)
                try:
                    return Reply(response.status, response.headers, await self._read(response))
                finally:
                    response.release()
        except _BROKEN as error:
            name = timeout_name if seconds == getattr(self.timeouts, timeout_name) else "reply"
            self.failure = _explain(error, f"timeouts.{name} ({seconds:g} s)")
            raise self.failure from None

    async def get(self, url: URL, headers: Mapping[str, str]) -> Reply:
        reply = await self.request("GET", url, headers)
        assert isinstance(reply, Reply)
        return reply

    async def _send(
        self, verb: str, url: URL, headers: Mapping[str, str], body: bytes | None, is_read: bool
    ) -> aiohttp.ClientResponse:
        try:
            return await self._session.request(
                verb, url, headers=headers, data=body, allow_redirects=False
            )
        except _STALE_CONNECTION as error:
            # The agent may have closed a pooled connection just now. Only a read is safe to repeat.
            if not is_read or isinstance(error, aiohttp.ClientConnectorError):
                raise
        return await self._send(verb, url, headers, body, is_read=False)

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        if (response.content_length or 0) > self._limit:
            raise _too_large(self._limit)
        chunks: list[bytes] = []
        size = 0
        while not response.content.at_eof():
            chunks.append(await response.content.readany())
            size += len(chunks[-1])
            if size > self._limit:
                raise _too_large(self._limit)
        return b"".join(chunks)


class EventSource:
    """An agent's open stream. Whoever gets one must run `frames` or call `close`."""

    __slots__ = ("_idle", "_limit", "_response", "_waiting", "headers")

    def __init__(self, response: aiohttp.ClientResponse, limit: int, idle: float) -> None:
        self.headers = response.headers
        self._response = response
        self._limit = limit
        self._idle = idle
        self._waiting = False

    def close(self) -> None:
        self._response.release()  # this closes a connection whose body is unfinished

    async def frames(self) -> AsyncGenerator[list[sse.Frame], None]:
        """The events of each read. Nothing is read until the last batch has been taken."""
        reader, content = sse.EventReader(self._limit), self._response.content
        watch = Watch(self._idle, self._give_up)
        try:
            is_open = True
            while is_open and not reader.is_over_limit:
                self._waiting, watch.since = True, monotonic()
                frames = reader.feed(await content.readany())
                self._waiting, is_open = False, not content.at_eof()
                yield frames if is_open or reader.is_over_limit else frames + reader.finish()
            if reader.is_over_limit:
                raise _too_large(self._limit)
        except _BROKEN as error:
            raise _explain(error, f"timeouts.stream_idle ({self._idle:g} s)") from None
        finally:
            watch.stop()
            self.close()

    def _give_up(self) -> None:
        if self._waiting:
            self._response.content.set_exception(TimeoutError())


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
