"""Put a bridge in front of a small 0.3 agent, and show a 1.0 call and stream on both sides."""

import asyncio
import json
import signal
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import AsyncExitStack

import aiohttp

from a2a_bridge.app.bridge import Bridge
from a2a_bridge.app.lifecycle import OptionalGrpc
from a2a_bridge.cli import flags
from a2a_bridge.cli.demo_agent import ShoutingAgent
from a2a_bridge.config import Log, load_config
from a2a_bridge.edge.http.listener import listening
from a2a_bridge.protocol.hub import Json, Operation
from a2a_bridge.protocol.negotiation import VERSION_HEADER
from a2a_bridge.protocol.registry import JSONRPC, NEWEST
from a2a_bridge.telemetry.logs import configure_logging

_ANY_PORT = "127.0.0.1:0"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--serve", action="store_true", help="stay up, to take your own calls")
    parser.add_argument(
        "--grpc", type=flags.address, metavar="ADDR", help="with --serve, also listen here for gRPC"
    )


def run(arguments: Namespace) -> int:
    if arguments.grpc and not arguments.serve:
        arguments.usage_error("--grpc goes with --serve")
    configure_logging(Log(level="warning"))
    with tempfile.TemporaryDirectory() as state_dir:
        asyncio.run(_demo(state_dir, arguments.grpc, stay=arguments.serve))
    return 0


async def _demo(state_dir: str, grpc_address: str | None, *, stay: bool) -> None:
    agent = ShoutingAgent()
    agent.on_traffic = lambda what, value: _show(f"0.3 agent {what}", value)
    async with AsyncExitStack() as stack:
        agent_url = (await stack.enter_async_context(listening(agent.handle, _ANY_PORT))).url
        route = {"name": "demo", "path": "/", "upstream": agent_url, "list_anonymous_tasks": True}
        config = load_config(
            {"state_dir": state_dir, "grpc": {"listen": grpc_address}, "routes": [route]}
        )
        bridge = Bridge(config)
        await stack.enter_async_context(bridge.running())
        address = config.listen if stay else _ANY_PORT
        url = (await stack.enter_async_context(listening(bridge.http.handle, address))).url + "/"
        grpc = OptionalGrpc(bridge)
        stack.push_async_callback(grpc.close)
        await grpc.open(config)
        print(f"A 0.3 agent is at {agent_url}/ and its bridge at {url}")
        async with aiohttp.ClientSession(headers={VERSION_HEADER: NEWEST}) as session:
            await _call(session, url, "A call", Operation.SEND)
            await _call(session, url, "A stream", Operation.STREAM)
        if stay:
            await _stay(url)


async def _call(session: aiohttp.ClientSession, url: str, title: str, operation: Operation) -> None:
    print(f"\n{title}")
    request = _request(operation)
    _show("1.0 caller sends", request)
    async with session.post(url, json=request) as response:
        async for line in response.content:
            if document := line.removeprefix(b"data:").strip():
                _show("1.0 caller receives", json.loads(document))
        response.raise_for_status()


async def _stay(url: str) -> None:
    print(f"\nStill serving; Ctrl-C stops it. Try:\n  curl {url}.well-known/agent-card.json")
    print(f"  curl {url} --json '{json.dumps(_request(Operation.SEND))}'", flush=True)
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()


def _request(operation: Operation) -> Json:
    message = {"messageId": "m1", "role": "ROLE_USER", "parts": [{"text": "hello bridge"}]}
    return JSONRPC[NEWEST].envelope(1, operation, {"message": message})


def _show(who: str, envelope: Json) -> None:
    """Leaves out the envelope, which is the same on both sides."""
    content = envelope.get("params") or envelope.get("result") or envelope
    print(f"  {who:<20}", *filter(None, [envelope.get("method")]), json.dumps(content), flush=True)
