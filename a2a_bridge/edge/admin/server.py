"""Finds what a request to the admin listener is for. It has health for probes without TLS."""

from collections.abc import Collection
from time import monotonic
from typing import Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from a2a_bridge.edge.admin.page import ROUTE_PATH, render_overview, render_route
from a2a_bridge.edge.http.listener import Handler
from a2a_bridge.edge.http.server import HEALTH_PATHS, HttpServer
from a2a_bridge.telemetry.evidence.report import RouteReport
from a2a_bridge.telemetry.metrics import registry_for
from a2a_bridge.telemetry.stats import Stats

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
}
# One agent that hangs must not hold up the overview of all.
_OVERVIEW_REFRESH_SECONDS, _ROUTE_REFRESH_SECONDS = 0.5, 4
_KEPT_SECONDS_PER_TEN_ROUTES = 3


class Monitor(Protocol):
    def route_names(self) -> list[str]:
        """Those of the latest config."""

    async def refresh(self, names: Collection[str], seconds: float) -> None:
        """Checks these routes' agents and stores what this process has seen, as time allows."""

    async def reports(
        self, names: Collection[str], *, counts_tasks: bool = False
    ) -> list[RouteReport]: ...


class _ReportCache:
    """Keeps the reports of many routes for the next scrapes, which would else cost calls dearly."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._reports: list[RouteReport] = []
        self._stale_at = 0.0

    async def reports(self, names: list[str]) -> list[RouteReport]:
        if monotonic() >= self._stale_at or names != [one.name for one in self._reports]:
            self._reports = await self._monitor.reports(names)
            self._stale_at = monotonic() + min(len(names) // 10 * _KEPT_SECONDS_PER_TEN_ROUTES, 60)
        return self._reports


def admin_handler(stats: Stats, server: HttpServer, monitor: Monitor) -> Handler:
    scraped = _ReportCache(monitor)

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        path, names = request.path, monitor.route_names()
        name = path.removeprefix(ROUTE_PATH)
        if path not in ("/", "/metrics", *HEALTH_PATHS) and name not in names:
            raise web.HTTPNotFound
        if request.method not in ("GET", "HEAD"):
            raise web.HTTPMethodNotAllowed(request.method, ["GET", "HEAD"])
        if path in HEALTH_PATHS:
            return await server.health(request, path)
        if path == "/metrics":
            metrics = generate_latest(registry_for(stats, await scraped.reports(names)))
            return web.Response(body=metrics, headers={"Content-Type": CONTENT_TYPE_LATEST})
        if path == "/":
            await monitor.refresh(names, _OVERVIEW_REFRESH_SECONDS)
            return _page(render_overview(await monitor.reports(names)))
        await monitor.refresh([name], _ROUTE_REFRESH_SECONDS)
        for report in await monitor.reports([name], counts_tasks=True):
            return _page(render_route(report))
        raise web.HTTPNotFound  # A reload has taken the route away meanwhile.

    return handle


def _page(html: str) -> web.Response:
    return web.Response(text=html, content_type="text/html", headers=_PAGE_HEADERS)
