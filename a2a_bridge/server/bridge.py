"""The part that outlives a reload, and the aiohttp application around it."""

import asyncio
from collections.abc import AsyncIterator

import structlog
from aiohttp import web

from a2a_bridge.config import Config
from a2a_bridge.protocol.bindings import REST_1_0
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.server import cors
from a2a_bridge.server.route import Route
from a2a_bridge.server.site import Site, path_of
from a2a_bridge.server.stats import Stats
from a2a_bridge.store import State

log = structlog.get_logger()


def create_app(config: Config) -> web.Application:
    """The bridge as an aiohttp application, for a process of your own.

    Run it with `handler_cancellation=True`, or a call goes on after its caller has left. `listen`,
    `tls`, `admin`, `log`, reloading and draining belong to the `serve` command.
    """
    return Bridge(config).application()


class Bridge:
    site: Site
    _state: State

    def __init__(self, config: Config) -> None:
        self.stats = Stats()
        self.is_stopping = False
        self._config = config
        self._address: tuple[str, int] | None = None
        self._retiring: dict[Route, asyncio.Task[None]] = {}

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_route("*", "/{path:(?s:.*)}", self.handle)
        app.cleanup_ctx.append(self._running)
        app.on_response_prepare.append(self._before_reply)
        return app

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if self._address is None and isinstance(own := request.get_extra_info("sockname"), tuple):
            self.listen_at(own[:2])
        path = path_of(request)
        if path in ("/healthz", "/readyz"):
            return self.health(path)
        if self.site.config.cors.origins and cors.is_preflight(request):
            return web.Response(status=204)
        try:
            return await self.site.handle(request, path)
        except A2AError as error:
            if error.cause:
                log.warning("request failed", error=error.message, cause=error.cause)
            status, body = REST_1_0.error(None, error)
            return web.Response(status=status, body=body, content_type="application/json")

    def health(self, path: str) -> web.Response:
        """An agent that is down makes the bridge neither unhealthy nor unready."""
        if path == "/readyz" and self.is_stopping:
            return web.json_response({"status": "stopping"}, status=503)
        return web.json_response({"status": "ok"})

    def listen_at(self, address: tuple[str, int]) -> None:
        self._address = address
        self.site.listen_at(address)

    def reload(self, config: Config) -> None:
        """New calls take the new routes. Those under way finish on the old."""
        old, self.site = self.site, Site(config, self._state, self.stats, self.site)
        if self._address:
            self.site.listen_at(self._address)
        for route in set(old.routes.values()) - set(self.site.routes.values()):
            self._retiring[route] = asyncio.create_task(self._retire(route))

    async def drain(self) -> None:
        self.is_stopping = True
        await asyncio.gather(*(route.drain() for route in self._all_routes()))

    async def _retire(self, route: Route) -> None:
        # Card fetches and notifications that are still being read are not counted as calls.
        await asyncio.sleep(route.settings.timeouts.request)
        await route.until_idle()
        await route.close()
        del self._retiring[route]

    def _all_routes(self) -> list[Route]:
        return [*self.site.routes.values(), *self._retiring]

    async def _running(self, _: web.Application) -> AsyncIterator[None]:
        self._state = await State.open(self._config)
        try:
            self.site = Site(self._config, self._state, self.stats)
            yield
            for task in self._retiring.values():
                task.cancel()
            await asyncio.gather(*(route.close() for route in self._all_routes()))
        finally:
            await self._state.close()

    async def _before_reply(self, request: web.BaseRequest, response: web.StreamResponse) -> None:
        if origins := self.site.config.cors.origins:
            cors.add_cors(request, response, origins)
        # A request that was not read to its end leaves the connection unusable.
        if self.is_stopping or not request.content.is_eof():
            response.force_close()
            response.headers["Connection"] = "close"
