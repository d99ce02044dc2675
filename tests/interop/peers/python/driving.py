"""The command loop of every Python client. `harness/driver.py` describes the lines."""

import asyncio
import inspect
import json
import sys

import httpx

# One pool for all commands. Idle sockets go well before a server would close them.
connections = httpx.AsyncHTTPTransport(limits=httpx.Limits(keepalive_expiry=2))


def emit(command, **line):
    print(json.dumps({"id": command["id"], **line}), flush=True)


def http_client(command):
    async def announce(request):
        version = request.headers.get("A2A-Version")
        method = json.loads(request.content or "{}").get("method")
        emit(command, request={"url": str(request.url), "version": version, "rpcMethod": method})

    return httpx.AsyncClient(
        transport=connections,
        headers=command["headers"],
        timeout=60,
        event_hooks={"request": [announce]},
    )


async def obey(command, client_class, identify):
    try:
        client = client_class(http_client(command), command["url"], command["binding"])
        outcome = getattr(client, command["operation"])(command["params"])
        if inspect.isasyncgen(outcome):
            async for value in outcome:
                emit(command, value=value)
        else:
            emit(command, value=await outcome)
    except Exception as error:
        emit(command, error={"identity": identify(error), "text": repr(error)})
    else:
        emit(command, done=True)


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

    def __init__(self, http, url, binding):
        self.http = http
        self.url = url
        self.binding = binding
