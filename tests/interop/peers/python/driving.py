"""The command loop of every Python client. `harness/driver.py` describes the lines."""

import asyncio
import inspect
import json
import sys
from contextlib import AsyncExitStack

import httpx

# One pool for all commands. Idle sockets go well before a server would close them.
connections = httpx.AsyncHTTPTransport(limits=httpx.Limits(keepalive_expiry=2))


def emit(command, **line):
    print(json.dumps({"id": command["id"], **line}), flush=True)


async def obey(command, client_class, identify):
    try:
        client = client_class(command)
        async with client.cleanup:
            outcome = getattr(client, command["operation"])(command["params"])
            if inspect.isasyncgen(outcome):
                async for value in outcome:
                    emit(command, value=value)
            else:
                emit(command, value=await outcome)
    except Exception as error:
        emit(command, error={"identity": identify(error), "text": describe(error)})
    else:
        emit(command, done=True)


def describe(error):
    """A gRPC error's repr holds the time and the address, which differ from call to call."""
    return error.details() if class_name(error) == "AioRpcError" else repr(error)


def class_name(error):
    return type(error).__name__


def drive(client_class, identify=class_name):
    async def read_commands():
        async with asyncio.TaskGroup() as running:
            while line := await asyncio.to_thread(sys.stdin.readline):
                running.create_task(obey(json.loads(line), client_class, identify))

    asyncio.run(read_commands())


class Client:
    """One command's client. Each operation is a method of a subclass."""

    def __init__(self, command):
        self.command = command
        self.url = command["url"]
        self.binding = command["binding"]
        self.headers = command["headers"]
        self.cleanup = AsyncExitStack()
        self.http = httpx.AsyncClient(
            transport=connections,
            headers=self.headers,
            timeout=60,
            event_hooks={"request": [self.announce_http]},
        )

    def announce(self, **request):
        emit(self.command, request=request)

    async def announce_http(self, request):
        version = request.headers.get("A2A-Version")
        method = json.loads(request.content or "{}").get("method")
        self.announce(url=str(request.url), version=version, rpcMethod=method)
