"""A route that lends the bridge's credentials to its callers must say who they may be."""

from ipaddress import ip_address

from a2a_bridge.config.models import Config, RouteConfig
from a2a_bridge.config.values import host_and_port

_FAULT = (
    "lends its credentials for the agent to whoever can reach {address}, so it must say who may "
    "call: set auth, caller_header with trusted_proxies, or tls.client_ca_file. "
    "To let anyone call, set auth: none"
)


def lending_faults(config: Config) -> list[str]:
    return [
        f"routes[{index}]: {_FAULT.format(address=address)}"
        for index, route in enumerate(config.routes)
        if (address := open_address(config, route))
        and not (route.caller_header and config.trusted_proxies)
    ]


def open_address(config: Config, route: RouteConfig) -> str | None:
    """Where other hosts could borrow the route's credentials, unless `caller_header` stops them."""
    if not route.lends_credentials or route.auth or (config.tls and config.tls.client_ca_file):
        return None
    return None if _is_loopback(config.listen) else config.listen


def _is_loopback(address: str) -> bool:
    host, _ = host_and_port(address)
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
