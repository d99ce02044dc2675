"""Finds what a request to the admin listener is for. It has health for probes without TLS."""

from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from a2a_bridge.edge.admin.page import render_page
from a2a_bridge.edge.http.listener import Handler
from a2a_bridge.edge.http.server import HEALTH_PATHS, HttpServer
from a2a_bridge.pipeline.route import Route
from a2a_bridge.telemetry.metrics import registry_for
from a2a_bridge.telemetry.stats import Stats
from a2a_bridge.webhooks.registrations import Registrations

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
    "Content-Type": "text/html; charset=utf-8",
}


def admin_handler(
    stats: Stats, server: HttpServer, routes: Callable[[], list[tuple[Route, Registrations]]]
) -> Handler:
    """`routes` gives those of the latest config."""
    metrics = registry_for(stats)

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        if request.path not in ("/", "/metrics", *HEALTH_PATHS):
            raise web.HTTPNotFound
        if request.method not in ("GET", "HEAD"):
            raise web.HTTPMethodNotAllowed(request.method, ["GET", "HEAD"])
        if request.path == "/metrics":
            headers = {"Content-Type": CONTENT_TYPE_LATEST}
            return web.Response(body=generate_latest(metrics), headers=headers)
        if request.path == "/":
            html = await render_page(routes(), stats)
            # A caller's header, which the page may show, can be any bytes.
            return web.Response(body=html.encode(errors="replace"), headers=_PAGE_HEADERS)
        return server.health(request.path)

    return handle
