"""All that one config makes: the routes, and the way to them from a path."""

import re
from collections import Counter
from collections.abc import Awaitable
from urllib.parse import unquote

import structlog
from aiohttp import hdrs, web

from a2a_bridge.config import Config
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings.negotiation import VERSION_HEADER, major_minor, service_parameters
from a2a_bridge.protocol.cards import WELL_KNOWN
from a2a_bridge.protocol.cards.signing import CardSigner
from a2a_bridge.server.exchange import Exchange, new_call
from a2a_bridge.server.outlet import Outlet
from a2a_bridge.server.proxies import Proxies
from a2a_bridge.server.relay import no_such_route, notified
from a2a_bridge.server.route import Route
from a2a_bridge.server.stats import Stats
from a2a_bridge.store import State
from a2a_bridge.webhooks import RELAY_PATH

log = structlog.get_logger()

JWKS_PATH = "/.well-known/jwks.json"
_SHARED_BY_ROUTES = ("public_url", "trusted_proxies", "push", "signing")
_SLASHES = re.compile("//+")


class Site:
    def __init__(
        self, config: Config, state: State, stats: Stats, outlet: Outlet, old: "Site | None" = None
    ) -> None:
        self.config = config
        self._stats = stats
        self._signer = _signer_for(config)
        proxies, kept = Proxies(config), old._unchanged_in(config) if old else {}
        self.routes: dict[str, Route] = {
            one.name: kept.get(one.name)
            or Route(config, one, state, stats.routes[one.name], proxies, outlet, self._signer)
            for one in config.routes
        }
        self._by_prefix = {route.prefix: route for route in self.routes.values()}
        self._stray_cards = _stray_cards(list(self.routes.values()))
        _warn_of_risks(config)

    def _unchanged_in(self, new: Config) -> dict[str, Route]:
        """The routes that keep their connections, feeds and queues. Key files may have changed."""
        is_same = all(getattr(new, key) == getattr(self.config, key) for key in _SHARED_BY_ROUTES)
        if not is_same or new.signing:
            return {}
        return {
            name: route
            for name, route in self.routes.items()
            if route.settings in new.routes and not route.settings.agent.tls
        }

    def listen_at(self, address: tuple[str, int]) -> None:
        for route in self.routes.values():
            route.relay_urls.listener = address

    def handle(self, request: web.BaseRequest, path: str) -> Awaitable[web.StreamResponse]:
        """Raises `A2AError` for a request that no binding has claimed."""
        if request.path.startswith(RELAY_PATH):
            name, _, token = request.path.removeprefix(RELAY_PATH).partition("/")
            if name in self.routes:
                return notified(self.routes[name], token, request)
            if request.method == "POST":
                raise no_such_route(name, self._stats)
        elif path == JWKS_PATH and self._signer:
            return _public_keys(self._signer)
        elif route := self._stray_cards.get(path):
            return _on_route(route, request, WELL_KNOWN[0])
        elif route := self._route_of(path):
            return _on_route(route, request, path.removeprefix(route.prefix))
        raise errors.NO_SUCH_PATH("No route has this path")

    def _route_of(self, path: str) -> Route | None:
        while path and path not in self._by_prefix:
            path = path.rpartition("/")[0]
        return self._by_prefix.get(path)


def _stray_cards(routes: list[Route]) -> dict[str, Route]:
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


def _signer_for(config: Config) -> CardSigner | None:
    if config.signing is None:
        return None
    pem, algorithm = config.signing.key
    return CardSigner(pem, algorithm, config.signing.key_id, f"{config.public_url}{JWKS_PATH}")


def path_of(request: web.BaseRequest) -> str:
    """Still percent-encoded, so that an id stays one segment, and with no spare slashes."""
    path = request.rel_url.raw_path
    return (_SLASHES.sub("/", path) if "//" in path else path).rstrip("/")


async def _public_keys(signer: CardSigner) -> web.Response:
    return web.json_response(signer.jwks)


def _on_route(route: Route, request: web.BaseRequest, path: str) -> Awaitable[web.StreamResponse]:
    if hdrs.VIA in request.headers:  # before discovery, which in a loop would wait for itself
        route.agent.upstream.via.onward(request.headers)
    stated, query = request.headers.get(VERSION_HEADER, ""), request.rel_url.raw_query_string
    in_query, extensions, query = service_parameters(query) if query else ("", (), "")
    version = major_minor(stated or in_query)
    if path.endswith(WELL_KNOWN) and request.method in ("GET", "HEAD"):
        caller = new_call(route, request, query, None, same_body=False)
        tenant = unquote(path.rpartition("/.well-known/")[0][1:])
        return route.cards.respond(
            request, caller, route.proxies.base_url(request), version, tenant
        )
    if incoming := route.negotiator.locate(request.method, path, query, version):
        incoming.extensions = extensions
        return Exchange(route, request, incoming, version).run()
    raise errors.NO_SUCH_PATH(
        f"This is no A2A call. The agent's card is at {route.prefix}{WELL_KNOWN[0]}"
    )


def _warn_of_risks(config: Config) -> None:
    for route in config.routes:
        if route.agent.headers or (route.agent.tls and route.agent.tls.cert_file):
            log.warning(
                "the route lends the agent's credentials to whoever can reach the bridge",
                route=route.name,
            )
        if route.caller_header and not config.trusted_proxies:
            log.warning("caller_header has no effect without trusted_proxies", route=route.name)
    if config.store and not (config.push.relay_url or config.public_url):
        log.warning("with Redis, webhooks need push.relay_url or public_url, and neither is set")
