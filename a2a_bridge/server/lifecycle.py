"""The bridge as a process: its listeners, its signals and its orderly stop."""

import asyncio
import os
import signal
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import structlog
from aiohttp import web

from a2a_bridge.config import Config, ConfigError, host_and_port
from a2a_bridge.server.admin import admin_application
from a2a_bridge.server.bridge import Bridge
from a2a_bridge.server.reloading import Reloader

log = structlog.get_logger()

_BACKLOG = 4096


async def serve(config: Config, path: Path | None) -> None:
    """Runs until SIGTERM or SIGINT. `path` is the file to reload from."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    loop.add_signal_handler(signal.SIGHUP, log.warning, "there is no config file to reload")
    bridge, certificates = Bridge(config), _Certificates(config)
    reloader = Reloader(path, bridge, certificates.renew) if path else None
    if reloader:
        loop.add_signal_handler(signal.SIGHUP, reloader.requested.set)
    patience = config.timeouts.request
    async with AsyncExitStack() as stack:
        main = listening(bridge.application(), config.listen, patience, certificates.context)
        site = await stack.enter_async_context(main)
        bridge.listen_at((host_and_port(config.listen)[0], site.port))
        if config.admin.listen:
            admin = listening(admin_application(bridge), config.admin.listen, patience)
            log.info("admin", url=(await stack.enter_async_context(admin)).name + "/")
        for route in config.routes:
            log.info(
                "serving", route=route.name, url=f"{config.public_url or site.name}{route.prefix}/"
            )
        watcher = asyncio.create_task(reloader.watch()) if reloader else None
        await stop.wait()
        log.info("stopping")
        if watcher:
            watcher.cancel()
        await site.stop()
        await bridge.drain()


@asynccontextmanager
async def listening(
    app: web.Application, address: str, patience: float = 30, tls: ssl.SSLContext | None = None
) -> AsyncIterator[web.TCPSite]:
    runner = web.AppRunner(
        app,
        handler_cancellation=True,
        access_log=None,
        shutdown_timeout=0.5,
        # It runs until a request's headers are whole, so it also cuts off a slow sender.
        keepalive_timeout=patience,
        lingering_time=min(patience, 5),
        max_field_size=2**15,  # tokens can outgrow the default of 8 KiB
    )
    await runner.setup()
    try:
        site = web.TCPSite(runner, *host_and_port(address), ssl_context=tls, backlog=_BACKLOG)
        try:
            await site.start()
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise ConfigError([f"cannot listen on {address}: {reason}"]) from None
        yield site
    finally:
        await runner.cleanup()


class _Certificates:
    """Lets a reload renew the listener's certificate, with no new socket."""

    def __init__(self, config: Config) -> None:
        self.context = self._latest = config.tls.context() if config.tls else None
        if self.context:
            self.context.sni_callback = self._choose

    def renew(self, config: Config) -> None:
        self._latest = config.tls.context() if config.tls else None

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        if self._latest:
            connection.context = self._latest
