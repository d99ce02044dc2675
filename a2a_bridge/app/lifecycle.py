"""The bridge as a process: its listeners, its signals and its orderly stop."""

import asyncio
import signal
import ssl
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from a2a_bridge.app.bridge import Bridge
from a2a_bridge.app.reloading import Reloader
from a2a_bridge.app.tuning import release_unused_memory
from a2a_bridge.config import Config, host_and_port
from a2a_bridge.edge.http.listener import listening

if TYPE_CHECKING:
    from a2a_bridge.app.grpc_listeners import GrpcListeners

log = structlog.get_logger()


async def serve(config: Config, path: Path | None) -> None:
    """Runs until SIGTERM or SIGINT. `path` is the file to reload from."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    loop.add_signal_handler(signal.SIGHUP, log.warning, "there is no config file to reload")
    bridge, certificates = Bridge(config), _Certificates(config)
    grpc = OptionalGrpc(bridge)

    async def before_reload(new: Config) -> None:
        certificates.renew(new)
        await grpc.open(new)

    reloader = Reloader(path, bridge, before_reload) if path else None
    if reloader:
        loop.add_signal_handler(signal.SIGHUP, reloader.requested.set)
    timeout = config.timeouts.request
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(bridge.running())
        stack.push_async_callback(grpc.close)
        bridge.note_listener_address(host_and_port(config.listen))
        await grpc.open(config)  # This comes first, since /readyz answers for gRPC too.
        main = listening(bridge.http.handle, config.listen, timeout, certificates.context)
        listener = await stack.enter_async_context(main)
        bridge.note_listener_address(listener.address)
        if config.admin.listen:
            admin = listening(bridge.taps.wrap(bridge.admin), config.admin.listen, timeout)
            log.info("admin", url=(await stack.enter_async_context(admin)).url + "/")
        for route in config.routes:
            log.info(
                "serving",
                route=route.name,
                url=f"{config.public_url or listener.url}{route.prefix}/",
            )
        stack.callback(asyncio.create_task(release_unused_memory()).cancel)
        watcher = asyncio.create_task(reloader.watch()) if reloader else None
        await stop.wait()
        log.info("stopping")
        if watcher:
            watcher.cancel()
        # The port stays open, because the agents of calls under way still post to the relay.
        bridge.http.connections_at_stop = set(listener.server.connections)
        grpc.refuse_new_calls()
        await bridge.drain()


class OptionalGrpc:
    """Stands for the gRPC listeners until a config has one, so that grpcio is not imported."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._listeners: GrpcListeners | None = None

    async def open(self, config: Config) -> None:
        if not self._listeners and (config.grpc or any(route.grpc for route in config.routes)):
            from a2a_bridge.app.grpc_listeners import GrpcListeners

            self._listeners = GrpcListeners(self._bridge)
        if self._listeners:
            await self._listeners.open(config)

    def refuse_new_calls(self) -> None:
        if self._listeners:
            self._listeners.refuse_new_calls()

    async def close(self) -> None:
        if self._listeners:
            await self._listeners.close()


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
