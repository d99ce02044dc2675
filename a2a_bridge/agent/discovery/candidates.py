"""Where an agent's card and endpoint may be, likeliest first. Never on a host that it names."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from yarl import URL

from a2a_bridge.agent.transport import GRPC_SCHEMES
from a2a_bridge.config import RouteConfig, exact_url
from a2a_bridge.config.grpc import NEEDS_GRPC_EXTRA, has_grpc_extra
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings import GRPC, Binding, JsonRpc, Rest
from a2a_bridge.protocol.cards import WELL_KNOWN, Card, Interface
from a2a_bridge.protocol.registry import DEFAULT_VERSION, NEWEST, bindings_named, versions_to_try

_MAX_INTERFACES = 8
_ORDER = {JsonRpc.name: 0, Rest.name: 1}
_TLS_SCHEMES = ("https", "grpcs")

_Endpoints = Iterator[tuple[URL, Interface]]


class Candidate(NamedTuple):
    endpoint: URL
    binding: Binding
    tenant: str
    advertised_version: str = ""


def card_urls(route: RouteConfig) -> list[URL]:
    upstream = exact_url(route.url)
    if route.agent.card_url:
        return [upstream.join(exact_url(route.agent.card_url))]
    bases = dict.fromkeys([upstream.raw_path.rstrip("/"), ""])
    paths = [base + name for base in bases for name in WELL_KNOWN]
    return [upstream.with_path(path, encoded=True, keep_query=True) for path in paths]


def candidates(route: RouteConfig, card: Card | None) -> list[Candidate]:
    """The first is what the card and the config claim. The rest allow for a card that is wrong."""
    found = _in_each_version(route, card, _http_endpoints(route, card))
    if needs_grpc(route, card):
        if not has_grpc_extra():
            raise errors.AGENT_FAILED(f"The agent speaks only gRPC, which {NEEDS_GRPC_EXTRA}")
        return grpc_candidates(route, card) + found
    return found


def grpc_candidates(route: RouteConfig, card: Card | None) -> list[Candidate]:
    """They are kept apart, since trying one imports grpcio."""
    return _in_each_version(route, card, _grpc_endpoints(route, card))


def needs_grpc(route: RouteConfig, card: Card | None) -> bool:
    offered = {one.binding for one in card.interfaces} if card else set()
    is_all = GRPC in offered and offered.isdisjoint(_ORDER) and route.agent.binding == "auto"
    return is_all or route.agent.binding == GRPC.lower()


def claimed_candidates(
    route: RouteConfig, card: Card | None, *, with_grpc: bool
) -> list[Candidate]:
    """Only the interfaces that the card lists, each in the version that it states."""
    found = (
        _candidate(route, endpoint, one, one.version or DEFAULT_VERSION)
        for endpoint, one in chain(
            _http_endpoints(route, card), _grpc_endpoints(route, card) if with_grpc else ()
        )
        if card and one in card.interfaces and route.agent.version in ("auto", one.version)
    )
    return list(dict.fromkeys(filter(None, found)))


def _in_each_version(
    route: RouteConfig, card: Card | None, endpoints: _Endpoints
) -> list[Candidate]:
    found = (
        _candidate(route, endpoint, one, version)
        for endpoint, one in endpoints
        for version in _versions(route, card, one.version)
    )
    return list(dict.fromkeys(filter(None, found)))


def _candidate(route: RouteConfig, endpoint: URL, one: Interface, version: str) -> Candidate | None:
    if route.agent.binding not in ("auto", one.binding.lower()):
        return None
    bindings = bindings_named(one.binding, route.agent.rest_base64)
    if version not in bindings:
        return None
    if not bindings[version].dialect.traits.has_tenants:
        return Candidate(endpoint, bindings[version], "")
    return Candidate(endpoint, bindings[version], one.tenant, one.advertised_version)


def _versions(route: RouteConfig, card: Card | None, claimed: str) -> list[str]:
    if route.agent.version != "auto":
        return [route.agent.version]
    looks_oldest = bool(card and card.has_0_1_marks)
    return versions_to_try(claimed, has_card=card is not None, looks_oldest=looks_oldest)


def names_endpoint_under(upstream: URL, card: Card) -> bool:
    return any(_rebased_on(upstream, one.url) for one in card.interfaces)


def _http_endpoints(route: RouteConfig, card: Card | None) -> _Endpoints:
    upstream = exact_url(route.url)
    pinned = upstream.join(exact_url(route.agent.endpoint)) if route.agent.endpoint else None
    usable = [one for one in card.interfaces if one.binding in _ORDER] if card else []
    usable.sort(
        key=lambda one: (_ORDER[one.binding], one.version != NEWEST, one.advertised_version)
    )
    if pinned:
        usable.sort(key=lambda one: not _has_path_of(pinned, one.url))
    endpoints = [
        (pinned or _rebased_on(upstream, one.url), one) for one in usable[:_MAX_INTERFACES]
    ]
    claim = usable[0] if usable else Interface("", "", "")
    endpoints += [(pinned or upstream, claim._replace(binding=name)) for name in _ORDER]
    return ((endpoint, one) for endpoint, one in endpoints if endpoint is not None)


def _grpc_endpoints(route: RouteConfig, card: Card | None) -> _Endpoints:
    """The SDKs' gRPC servers have a port of their own, which only the card can tell."""
    if not has_grpc_extra():
        return
    upstream = exact_url(route.url)
    claimed = [one for one in card.interfaces if one.binding == GRPC] if card else []
    claimed.sort(key=lambda one: one.version != NEWEST)
    claim = claimed[0] if claimed else Interface("", GRPC, "")
    if route.agent.binding == GRPC.lower() and route.agent.endpoint:
        yield _grpc_endpoint(upstream.join(exact_url(route.agent.endpoint))), claim
        return
    for one in claimed[:_MAX_INTERFACES]:
        with suppress(ValueError):
            address = URL(one.url if "://" in one.url else f"//{one.url}")
            address = URL(f"/{address.path}") if address.scheme == "dns" else address
            is_secure = (address.scheme or upstream.scheme) in _TLS_SCHEMES
            port = address.port or 443
            yield _grpc_endpoint(upstream.with_port(port), is_secure=is_secure), one
    if route.agent.binding == GRPC.lower() and not claimed:
        yield _grpc_endpoint(upstream), claim


def _grpc_endpoint(url: URL, *, is_secure: bool | None = None) -> URL:
    is_secure = url.scheme in _TLS_SCHEMES if is_secure is None else is_secure
    return URL.build(scheme=GRPC_SCHEMES[is_secure], host=url.host or "", port=url.port)


def _has_path_of(endpoint: URL, claimed: str) -> bool:
    url = _rebased_on(endpoint.origin(), claimed)
    return url is not None and url.raw_path.rstrip("/") == endpoint.raw_path.rstrip("/")


def _rebased_on(upstream: URL, claimed: str) -> URL | None:
    """The claimed URL's path on the upstream's origin, if that lies under the upstream."""
    base = upstream.with_path(upstream.raw_path.rstrip("/") + "/", encoded=True)
    try:
        path, query = _path_and_query(claimed)
        query = query or upstream.raw_query_string
        endpoint = base.join(URL.build(path=path, query_string=query, encoded=True))
    except ValueError:
        return None
    is_under = f"{endpoint.raw_path}/".startswith(base.raw_path) and ".." not in endpoint.parts
    return endpoint if is_under and endpoint.raw_authority == upstream.raw_authority else None


def _path_and_query(claimed: str) -> tuple[str, str]:
    """Cards also write relative paths, and hosts with no scheme."""
    has_bare_host = "//" not in claimed and any(mark in claimed.partition("/")[0] for mark in ":.")
    url = exact_url(f"//{claimed}" if has_bare_host and claimed[0] != "." else claimed)
    return "/" + url.raw_path.lstrip("/") if url.absolute else url.raw_path, url.raw_query_string
