"""Agents, bridges and webhooks in the test's own process, each on a loopback socket."""

import asyncio
import json
from contextlib import AsyncExitStack

import aiohttp
from aiohttp import web

from a2a_bridge import create_app, load_config

from .agents import ScriptedAgent
from .callers import Caller
from .issuer import Issuer


class Webhook:
    def __init__(self):
        self.received = asyncio.Queue()
        self.statuses = []  # to answer with, before 200
        self.open = asyncio.Event()
        self.open.set()

    async def handle(self, request):
        self.received.put_nowait((json.loads(await request.read()), request.headers))
        await self.open.wait()
        status = self.statuses.pop(0) if self.statuses else 200
        return web.Response(status=status, headers={"Location": "/elsewhere"})

    async def next(self):
        return await asyncio.wait_for(self.received.get(), 10)


class World(AsyncExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30))
        self.push_async_callback(self.session.close)

    async def agent(self, version, port=0):
        return await self.host(ScriptedAgent(version), port)

    async def issuer(self):
        return await self.host(Issuer(), 0)

    async def webhook(self):
        return await self.host(Webhook(), 0)

    async def bridge(self, agent, /, settings=None, **route):
        """A caller of a new bridge, whose one route is at /r."""
        route = {"name": "r", "upstream": getattr(agent, "url", agent)} | route
        push = {"allow_hosts": ["127.0.0.1"], "allow_public": False}
        config = {"state_dir": self.folder, "push": push, "routes": [route]} | (settings or {})
        return self.caller(await self._serve(create_app(load_config(config)), 0) + "/r")

    async def pair(self, version, settings=None, **route):
        agent = await self.agent(version)
        return agent, await self.bridge(agent, settings, **route)

    def caller(self, url):
        return Caller(self.session, url)

    async def notify(self, url, body):
        """Posts as an agent does to a webhook, and gives the status."""
        return (await self.caller(url).http("POST", json=body)).status

    async def host(self, server, port=0):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", server.handle)
        server.url = await self._serve(app, port)
        return server

    async def _serve(self, app, port):
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05)
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        site = web.TCPSite(runner, "127.0.0.1", port)
        await site.start()
        return site.name


async def eventually(condition):
    async with asyncio.timeout(10):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
