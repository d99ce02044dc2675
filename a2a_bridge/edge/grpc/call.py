"""One gRPC call as the pipeline's `Edge`: its message in, and a message, stream or status out."""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from functools import lru_cache
from time import monotonic
from typing import Any
from urllib.parse import unquote

import grpc
from multidict import CIMultiDict
from yarl import URL

from a2a_bridge.agent.buffers import BUFFERS, SMALL_BYTES
from a2a_bridge.agent.grpc.metadata import Metadata, as_headers, as_metadata
from a2a_bridge.agent.timers import Deadline
from a2a_bridge.agent.transport import Reply
from a2a_bridge.config import Config, host_and_port
from a2a_bridge.config.values import ANY_HOST
from a2a_bridge.edge import headers
from a2a_bridge.edge.failures import too_large, too_slow
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings import CallerRequest
from a2a_bridge.protocol.bindings.grpc import trailer
from a2a_bridge.protocol.bindings.grpc.status import Status, write_status
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call
from a2a_bridge.protocol.losses import count_loss
from a2a_bridge.webhooks.urls import shows_relay

Context = grpc.aio.ServicerContext[bytes, bytes]

# With an error's text and details, this stays under the 8 kB of metadata that clients accept.
_METADATA_BYTES, _ERROR_METADATA_BYTES = 7000, 600
_ENTRY_BYTES = 32  # HTTP/2 counts this much for each entry, beside its key and value.


class GrpcEdge:
    """A reply is left in `reply`, and grpcio sends it with the status when the handler returns."""

    route: Route

    def __init__(self, context: Context, request: CallerRequest, config: Config) -> None:
        self.request = request
        self.headers = as_headers(context.invocation_metadata())
        self.peer = _host_of(context.peer())
        self.reply: bytes | None = None
        self._context, self._config = context, config
        self._body: bytes | None = None
        self._call: Call | None = None
        self._passes_through = False
        self._initial_metadata: Metadata | None = None
        if (seconds := context.time_remaining()) is not None:
            request.deadline = monotonic() + seconds

    def headers_for_agent(self) -> CIMultiDict[str]:
        return headers.for_agent(self.headers)

    def api_key(self, location: str, name: str) -> str:
        """gRPC has no query, and the SDKs put no cookie in its metadata."""
        return self.headers.get(name, "") if location == "header" else ""

    def certificate(self) -> bytes:
        shown = self._context.auth_context().get("x509_pem_cert", ())
        return b"".join(ssl.PEM_cert_to_DER_cert(pem.decode()) for pem in shown)

    def base_url(self) -> str:
        """grpcio does not show which name the caller has dialled."""
        config = self._config
        if config.public_url:
            return config.public_url
        host, port = host_and_port(config.listen)
        if host in ANY_HOST:
            listener = self.route.settings.grpc or config.grpc
            public = listener and listener.public_address
            host = host_and_port(public)[0] if public else _address_towards(self.peer)
        return str(URL.build(scheme="https" if config.tls else "http", host=host, port=port))

    async def receive(self, seconds: float) -> bytes:
        try:
            with Deadline(seconds):
                body: object = await self._context.read()
        except TimeoutError:
            raise too_slow(seconds) from None
        if type(body) is not bytes:  # grpcio has refused it for its size, or there was none.
            raise errors.INVALID_REQUEST("The call holds no message within limits.body_bytes")
        self._body = body
        return body

    async def read_body(self, limit: int) -> bytes:
        if self._body is None:
            await self.receive(self.route.settings.timeouts.request)
        body, self._body = self._body or b"", None
        if len(body) > limit:
            raise too_large(limit)
        if len(body) > SMALL_BYTES:
            await BUFFERS.for_request().grow_request(len(body))
        return body

    async def send_reply(self, body: bytes, agent_headers: Mapping[str, str] | None) -> None:
        # Some SDKs look for the activated extensions before the message, and others after it.
        if agent_headers and (metadata := self._metadata(agent_headers, _METADATA_BYTES)):
            await self._write(self._context.send_initial_metadata(metadata))
            self._context.set_trailing_metadata(metadata)
        self.reply = body
        if len(body) > SMALL_BYTES:
            self._count_until_sent(len(body))

    async def pass_reply(self, reply: Reply) -> None:
        await self.send_reply(reply.body, reply.headers)

    def expect_stream(self, call: Call, *, passes_through: bool) -> None:
        self._call, self._passes_through = call, passes_through

    async def send_events(self, events: list[bytes]) -> None:
        if self._initial_metadata is None and self._call:
            self._initial_metadata = self._metadata(self._call.reply_headers, _METADATA_BYTES)
            await self._write(self._context.send_initial_metadata(self._initial_metadata))
        for event in events:
            with BUFFERS.holding(len(event) if len(event) > SMALL_BYTES else 0):
                await self._write(self._context.write(event))

    async def end_stream(self) -> None:
        assert self._call
        self._context.set_trailing_metadata(
            self._metadata(self._call.reply_headers, _METADATA_BYTES)
        )

    async def send_error(self, error: A2AError) -> None:
        own = error.grpc_status if self._passes_through or error.verbatim else None
        if not isinstance(own, Status) or shows_relay(own.message.encode() + own.details):
            own = write_status(error, self.request.binding.version)
        details = [(trailer.KEY, own.details)] if own.details else []
        metadata = self._metadata(error.headers, _ERROR_METADATA_BYTES)
        self._context.set_trailing_metadata([*metadata, *details])
        self._context.set_code(grpc.StatusCode[own.code])
        self._context.set_details(own.message)

    def close(self) -> None:
        self._call = self._body = None

    def _metadata(self, agent_headers: Mapping[str, str] | None, bytes_left: int) -> Metadata:
        if not agent_headers:
            return []
        kept: Metadata = []
        extension_header = self.request.binding.dialect.extension_header
        for key, value in as_metadata(headers.translated(agent_headers, extension_header)):
            if (size := len(key) + len(value) + _ENTRY_BYTES) > bytes_left:
                count_loss("header")
            else:
                kept.append((key, value))
                bytes_left -= size
        return kept

    async def _write(self, writing: Any) -> None:
        try:
            with Deadline(self.route.settings.timeouts.stream_idle):
                await writing
        except (grpc.aio.BaseError, TimeoutError):
            raise ConnectionResetError from None

    def _count_until_sent(self, size: int) -> None:
        """The handler's task goes on to send the reply. A caller has timeouts.request for a MiB."""
        task, allocation = asyncio.current_task(), BUFFERS.holding(size)
        assert task
        seconds = self.route.settings.timeouts.request * (1 + size // 2**20)
        timer = asyncio.get_running_loop().call_later(seconds, task.cancel)
        task.add_done_callback(lambda _: timer.cancel())
        task.add_done_callback(lambda _: allocation.resize(0))


@lru_cache(maxsize=1024)
def _host_of(peer: str) -> str:
    """grpcio writes a peer as ipv4:10.0.0.1:5000, or as ipv6:%5B::1%5D:5000."""
    return unquote(peer).partition(":")[2].rpartition(":")[0].strip("[]")


def _address_towards(peer: str) -> str:
    """Connecting a datagram socket sends nothing, but picks the address that the peer sees."""
    with socket.socket(
        socket.AF_INET6 if ":" in peer else socket.AF_INET, socket.SOCK_DGRAM
    ) as own:
        own.connect((peer, 9))
        return str(own.getsockname()[0])
