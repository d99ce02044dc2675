"""A route that lends the bridge's credentials to its callers must say who they may be."""

from a2a_bridge.config.models import Config, RouteConfig
from a2a_bridge.config.values import host_and_port, is_loopback

_FAULT = (
    "lends its credentials for the agent to whoever can reach {address}, so it must say who may "
    "call: set auth, caller_header with trusted_proxies, or tls.client_ca_file. "
    "To let anyone call, set auth: none"
)


def lending_faults(config: Config) -> list[str]:
    return [
        f"routes[{index}]: {_FAULT.format(address=address)}"
        for index, route in enumerate(config.routes)
        if (address := exposed_listener(config, route))
        and not (route.caller_header and config.trusted_proxies)
    ]


def exposed_listener(config: Config, route: RouteConfig) -> str | None:
    """Where other hosts could borrow the route's credentials, unless `caller_header` stops them."""
    if not route.lends_credentials or route.auth or (config.tls and config.tls.client_ca_file):
        return None
    listeners = [one.listen for one in (config, route.grpc, config.grpc) if one]
    return next((one for one in listeners if not is_loopback(host_and_port(one)[0])), None)
