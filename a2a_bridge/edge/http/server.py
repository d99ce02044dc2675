"""Finds what an HTTP request is for: a route's call or card, the webhook relay, or health."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable
from urllib.parse import unquote

import structlog
from aiohttp import hdrs, web

from a2a_bridge.config import Config
from a2a_bridge.edge.http import cors
from a2a_bridge.edge.http.call import ACCEPTED_CODINGS, HttpEdge, has_unknown_coding
from a2a_bridge.edge.http.cards import card_response
from a2a_bridge.edge.http.relay import handle_relay_post, no_such_route
from a2a_bridge.pipeline.handle import handle
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.cards import WELL_KNOWN
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Json
from a2a_bridge.protocol.negotiation import VERSION_HEADER
from a2a_bridge.protocol.registry import REST_1_0
from a2a_bridge.telemetry.stats import Stats
from a2a_bridge.webhooks.relay import Relay
from a2a_bridge.webhooks.urls import RELAY_PATH

log = structlog.get_logger()

JWKS_PATH = "/.well-known/jwks.json"
HEALTH_PATHS = ("/healthz", "/readyz")
_SLASHES = re.compile("//+")


class HttpServer:
    is_agent_up: Callable[[str], Awaitable[bool]]  # It takes the name of a route.

    def __init__(self, stats: Stats) -> None:
        self.is_stopping = False
        self.connections_at_stop: set[web.RequestHandler] = set()
        self._stats = stats

    def configure(
        self, config: Config, routes: list[Route], relays: dict[str, Relay], jwks: Json | None
    ) -> None:
        """New requests take these. Those under way keep the route that they have."""
        self._config, self._jwks = config, jwks
        self._relays = {route.name: (route, relays[route.name]) for route in routes}
        self._by_prefix = {route.prefix: route for route in routes}
        self._parent_path_cards = _parent_path_cards(routes)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        # The path stays percent-encoded, so that an id stays one segment.
        path = request.rel_url.raw_path
        path = (_SLASHES.sub("/", path) if "//" in path else path).rstrip("/")
        try:
            response = await self._respond(request, path)
        except A2AError as error:  # No binding has claimed the request.
            if error.cause:
                log.warning("request failed", error=error.message, cause=error.cause)
            status, body = REST_1_0.error(None, error)
            response = web.Response(status=status, body=body, content_type="application/json")
            if status == 503:
                response.headers[hdrs.RETRY_AFTER] = "1"
        if not response.prepared:  # The others have left already.
            self._add_common_headers(request, response)
        return response

    async def health(self, request: web.BaseRequest, path: str) -> web.Response:
        """An agent that is down makes the bridge unready only for a probe that names its route."""
        if path == "/readyz":
            for name in set(request.query.getall("route", ())):
                if name not in self._relays:
                    return web.json_response({"status": "no such route"}, status=404)
                if not self.is_stopping and not await self.is_agent_up(name):
                    return web.json_response({"status": "agent down", "route": name}, status=503)
            if self.is_stopping:
                return web.json_response({"status": "stopping"}, status=503)
        return web.json_response({"status": "ok"})

    async def _respond(self, request: web.BaseRequest, path: str) -> web.StreamResponse:
        if path in HEALTH_PATHS:
            return await self.health(request, path)
        if self._config.cors.origins and cors.is_preflight(request):
            return web.Response(status=204)
        if path == JWKS_PATH and self._jwks:
            return web.json_response(self._jwks)
        if request.path.startswith(RELAY_PATH):
            name, _, token = request.path.removeprefix(RELAY_PATH).partition("/")
            if name in self._relays:
                return await handle_relay_post(*self._relays[name], token, request)
            if request.method == "POST":
                raise no_such_route(name, self._stats)
        # A load balancer that has dropped this replica may still send a call on an old connection.
        if self.is_stopping and request.protocol not in self.connections_at_stop:
            raise errors.SHUTTING_DOWN("The bridge is stopping")
        route, path = self._route_of(path)
        is_card = path.endswith(WELL_KNOWN) and request.method in ("GET", "HEAD")
        verb, below = ("POST", "") if is_card else (request.method, path)
        query, stated = request.rel_url.raw_query_string, request.headers.get(VERSION_HEADER, "")
        if (located := route.negotiator.locate(verb, below, query, stated)) is None:
            where = route.prefix + WELL_KNOWN[0]
            raise errors.NO_SUCH_PATH(f"This is no A2A call. The agent's card is at {where}")
        edge = HttpEdge(route, request, located, self._add_common_headers)
        if is_card:
            tenant = unquote(path.rpartition("/.well-known/")[0][1:])
            is_public_url = self._config.public_url is not None
            return await card_response(route, edge, request, tenant, is_public_url=is_public_url)
        try:
            await handle(route, edge)
        except ConnectionError:
            return web.Response(status=499)  # Nobody is left to read it.
        finally:
            edge.close()
        assert edge.response is not None
        return edge.response

    def _route_of(self, path: str) -> tuple[Route, str]:
        """The route with the longest prefix, and the path below that."""
        if route := self._parent_path_cards.get(path):
            return route, WELL_KNOWN[0]
        prefix = path
        while prefix and prefix not in self._by_prefix:
            prefix = prefix.rpartition("/")[0]
        if prefix not in self._by_prefix or path.startswith(RELAY_PATH):
            raise errors.NO_SUCH_PATH("No route has this path")
        return self._by_prefix[prefix], path.removeprefix(prefix)

    def _add_common_headers(self, request: web.BaseRequest, response: web.StreamResponse) -> None:
        response.headers.add(hdrs.VIA, "1.1 a2a-bridge")
        if response.status == 415 and has_unknown_coding(request):  # RFC 9110, 15.5.16
            response.headers[hdrs.ACCEPT_ENCODING] = ACCEPTED_CODINGS
        if origins := self._config.cors.origins:
            cors.add_cors(request, response, origins)
        # A request that was not read to its end leaves the connection unusable.
        if self.is_stopping or not request.content.is_eof():
            response.force_close()
            response.headers[hdrs.CONNECTION] = "close"


def _parent_path_cards(routes: list[Route]) -> dict[str, Route]:
    """JavaScript clients drop a URL's last segment unless a slash follows it.

    Where only one route can be meant, its card is served at the path that they then ask for.
    """
    parents = Counter(route.prefix.rpartition("/")[0] for route in routes)
    taken = {route.prefix for route in routes}
    return {
        parent + name: route
        for route in routes
        if parents[parent := route.prefix.rpartition("/")[0]] == 1 and parent not in taken
        for name in WELL_KNOWN
    }
