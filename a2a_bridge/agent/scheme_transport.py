"""One agent's transports as one. The scheme of an endpoint says which carries a request."""

from collections.abc import Awaitable

from yarl import URL

from a2a_bridge.agent.http.transport import HttpTransport
from a2a_bridge.agent.transport import GRPC_SCHEMES, EventSource, Reply, Transport
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol.bindings import AgentRequest
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call


class SchemeTransport:
    def __init__(self, route: RouteConfig, via: str) -> None:
        self._route, self._via = route, via
        self._http = HttpTransport(route, via)
        self._grpc: Transport | None = None
        self._latest: Transport = self._http

    @property
    def failure(self) -> A2AError | None:
        return self._latest.failure

    def send(
        self, endpoint: URL, request: AgentRequest, call: Call
    ) -> Awaitable[Reply | EventSource]:
        is_grpc = endpoint.scheme in GRPC_SCHEMES
        self._latest = (self._grpc or self._start_grpc()) if is_grpc else self._http
        return self._latest.send(endpoint, request, call)

    async def close(self) -> None:
        await self._http.close()
        if self._grpc:
            await self._grpc.close()

    def _start_grpc(self) -> Transport:
        """grpcio starts threads and takes memory, so only an agent that needs it imports it."""
        from a2a_bridge.agent.grpc.transport import GrpcTransport

        self._grpc = GrpcTransport(self._route, self._via)
        return self._grpc
