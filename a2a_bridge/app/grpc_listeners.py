"""Keeps the gRPC listeners as the config has them. It is imported only if there is one."""

import asyncio
from functools import partial

import structlog

from a2a_bridge.app.bridge import Bridge
from a2a_bridge.config import Config, ConfigError
from a2a_bridge.edge.grpc.listener import GrpcListener
from a2a_bridge.edge.grpc.server import ListenerRoutes, handlers_for

log = structlog.get_logger()

_UNTIL_CALLS_END = 10**7  # A listener that a reload removes lets its calls finish, as a route does.
_LAST_ANSWER_SECONDS = 0.5
_TRIES_TO_REBIND = 1000


class GrpcListeners:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._open: dict[str, GrpcListener] = {}
        self._closing: dict[GrpcListener, asyncio.Task[None]] = {}
        self._served: dict[str, ListenerRoutes] = {}
        self._cached_for_routes: object = None

    async def open(self, config: Config) -> None:
        """This comes before a config takes effect. If it raises, no listener has been added."""
        wanted, added = _limits_by_address(config), list[str]()
        try:
            for address, limit in wanted.items():
                if address not in self._open:
                    await self._start(address, limit, config)
                    added.append(address)
                elif limit > self._open[address].body_bytes:
                    await self._restart(address, limit, config)
        except ConfigError:
            for address in added:
                self._close(address)
            raise
        for address, listener in list(self._open.items()):
            if address not in wanted:
                self._close(address)
            elif config.tls:
                listener.renew(config.tls)

    def refuse_new_calls(self) -> None:
        for address in list(self._open):
            self._close(address)

    async def close(self) -> None:
        self.refuse_new_calls()
        await asyncio.gather(*(one.stop(_LAST_ANSWER_SECONDS) for one in self._closing))

    async def _start(self, address: str, limit: int, config: Config) -> None:
        handlers = handlers_for(partial(self._served_at, address))
        self._open[address] = listener = GrpcListener(handlers, address, limit, config.tls)
        await listener.start()
        log.info("serving gRPC", address=address)

    async def _restart(self, address: str, limit: int, config: Config) -> None:
        """grpcio fixes a server's limit for good, and takes a moment to free its port."""
        self._close(address)
        for tries_left in reversed(range(_TRIES_TO_REBIND)):
            await asyncio.sleep(0.005)
            try:
                await self._start(address, limit, config)
                return
            except ConfigError:
                if not tries_left:
                    raise

    def _close(self, address: str) -> None:
        listener = self._open.pop(address)
        self._closing[listener] = task = asyncio.create_task(listener.stop(_UNTIL_CALLS_END))
        task.add_done_callback(lambda _: self._closing.pop(listener))

    def _served_at(self, address: str) -> ListenerRoutes:
        config, running = self._bridge.config, self._bridge.routes
        if self._cached_for_routes is not running:
            routes = {name: one.route for name, one in running.items()}
            self._cached_for_routes, self._served = running, {}
            for route in routes.values():
                if route.settings.grpc:
                    self._served[route.settings.grpc.listen] = ListenerRoutes(config, {}, route)
            if config.grpc:
                default = routes[config.default_route.name] if config.default_route else None
                first, *others = routes.values()
                is_common = all(one.settings.auth == first.settings.auth for one in others)
                self._served[config.grpc.listen] = ListenerRoutes(
                    config, routes, default, first.authenticator if is_common else None
                )
        return self._served.get(address) or ListenerRoutes(config, {}, None)


def _limits_by_address(config: Config) -> dict[str, int]:
    limits = {one.grpc.listen: one.limits.body_bytes for one in config.routes if one.grpc}
    if config.grpc:
        limits[config.grpc.listen] = max(one.limits.body_bytes for one in config.routes)
    return limits
