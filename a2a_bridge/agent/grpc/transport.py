"""gRPC to one agent, as bytes in and bytes out. grpcio's exceptions end here."""

import asyncio
from contextlib import suppress
from functools import cache
from itertools import chain
from time import monotonic
from typing import Any

import grpc
from multidict import CIMultiDict
from yarl import URL

from a2a_bridge.agent.buffers import BUFFERS, SMALL_BYTES
from a2a_bridge.agent.grpc.channels import RECONNECT_SECONDS, open_channel
from a2a_bridge.agent.grpc.metadata import as_headers, as_metadata
from a2a_bridge.agent.timers import Deadline
from a2a_bridge.agent.transport import EventSource, Reply, timeouts_by_operation
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors, sse
from a2a_bridge.protocol.bindings import AgentRequest
from a2a_bridge.protocol.bindings.grpc import trailer
from a2a_bridge.protocol.bindings.grpc.methods import VERSION_OF_PATH
from a2a_bridge.protocol.bindings.grpc.status import Status, read_status
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import READS, STREAMS, Call, Operation
from a2a_bridge.protocol.registry import NEWEST

_DOWN = grpc.ChannelConnectivity.TRANSIENT_FAILURE
_NO_ANSWER = (errors.AGENT_FAILED, errors.AGENT_TIMEOUT)


class GrpcTransport:
    def __init__(self, route: RouteConfig, via: str) -> None:
        self.failure: A2AError | None = None
        self._route, self._via = route, via
        self._timeout_of = timeouts_by_operation(route.timeouts)
        # A subscription has no headers until its first event, which may be long in coming.
        self._timeout_of[Operation.SUBSCRIBE] = "stream_idle", route.timeouts.stream_idle
        self._channels: dict[URL, grpc.aio.Channel] = {}
        self._method = cache(self._new_method)

    async def close(self) -> None:
        for channel in self._channels.values():
            await channel.close()

    async def send(self, endpoint: URL, request: AgentRequest, call: Call) -> Reply | EventSource:
        operation, path, size = call.operation, request.path, len(request.body or b"")
        assert operation
        method, channel = self._method(endpoint, path, operation in STREAMS)
        if channel.get_state() is _DOWN:  # The agent may be back since the channel last tried.
            with suppress(TimeoutError):
                async with asyncio.timeout(2 * RECONNECT_SECONDS):
                    await channel.wait_for_state_change(_DOWN)
        metadata = as_metadata(call.headers)
        if "Via" not in call.headers:
            metadata.append(("via", self._via))
        name, seconds = self._timeout_of[operation]
        left = call.deadline - monotonic()
        limit = left if operation in STREAMS else min(left, seconds)
        timeout = limit if limit < 10**9 else None
        rpc = method(request.body, metadata=grpc.aio.Metadata(*metadata), timeout=timeout)
        del request  # Its body may be large, and so may the reply.
        try:
            if operation in STREAMS:
                answer: Reply | EventSource = await self._open(rpc, operation, path, seconds)
            else:
                body = await rpc
                given = chain(await rpc.initial_metadata(), await rpc.trailing_metadata())
                answer = Reply(200, as_headers(given), body)
        except grpc.aio.AioRpcError as ended:
            is_connected = channel.get_state() is grpc.ChannelConnectivity.READY
            error = _to_a2a_error(ended, operation, path, is_connected=is_connected)
            if error.kind is errors.AGENT_TIMEOUT and seconds < left:
                error = _silent(name, seconds)
            if error.kind in _NO_ANSWER and not error.from_agent:
                self.failure = error
                raise error from None
            answer = Reply(error.status or error.kind.http[NEWEST], error.headers or {}, b"", error)
        except TimeoutError:
            self.failure = _silent(name, seconds)
            raise self.failure from None
        self.failure = None
        if size > SMALL_BYTES and operation not in READS:
            BUFFERS.request_sent()
        return answer

    async def _open(self, rpc: Any, operation: Operation, path: str, seconds: float) -> EventSource:
        """Servers send their headers only with the first event, and an early error with none."""
        try:
            with Deadline(seconds):
                first = await rpc.read()
            headers = as_headers(await rpc.initial_metadata())
        except BaseException:
            rpc.cancel()
            raise
        idle = self._route.timeouts.stream_idle
        return _MessageSource(rpc, first, headers, operation, path, idle)

    def _new_method(self, endpoint: URL, path: str, streams: bool) -> tuple[Any, grpc.aio.Channel]:
        if (channel := self._channels.get(endpoint)) is None:
            channel = self._channels[endpoint] = open_channel(endpoint, self._route)
        return (channel.unary_stream if streams else channel.unary_unary)(path), channel


class _MessageSource:
    """gRPC gives one message at a time, and reads ahead only as far as its flow control allows."""

    def __init__(
        self,
        rpc: Any,
        first: Any,
        headers: CIMultiDict[str],
        operation: Operation,
        path: str,
        idle: float,
    ) -> None:
        self.headers, self.is_open = headers, True
        self._rpc, self._unread = rpc, [first]
        self._operation, self._path, self._idle = operation, path, idle

    async def read(self) -> list[sse.Frame]:
        try:
            with Deadline(self._idle):
                message = self._unread.pop() if self._unread else await self._rpc.read()
        except grpc.aio.AioRpcError as ended:
            error = _to_a2a_error(ended, self._operation, self._path, is_connected=True)
            raise error.mark(is_between_events=error.kind in _NO_ANSWER) from None
        except TimeoutError:
            raise _silent("stream_idle", self._idle).mark(is_between_events=True) from None
        if type(message) is bytes:
            return [(message, b"")]
        self.is_open = False
        self.headers.extend(as_headers(await self._rpc.trailing_metadata()))
        return []

    def close(self) -> None:
        self._rpc.cancel()


def _to_a2a_error(
    ended: grpc.aio.AioRpcError, operation: Operation, path: str, *, is_connected: bool
) -> A2AError:
    metadata = [*(ended.initial_metadata() or ()), *(ended.trailing_metadata() or ())]
    details = next((item for key, item in metadata if key == trailer.KEY), b"")
    status = Status(ended.code().name, ended.details() or "", details)
    error = read_status(status, VERSION_OF_PATH[path], operation, is_connected=is_connected)
    if error.from_agent:
        error.mark(grpc_status=status, headers=as_headers(metadata))
    return error


def _silent(timeout: str, seconds: float) -> A2AError:
    message = f"The agent was silent for longer than timeouts.{timeout} ({seconds:g} s)"
    return errors.AGENT_TIMEOUT(message)
