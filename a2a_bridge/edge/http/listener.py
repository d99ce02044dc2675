"""Serves a handler on a socket, with the settings that a proxy needs."""

import asyncio
import logging
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple, cast

import structlog
from aiohttp import StreamReader, hdrs, web
from aiohttp.http import HttpProcessingError
from aiohttp.http_exceptions import ContentEncodingError
from yarl import URL

from a2a_bridge.agent.timers import IdleTimer
from a2a_bridge.config import ConfigError, host_and_port
from a2a_bridge.edge.http.call import ACCEPTED_CODINGS, unknown_coding
from a2a_bridge.protocol.registry import REST_1_0

log = structlog.get_logger()

_BACKLOG = 4096
_SHUTDOWN_SECONDS = 0.5
# A load balancer must be the one to close. AWS's keep a connection for 60 s, and Google's for 600.
_IDLE_SECONDS = 650
_CALLERS_FAULTS = (HttpProcessingError, web.RequestPayloadError, ConnectionError)

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class Listener(NamedTuple):
    server: web.Server
    address: tuple[str, int]
    url: str


@asynccontextmanager
async def listening(
    handler: Handler, address: str, seconds: float = 30, tls: ssl.SSLContext | None = None
) -> AsyncIterator[Listener]:
    """`seconds` is how long a caller has for its TLS handshake, and for each request's headers."""

    def begin(request: web.BaseRequest) -> Awaitable[web.StreamResponse]:
        cast(_Connection, request.protocol).begin(request)
        return handler(request)

    loop, (host, port) = asyncio.get_running_loop(), host_and_port(address)
    connections = web.Server(begin, handler_cancellation=True)
    runner = web.ServerRunner(connections, shutdown_timeout=_SHUTDOWN_SECONDS)
    logging.getLogger("aiohttp.server").addFilter(_is_no_callers_fault)
    await runner.setup()
    try:
        server = await loop.create_server(
            partial(_Connection, connections, seconds, loop),
            host,
            port,
            backlog=_BACKLOG,
            ssl=tls,
            ssl_handshake_timeout=seconds if tls else None,
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise ConfigError([f"cannot listen on {host}:{port}: {reason}"]) from None
    try:
        port = server.sockets[0].getsockname()[1]
        url = URL.build(scheme="https" if tls else "http", host=host, port=port)
        yield Listener(connections, (host, port), str(url))
    finally:
        server.close()
        await runner.cleanup()


def _is_no_callers_fault(record: logging.LogRecord) -> bool:
    """aiohttp's own report of a bad request would quote it, credentials and all."""
    error = record.exc_info and record.exc_info[1]
    if isinstance(error, _CALLERS_FAULTS):
        log.info("a request was not valid HTTP", cause=type(error).__name__)
    return not isinstance(error, _CALLERS_FAULTS)


class _Connection(web.RequestHandler):
    """A connection that may rest for long, but must be quick with a request's headers.

    aiohttp has one timeout for both, which runs until the next request's headers are whole.
    """

    def __init__(self, server: web.Server, seconds: float, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(
            server,
            loop=loop,
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=max(seconds, _IDLE_SECONDS),
            lingering_time=min(seconds, 5),
            max_field_size=2**16,  # Tokens and cookies can outgrow the default of 8 KiB.
        )
        self._seconds = seconds
        self._body: StreamReader | None = None
        self._call: asyncio.Task[Any] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._header_timer = IdleTimer(self._seconds, self._close_if_waiting)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._header_timer.stop()
        self._body = self._call = None
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if data and self._body and self._body.is_eof():  # The next request begins.
            self._body, self._header_timer.is_idle = None, False
        super().data_received(data)

    def begin(self, request: web.BaseRequest) -> None:
        self._body, self._call = request.content, asyncio.current_task()

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """aiohttp itself refuses `br` and `zstd`, with advice on what to install."""
        if not isinstance(exc, ContentEncodingError):
            return super().handle_error(request, status, exc, message)
        status, body = REST_1_0.error(None, unknown_coding())
        headers = {hdrs.CONTENT_TYPE: "application/json", hdrs.ACCEPT_ENCODING: ACCEPTED_CODINGS}
        response = web.Response(status=status, body=body, headers=headers)
        response.force_close()
        return response

    def _close_if_waiting(self) -> None:
        """A request that is sent ahead is not looked at until the one before it is answered."""
        if self._body is None and (self._call is None or self._call.done()):
            self.force_close()
