"""Where a client's gRPC calls must go."""

from typing import NamedTuple

from tests.support.process import free_port

from .sdks import route_name


class GrpcTarget(NamedTuple):
    address: str
    tenant: str | None = None


class BridgeListeners:
    """The bridge's gRPC listeners: one that all routes share, and one for each route alone."""

    def __init__(self, agents, http_port):
        ports = set()
        while len(ports) <= len(agents):
            ports |= {free_port()} - {http_port}
        self.shared, *own = (f"127.0.0.1:{port}" for port in ports)
        self.own = dict(zip(agents, own, strict=True))

    def reaching(self, agent):
        return {self.shared, self.own[agent]}

    def target(self, pair):
        """A 0.3 call has no tenant by which to name its route."""
        if pair.client.sdk.version == "1.0":
            return GrpcTarget(self.shared, route_name(pair.agent))
        return GrpcTarget(self.own[pair.agent])
