import socket

import pytest
from aiohttp import web

from ..support.memory_agent import MemoryAgent


class Instance(MemoryAgent):
    """It keeps its port and its tasks while it is down."""

    _runner = None

    def __init__(self, version):
        super().__init__(version)
        self._holder = socket.socket()  # It never listens, and keeps others from the port.
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._holder.bind(("127.0.0.1", 0))
        self.port = self._holder.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def weighing(self, weight):
        return {"url": self.url, "weight": weight}

    async def start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self.handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, reuse_port=True).start()

    async def stop(self):
        if runner := self._runner:
            self._runner = None
            await runner.cleanup()

    async def close(self):
        await self.stop()
        self._holder.close()


@pytest.fixture
def instance(world):
    async def start(version):
        started = Instance(version)
        world.push_async_callback(started.close)
        await started.start()
        return started

    return start


@pytest.fixture
async def old(instance):
    return await instance("0.3")


@pytest.fixture
async def new(instance):
    return await instance("1.0")


@pytest.fixture
def shared(redis_server):
    """The settings of replicas."""
    return {"store": redis_server.url, "secret": "s" * 16, "public_url": "http://bridge.invalid"}
