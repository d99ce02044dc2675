"""The command line and the servers of every Python agent."""

import argparse
import asyncio
import json
import socket

import uvicorn

ANY_PORT = "127.0.0.1:0"


def serve(build_app):
    """`build_app` returns the HTTP application. For gRPC it also adds to `flags.grpc_server`."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--socket", type=int, help="an inherited listening socket")
    parser.add_argument("--binding", choices=["JSONRPC", "HTTP+JSON", "GRPC"])
    parser.add_argument("--card", help=f"JSON, in which {ANY_PORT} stands for the gRPC address")
    parser.add_argument("--extended-card")
    asyncio.run(run(build_app, parser.parse_args()))


async def run(build_app, flags):
    flags.grpc_server, address = bind_grpc() if flags.binding == "GRPC" else (None, ANY_PORT)
    flags.card = json.loads(flags.card.replace(ANY_PORT, address))
    flags.extended_card = json.loads(flags.extended_card.replace(ANY_PORT, address))
    server = uvicorn.Server(uvicorn.Config(build_app(flags), log_level="warning"))
    if flags.grpc_server:
        await flags.grpc_server.start()
    await server.serve([socket.socket(fileno=flags.socket)])


def bind_grpc():
    import grpc  # The older SDKs' environments lack it.

    server = grpc.aio.server(options=[("grpc.so_reuseport", 0)])
    return server, f"127.0.0.1:{server.add_insecure_port(ANY_PORT)}"
