"""Serves both versions' services on one address, with health and reflection."""

from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from yarl import URL

from a2a_bridge.agent.grpc.channels import IDLE_SECONDS, METADATA_LIMITS
from a2a_bridge.config import ConfigError, host_and_port
from a2a_bridge.config.models import ListenerTls
from a2a_bridge.protocol.bindings.grpc.methods import SERVICES

_NAMES = [service.full_name for service in SERVICES.values()]
# A message a little past the limit is read, so that its error can name the key to change.
_MARGIN_BYTES = 2**20


class GrpcListener:
    def __init__(
        self,
        handlers: list[grpc.GenericRpcHandler],
        address: str,
        body_bytes: int,
        tls: ListenerTls | None,
    ) -> None:
        self.body_bytes = body_bytes
        options = METADATA_LIMITS | {
            "grpc.max_receive_message_length": min(body_bytes + _MARGIN_BYTES, 2**31 - 1),
            "grpc.so_reuseport": 0,  # With it, a port that is taken would be shared silently.
            # gRPC has no heartbeat but the ping, so callers may send it on a quiet stream.
            "grpc.http2.max_ping_strikes": 0,
            "grpc.keepalive_time_ms": 60_000,
            "grpc.max_connection_idle_ms": IDLE_SECONDS * 1000,
            # grpcio would cancel the calls of a burst past the first thousand.
            "grpc.server.max_pending_requests": 2**20,
            "grpc.server.max_pending_requests_hard_limit": 2**20,
        }
        self._server = grpc.aio.server(handlers=handlers, options=list(options.items()))
        self._health = health.aio.HealthServicer()
        self._renewed: list[grpc.ServerCertificateConfiguration] = []
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = [*_NAMES, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server)
        self._bind(address, tls)

    async def start(self) -> None:
        for name in _NAMES:
            await self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        await self._server.start()

    def renew(self, tls: ListenerTls) -> None:
        self._renewed[:] = [_certificates(tls)]

    async def stop(self, seconds: float) -> None:
        """Takes no more calls, and gives those under way this long. A shorter time may follow."""
        await self._health.enter_graceful_shutdown()
        await self._server.stop(seconds)

    def _bind(self, address: str, tls: ListenerTls | None) -> None:
        host, port = host_and_port(address)
        target = URL.build(host=host, port=port).raw_authority
        try:
            if tls is None:
                self._server.add_insecure_port(target)
                return
            fetch: Any = self._take_renewed  # The stubs do not allow the None that grpcio does.
            credentials = grpc.dynamic_ssl_server_credentials(
                _certificates(tls), fetch, require_client_authentication=bool(tls.client_ca_file)
            )
            self._server.add_secure_port(target, credentials)
        except RuntimeError:
            problem = "the address is in use, or is not this machine's"
            raise ConfigError([f"cannot listen on {target} for gRPC: {problem}"]) from None

    def _take_renewed(self) -> grpc.ServerCertificateConfiguration | None:
        """grpcio asks this from its own thread at each handshake. None keeps what it has."""
        return self._renewed.pop() if self._renewed else None


def _certificates(tls: ListenerTls) -> grpc.ServerCertificateConfiguration:
    pair = tls.key_file.read_bytes(), tls.cert_file.read_bytes()
    authority = tls.client_ca_file.read_bytes() if tls.client_ca_file else None
    return grpc.ssl_server_certificate_configuration([pair], authority)
