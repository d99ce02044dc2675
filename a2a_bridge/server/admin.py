"""The admin listener: metrics, the migration page, and health for probes that cannot use TLS."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from a2a_bridge.server.bridge import Bridge
from a2a_bridge.server.metrics import registry_for
from a2a_bridge.server.migration import render_page

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
}


def admin_application(bridge: Bridge) -> web.Application:
    registry = registry_for(bridge.stats)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )

    async def page(_: web.Request) -> web.Response:
        html = await render_page(bridge.site, bridge.stats)
        body = html.encode(errors="replace")  # a header may be any bytes
        return web.Response(
            body=body, content_type="text/html", charset="utf-8", headers=_PAGE_HEADERS
        )

    async def health(request: web.Request) -> web.Response:
        return bridge.health(request.path)

    app = web.Application()
    app.router.add_get("/", page)
    app.router.add_get("/metrics", metrics)
    app.router.add_get("/healthz", health)
    app.router.add_get("/readyz", health)
    return app
