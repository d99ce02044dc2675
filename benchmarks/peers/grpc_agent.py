"""The canned agent on gRPC: python -m benchmarks.peers.grpc_agent PORT VERSION GRPC_PORT

Its HTTP port has the card and nothing else, so a call that gets an answer went over gRPC.
"""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import closing, suppress

import grpc
import orjson
import uvloop
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from benchmarks.peers import http
from benchmarks.peers.answers import card, new_task_id
from benchmarks.peers.protos import PROTOS, Protos
from benchmarks.peers.script import Script
from benchmarks.peers.versions import VERSIONS
from benchmarks.processes import GRPC_OPTIONS, HOST


class GrpcAgent:
    def __init__(self, port: int, protos: Protos, grpc_port: int) -> None:
        self._port = port
        self._protos = protos
        self._address = f"{HOST}:{grpc_port}"

    async def serve(self) -> None:
        server = grpc.aio.server(handlers=[self._service()], options=GRPC_OPTIONS)
        server.add_insecure_port(self._address)
        await server.start()
        await (await asyncio.start_server(self._give_card, HOST, self._port)).serve_forever()

    def _service(self) -> grpc.GenericRpcHandler:
        parse = self._protos.types.SendMessageRequest.FromString
        methods = {
            "SendMessage": grpc.unary_unary_rpc_method_handler(self._send, parse),
            "SendStreamingMessage": grpc.unary_stream_rpc_method_handler(self._stream, parse),
            "GetTask": grpc.unary_unary_rpc_method_handler(self._get),
        }
        return grpc.method_handlers_generic_handler(self._protos.service, methods)

    async def _send(self, request: Message, _: grpc.aio.ServicerContext) -> bytes:
        return self._protos.reply(request, new_task_id(), _now()).SerializeToString()

    async def _stream(self, _: Message, context: grpc.aio.ServicerContext) -> AsyncIterator[bytes]:
        """The events are made beforehand, so that they leave as fast as gRPC takes them."""
        protos, task_id = self._protos, new_task_id()
        script = Script.from_headers(dict(context.invocation_metadata()))
        chunks = [protos.chunk(task_id, script, number) for number in range(script.chunks)]
        for event in (protos.opening(task_id, _now()), *chunks, protos.closing(task_id, _now())):
            yield event.SerializeToString()

    async def _get(self, _: bytes, context: grpc.aio.ServicerContext) -> None:
        """Only the bridge's discovery asks, and about a task that does not exist."""
        await context.abort(grpc.StatusCode.NOT_FOUND, "TaskNotFoundError: Task not found")

    async def _give_card(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            (_, path, _), headers = await http.read_head(reader)
            await http.read_body(reader, headers)
            status = "200 OK" if path.startswith("/.well-known/") else "404 Not Found"
            body = orjson.dumps(card(self._protos.interface(self._address)))
            headers = {"Content-Type": "application/json", "Connection": "close"}
            writer.write(http.whole(f"HTTP/1.1 {status}", headers, body))


def _now() -> Timestamp:
    now = Timestamp()
    now.GetCurrentTime()
    return now


if __name__ == "__main__":
    port, version, grpc_port = sys.argv[1:]
    uvloop.run(GrpcAgent(int(port), PROTOS[VERSIONS[version]], int(grpc_port)).serve())
