"""A gRPC caller of one version. A reply that is not exactly right raises WrongReply."""

import asyncio
import itertools
import time

import grpc
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from benchmarks.peers.checks import WrongReply, expect
from benchmarks.peers.protos import PROTOS, Protos
from benchmarks.peers.script import PLAIN, Script
from benchmarks.peers.versions import Version
from benchmarks.processes import GRPC_OPTIONS, HOST


class GrpcCaller:
    """Calls that are under way together share one connection, as gRPC's clients have it."""

    def __init__(self, port: int, version: Version) -> None:
        self._protos = protos = PROTOS[version]
        self._message_ids = (f"message-{number:028}" for number in itertools.count(1))
        self._metadata = (*protos.metadata, ("authorization", f"Bearer {'alice':x<64}"))
        self._channel = channel = grpc.aio.insecure_channel(f"{HOST}:{port}", GRPC_OPTIONS)
        types, service = protos.types, protos.service
        write = types.SendMessageRequest.SerializeToString
        self._send = channel.unary_unary(
            f"/{service}/SendMessage", write, types.SendMessageResponse.FromString
        )
        self._stream = channel.unary_stream(
            f"/{service}/SendStreamingMessage", write, types.StreamResponse.FromString
        )

    async def send(self, script: Script = PLAIN, file: str = "") -> str:
        """Returns the id of the new task."""
        request = self._protos.request(next(self._message_ids), file)
        reply = await self._send(request, metadata=self._metadata_for(script))
        expect(reply, self._protos.reply(request, reply.task.id, _timestamp_of(reply.task)))
        return reply.task.id

    async def stream(self, script: Script) -> "GrpcStream":
        """Returns when the first event has come."""
        request = self._protos.request(next(self._message_ids))
        call = self._stream(request, metadata=self._metadata_for(script))
        stream = GrpcStream(self._protos, script, call)
        await stream.start()
        return stream

    def close(self) -> None:
        self._closing = asyncio.create_task(self._channel.close())

    def _metadata_for(self, script: Script) -> tuple[tuple[str, str], ...]:
        return (*self._metadata, *script.as_headers().items())


class GrpcStream:
    def __init__(self, protos: Protos, script: Script, call: grpc.aio.UnaryStreamCall) -> None:
        self._protos = protos
        self._script = script
        self._call = call

    async def start(self) -> None:
        event = await self._next()
        self._task_id = event.task.id
        expect(event, self._protos.opening(self._task_id, _timestamp_of(event.task)))

    async def finish(self) -> None:
        for number in range(self._script.chunks):
            expect(await self._next(), self._protos.chunk(self._task_id, self._script, number))
        event = await self._next()
        expect(event, self._protos.closing(self._task_id, _timestamp_of(event.status_update)))
        expect(await self._call.read(), grpc.aio.EOF)

    async def _next(self) -> Message:
        if (event := await self._call.read()) is grpc.aio.EOF:
            raise WrongReply("the stream ended early")
        return event


def _timestamp_of(value: Message) -> Timestamp:
    """The caller cannot foresee it, and so asks only that it be recent."""
    timestamp = value.status.timestamp
    if abs(time.time() - timestamp.seconds) > 600:
        raise WrongReply(f"the timestamp is not of this run: {value!s:.600}")
    return timestamp
