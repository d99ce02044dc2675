"""The gRPC interfaces of a route's card. Only those are listed that can reach the route."""

from yarl import URL

from a2a_bridge.config import Config, RouteConfig, host_and_port
from a2a_bridge.config.grpc import GrpcConfig
from a2a_bridge.config.values import ANY_HOST, is_loopback
from a2a_bridge.protocol.bindings import GRPC
from a2a_bridge.protocol.cards import Interface
from a2a_bridge.protocol.registry import bindings_named


class GrpcAddresses:
    def __init__(self, config: Config, route: RouteConfig) -> None:
        self._route = route
        self._shared = config.grpc
        self._is_default = config.default_route == route

    def interfaces(self, base_url: str, host: str, tenant: str) -> list[Interface]:
        """`host` is the request's own Host header, and `tenant` is the agent's."""
        route, found = self._route, []
        if not (self._shared or route.grpc):
            return []
        own, shared = (_address(one, base_url, host) for one in (route.grpc, self._shared))
        for version, binding in bindings_named(GRPC).items():
            if version not in route.versions:
                continue
            if shared and binding.dialect.traits.has_tenants:
                found.append(Interface(shared, GRPC, version, route.name))
            elif own or (shared and self._is_default):
                found.append(Interface(own or shared, GRPC, version, tenant))
        return found


def _address(listener: GrpcConfig | None, base_url: str, host: str) -> str:
    """Blank where this caller has no way to the listener that the bridge could know of."""
    if listener is None or listener.public_address:
        return (listener and listener.public_address) or ""
    reached, (bound, port) = URL(base_url), host_and_port(listener.listen)
    name = reached.host or ""
    is_behind_proxy = host and URL.build(scheme=reached.scheme, authority=host) != reached
    if is_behind_proxy or (is_loopback(bound) and not is_loopback(name)):
        return ""
    return URL.build(host=name if bound in ANY_HOST else bound, port=port).raw_authority
