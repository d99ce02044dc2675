"""The command line and the HTTP server of every Python agent."""

import argparse
import json
import socket

import uvicorn


def serve(build_app):
    parser = argparse.ArgumentParser()
    parser.add_argument("--socket", type=int, help="an inherited listening socket")
    parser.add_argument("--binding", choices=["JSONRPC", "HTTP+JSON"])
    parser.add_argument("--card", type=json.loads)
    parser.add_argument("--extended-card", type=json.loads)
    flags = parser.parse_args()
    server = uvicorn.Server(uvicorn.Config(build_app(flags), log_level="warning"))
    server.run([socket.socket(fileno=flags.socket)])
