"""The part that outlives a reload, and the aiohttp application around it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import structlog
from aiohttp import web

from a2a_bridge.agent.buffers import BUFFERS
from a2a_bridge.app.evidence import EvidenceKeeper
from a2a_bridge.app.issuers import Issuers
from a2a_bridge.app.monitor import RunningMonitor
from a2a_bridge.app.observers import observing
from a2a_bridge.app.routes import RunningRoute
from a2a_bridge.config import Config
from a2a_bridge.edge.admin.server import admin_handler
from a2a_bridge.edge.admin.tap.server import Taps
from a2a_bridge.edge.http.listener import Handler
from a2a_bridge.edge.http.server import JWKS_PATH, HttpServer
from a2a_bridge.pipeline.observers import ObserverFactory
from a2a_bridge.protocol.cards.signing import CardSigner
from a2a_bridge.store import Storage
from a2a_bridge.telemetry.evidence.stored import StoredEvidence
from a2a_bridge.telemetry.stats import Stats

log = structlog.get_logger()

_SHARED_BY_ROUTES = ("public_url", "trusted_proxies", "push", "signing", "grpc")


def create_app(config: Config) -> web.Application:
    """The bridge as an aiohttp application, for a process of your own.

    Run it with `handler_cancellation=True`, or a call goes on after its caller has left. `listen`,
    `grpc`, `tls`, `admin`, `log`, reloading and draining belong to the `serve` command.
    """
    routes = [route.model_copy(update={"grpc": None}) for route in config.routes]
    config = config.model_copy(update={"grpc": None, "routes": routes})
    bridge, app = Bridge(config), web.Application()

    async def lifetime(_: web.Application) -> AsyncIterator[None]:
        async with bridge.running():
            yield

    async def leave_to_bridge(_: web.Request) -> None:
        return

    async def handle(request: web.Request) -> web.StreamResponse:
        if bridge.address is None and isinstance(own := request.get_extra_info("sockname"), tuple):
            bridge.note_listener_address(own[:2])
        return await bridge.http.handle(request)

    app.router.add_route("*", "/{path:(?s:.*)}", handle, expect_handler=leave_to_bridge)
    app.cleanup_ctx.append(lifetime)
    return app


class Bridge:
    _storage: Storage
    _issuers: Issuers
    _evidence: EvidenceKeeper
    admin: Handler

    def __init__(self, config: Config) -> None:
        self.config = config
        self.observers: list[ObserverFactory] = []
        self.stats = Stats()
        self.http = HttpServer(self.stats)
        self.taps = Taps(self.observers, lambda: self.config)
        self.routes: dict[str, RunningRoute] = {}
        self.address: tuple[str, int] | None = None
        self._retiring: dict[RunningRoute, asyncio.Task[None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.enter_context(observing(self.config, self.observers, self.stats))
            self._storage = await Storage.open(self.config)
            stack.push_async_callback(self._storage.close)
            stored = StoredEvidence(self._storage.encrypted, self.config.retention)
            self._evidence = EvidenceKeeper(stored, self.stats.recorder)
            stack.push_async_callback(self._evidence.close)
            monitor = RunningMonitor(lambda: self.config, self._storage, self._evidence)
            self.admin = admin_handler(self.stats, self.http, monitor)
            self.http.is_agent_up = self._evidence.is_agent_up
            stack.callback(self.stats.recorder.flush)
            self._issuers = Issuers(self._storage.keys)
            stack.push_async_callback(self._issuers.close)
            stack.push_async_callback(self._close_routes)
            self.reload(self.config)
            yield

    def note_listener_address(self, address: tuple[str, int] | None) -> None:
        self.address = address
        for running in self.routes.values():
            running.relay_urls.listener = address

    def reload(self, config: Config) -> None:
        """New calls take the new routes. Those under way finish on the old."""
        signer, old, kept = _signer_for(config), self.routes, self._unchanged_in(config)
        self.routes = {
            one.name: kept.get(one.name)
            or RunningRoute(config, one, self._storage, self.stats, signer, self._issuers)
            for one in config.routes
        }
        self.config, BUFFERS.limit = config, config.limits.buffered_bytes
        routes = [running.route for running in self.routes.values()]
        for route in routes:
            route.observers = self.observers
        relays = {name: running.relay for name, running in self.routes.items()}
        self.http.configure(config, routes, relays, signer.jwks if signer else None)
        self.note_listener_address(self.address)
        self._storage.check_routes(list(self.routes))
        for running in set(old.values()) - set(self.routes.values()):
            self._retiring[running] = asyncio.create_task(self._retire(running))
        self._tell_evidence_of_routes()
        _warn_of_risks(config)

    async def drain(self) -> None:
        self.http.is_stopping = True
        await asyncio.gather(*(running.drain() for running in self._all_routes()))

    def _unchanged_in(self, new: Config) -> dict[str, RunningRoute]:
        """The routes that keep their connections and polls. Key files may have changed."""
        is_same = all(getattr(new, key) == getattr(self.config, key) for key in _SHARED_BY_ROUTES)
        if new.grpc:  # A card says whether its route takes the calls that name no tenant.
            before, after = self.config.default_route, new.default_route
            is_same &= (before and before.name) == (after and after.name)
        return {
            name: running
            for name, running in (self.routes.items() if is_same and not new.signing else ())
            if running.route.settings in new.routes and not running.route.settings.agent.tls
        }

    async def _retire(self, running: RunningRoute) -> None:
        running.relay.retire()
        if running.watches:
            running.watches.retire()
        # Card fetches and notifications that are still being read are not counted as calls.
        await asyncio.sleep(running.route.settings.timeouts.request)
        await running.until_idle()
        await running.close()
        del self._retiring[running]
        self._tell_evidence_of_routes()

    async def _close_routes(self) -> None:
        for task in self._retiring.values():
            task.cancel()
        await asyncio.gather(*(running.close() for running in self._all_routes()))

    def _all_routes(self) -> list[RunningRoute]:
        return [*self.routes.values(), *self._retiring]

    def _tell_evidence_of_routes(self) -> None:
        configured = [running.route for running in self.routes.values()]
        self._evidence.set_routes(configured, [running.route for running in self._retiring])


def _signer_for(config: Config) -> CardSigner | None:
    if config.signing is None:
        return None
    pem, algorithm = config.signing.key
    return CardSigner(pem, algorithm, config.signing.key_id, f"{config.public_url}{JWKS_PATH}")


def _warn_of_risks(config: Config) -> None:
    for route in config.routes:
        if route.lends_credentials and not (route.auth or route.caller_header):
            log.warning(
                "the route lends the agent's credentials to whoever can reach the bridge",
                route=route.name,
            )
        if route.caller_header and not config.trusted_proxies:
            log.warning("caller_header has no effect without trusted_proxies", route=route.name)
    if config.store and not (config.push.relay_url or config.public_url):
        log.warning("with Redis, webhooks need push.relay_url or public_url, and neither is set")
