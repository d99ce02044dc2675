"""Serves an application or a handler on a socket, with the settings that a proxy needs."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import NamedTuple, cast

from aiohttp import web
from yarl import URL

from a2a_bridge.config import ConfigError, host_and_port
from a2a_bridge.server.connection import Connection

_BACKLOG = 4096
_SHUTDOWN_SECONDS = 0.5
# A load balancer must be the one to close. AWS's keep a connection for 60 s, and Google's for 600.
_IDLE_SECONDS = 650

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class Listener(NamedTuple):
    server: asyncio.Server
    address: tuple[str, int]
    url: str


@asynccontextmanager
async def listening(
    app: web.Application | Handler,
    address: str,
    patience: float = 30,
    tls: ssl.SSLContext | None = None,
) -> AsyncIterator[Listener]:
    """`patience` is how long a caller has for its TLS handshake, and for each request's headers."""
    runner = _runner(app)
    await runner.setup()
    try:
        host, port = host_and_port(address)
        with closing(await _bind(runner, host, port, patience, tls)) as server:
            port = server.sockets[0].getsockname()[1]
            url = URL.build(scheme="https" if tls else "http", host=host, port=port)
            yield Listener(server, (host, port), str(url))
    finally:
        await runner.cleanup()


def _runner(app: web.Application | Handler) -> web.BaseRunner:
    """A bare handler spares each request aiohttp's router."""
    if isinstance(app, web.Application):
        return web.AppRunner(app, shutdown_timeout=_SHUTDOWN_SECONDS, handler_cancellation=True)
    server = web.Server(app, handler_cancellation=True)
    return web.ServerRunner(server, shutdown_timeout=_SHUTDOWN_SECONDS)


def _connections(server: web.Server, patience: float) -> Callable[[], Connection]:
    handle = server.request_handler

    def begin(request: web.BaseRequest) -> Awaitable[web.StreamResponse]:
        cast(Connection, request.protocol).begin(request)
        return handle(request)

    server.request_handler = begin
    return partial(
        Connection,
        server,
        patience,
        loop=asyncio.get_running_loop(),
        access_log=None,
        keepalive_timeout=max(patience, _IDLE_SECONDS),
        lingering_time=min(patience, 5),
        max_field_size=2**16,  # tokens and cookies can outgrow the default of 8 KiB
    )


async def _bind(
    runner: web.BaseRunner, host: str, port: int, patience: float, tls: ssl.SSLContext | None
) -> asyncio.Server:
    assert runner.server
    try:
        return await asyncio.get_running_loop().create_server(
            _connections(runner.server, patience),
            host,
            port,
            backlog=_BACKLOG,
            ssl=tls,
            ssl_handshake_timeout=patience if tls else None,
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise ConfigError([f"cannot listen on {host}:{port}: {reason}"]) from None
