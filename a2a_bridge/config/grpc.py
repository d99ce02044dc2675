"""The `grpc` key, at the top of the config and in a route."""

from functools import cache
from importlib.util import find_spec
from typing import Self

from pydantic import model_validator

from a2a_bridge.config import values as v
from a2a_bridge.config.section import Section

NEEDS_GRPC_EXTRA = "needs the package's `grpc` extra: pip install 'a2a-version-bridge[grpc]'"


@cache
def has_grpc_extra() -> bool:
    return all(map(find_spec, ("grpc", "grpc_health", "grpc_reflection", "a2a")))


class GrpcConfig(Section):
    listen: v.Address
    public_address: v.PublicAddress | None = None
    """Its HOST:PORT in cards. Default: the host that a card is fetched from, and its own port."""

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if not has_grpc_extra():
            raise ValueError(NEEDS_GRPC_EXTRA)
        if not v.host_and_port(self.listen)[1]:
            raise ValueError("listen must name a port, since cards give it to callers")
        return self
