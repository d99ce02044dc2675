"""A plain grpcio pass-through: python -m benchmarks.proxies.grpc_floor PORT UPSTREAM

It is the floor on gRPC. Messages stay bytes, and metadata is forwarded both ways.
"""

import asyncio
import sys
from functools import cache, partial

import grpc
import uvloop
from grpc.aio import ServicerContext

from benchmarks.processes import GRPC_OPTIONS, HOST
from benchmarks.proxies.settings import release_unused_memory, tune_process


class PassThrough(grpc.GenericRpcHandler):
    def __init__(self, upstream: str) -> None:
        self._channel = grpc.aio.insecure_channel(upstream, GRPC_OPTIONS)
        self._handler = cache(self._new_handler)

    def service(self, details: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler:
        return self._handler(details.method)

    def _new_handler(self, path: str) -> grpc.RpcMethodHandler:
        if path.endswith("/SendStreamingMessage"):
            method = self._channel.unary_stream(path)
            return grpc.unary_stream_rpc_method_handler(partial(_forward_stream, method))
        method = self._channel.unary_unary(path)
        return grpc.unary_unary_rpc_method_handler(partial(_forward, method))


async def _forward(
    method: grpc.aio.UnaryUnaryMultiCallable, request: bytes, context: ServicerContext
) -> bytes:
    call = method(request, metadata=context.invocation_metadata())
    reply = await call
    if metadata := await call.initial_metadata():
        await context.send_initial_metadata(tuple(metadata))
    context.set_trailing_metadata(tuple(await call.trailing_metadata()))
    return reply


async def _forward_stream(
    method: grpc.aio.UnaryStreamMultiCallable, request: bytes, context: ServicerContext
) -> None:
    call = method(request, metadata=context.invocation_metadata())
    if metadata := await call.initial_metadata():
        await context.send_initial_metadata(tuple(metadata))
    while (message := await call.read()) is not grpc.aio.EOF:
        await context.write(message)
    context.set_trailing_metadata(tuple(await call.trailing_metadata()))


async def serve(port: int, upstream: str) -> None:
    server = grpc.aio.server(handlers=[PassThrough(upstream)], options=GRPC_OPTIONS)
    server.add_insecure_port(f"{HOST}:{port}")
    await server.start()
    await asyncio.gather(server.wait_for_termination(), release_unused_memory())


if __name__ == "__main__":
    tune_process()
    uvloop.run(serve(int(sys.argv[1]), sys.argv[2]))
