"""What carries bytes to an agent and back. It reads no dialect and no hub value."""

from collections.abc import Awaitable, Mapping
from typing import NamedTuple, Protocol

from yarl import URL

from a2a_bridge.config import Timeouts
from a2a_bridge.protocol import sse
from a2a_bridge.protocol.bindings import AgentRequest
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import SENDS, STREAMS, Call, Operation

GRPC_SCHEMES = ("grpc", "grpcs")  # An endpoint has one of these if it is called over gRPC.


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    error: A2AError | None = None  # gRPC states it beside the body. `status` is then its kind's.


class EventSource(Protocol):
    """An agent's open stream. Whoever gets one must close it."""

    is_open: bool

    @property
    def headers(self) -> Mapping[str, str]: ...

    async def read(self) -> list[sse.Frame]:
        """The events that the next read of the socket completes, which may be none."""

    def close(self) -> None: ...


class Transport(Protocol):
    @property
    def failure(self) -> A2AError | None:
        """Why the latest request got no answer."""

    def send(
        self, endpoint: URL, request: AgentRequest, call: Call
    ) -> Awaitable[Reply | EventSource]:
        """The whole reply, or the start of a stream. `call` gives headers, query and operation."""

    async def close(self) -> None: ...


def timeouts_by_operation(timeouts: Timeouts) -> dict[Operation | None, tuple[str, float]]:
    """The key and the seconds that bound each answer. Messages and streams get the long one."""
    long, short = ("reply", timeouts.reply), ("request", timeouts.request)
    short = short if timeouts.request <= timeouts.reply else long
    return dict.fromkeys(Operation, short) | dict.fromkeys([None, *SENDS, *STREAMS], long)
