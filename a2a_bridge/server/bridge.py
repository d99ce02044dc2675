"""The part that outlives a reload, and the aiohttp application around it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import structlog
from aiohttp import web

from a2a_bridge.config import Config
from a2a_bridge.protocol.bindings import REST_1_0
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.server import cors
from a2a_bridge.server.outlet import Outlet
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
    bridge, app = Bridge(config), web.Application()

    async def lifetime(_: web.Application) -> AsyncIterator[None]:
        async with bridge.running():
            yield

    async def leave_to_bridge(_: web.Request) -> None:
        return

    app.router.add_route("*", "/{path:(?s:.*)}", bridge.handle, expect_handler=leave_to_bridge)
    app.cleanup_ctx.append(lifetime)
    return app


class Bridge:
    site: Site
    _state: State

    def __init__(self, config: Config) -> None:
        self.stats = Stats()
        self._outlet = Outlet(config.cors.origins)
        self._config = config
        self._address: tuple[str, int] | None = None
        self._retiring: dict[Route, asyncio.Task[None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            self._state = await State.open(self._config)
            stack.push_async_callback(self._state.close)
            self.site = Site(self._config, self._state, self.stats, self._outlet)
            stack.push_async_callback(self._close_routes)
            self._state.check_routes([route.name for route in self._config.routes])
            yield

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if self._address is None and isinstance(own := request.get_extra_info("sockname"), tuple):
            self.listen_at(own[:2])
        path = path_of(request)
        response: web.StreamResponse
        try:
            if path in ("/healthz", "/readyz"):
                response = self.health(path)
            elif self._outlet.origins and cors.is_preflight(request):
                response = web.Response(status=204)
            else:
                response = await self.site.handle(request, path)
        except A2AError as error:
            response = _refusal(error)
        if not response.prepared:  # the others have left already
            self._outlet.stamp(request, response)
        return response

    def health(self, path: str) -> web.Response:
        """An agent that is down makes the bridge neither unhealthy nor unready."""
        if path == "/readyz" and self._outlet.is_stopping:
            return web.json_response({"status": "stopping"}, status=503)
        return web.json_response({"status": "ok"})

    def listen_at(self, address: tuple[str, int]) -> None:
        self._address = address
        self.site.listen_at(address)

    def reload(self, config: Config) -> None:
        """New calls take the new routes. Those under way finish on the old."""
        old, self.site = self.site, Site(config, self._state, self.stats, self._outlet, self.site)
        self._outlet.origins = config.cors.origins
        self._state.check_routes([route.name for route in config.routes])
        if self._address:
            self.site.listen_at(self._address)
        for route in set(old.routes.values()) - set(self.site.routes.values()):
            self._retiring[route] = asyncio.create_task(self._retire(route))

    async def drain(self) -> None:
        self._outlet.is_stopping = True
        await asyncio.gather(*(route.drain() for route in self._all_routes()))

    async def _retire(self, route: Route) -> None:
        # Card fetches and notifications that are still being read are not counted as calls.
        await asyncio.sleep(route.settings.timeouts.request)
        await route.until_idle()
        await route.close()
        del self._retiring[route]

    async def _close_routes(self) -> None:
        for task in self._retiring.values():
            task.cancel()
        await asyncio.gather(*(route.close() for route in self._all_routes()))

    def _all_routes(self) -> list[Route]:
        return [*self.site.routes.values(), *self._retiring]


def _refusal(error: A2AError) -> web.Response:
    if error.cause:
        log.warning("request failed", error=error.message, cause=error.cause)
    status, body = REST_1_0.error(None, error)
    return web.Response(status=status, body=body, content_type="application/json")
