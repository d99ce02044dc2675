"""A bridge process on either store, before a 0.3 agent that makes the task a message names."""

import asyncio
import signal
import subprocess
import sys

import pytest

from tests.support.agents import streaming
from tests.support.process import BridgeProcess
from tests.support.wire import V03, V10, moment

SECRET = "the first secret"

on_both_stores = pytest.mark.parametrize("store", ["sqlite", "redis"], indirect=True)


class Deployment:
    def __init__(self, world, agent, folder, store):
        self.agent = agent
        agent.on["message/send"] = self._make
        agent.on["message/stream"] = lambda params: streaming(self._make(params), hold=True)(params)
        self.settings = {"secret": SECRET, "public_url": "http://bridge.invalid"} | store
        self.bridge = BridgeProcess(folder, {})
        self.database = self.bridge.folder / "state" / "bridge.sqlite3"
        self.configure()
        self.ann, self.bob = (
            world.caller(f"{self.bridge.url}/r").having(Authorization=f"Bearer {name}")
            for name in ("ann", "bob")
        )

    def configure(self, name="r", **settings):
        route = {"name": name, "path": "/r", "upstream": self.agent.url}
        self.bridge.configure({"routes": [route]} | self.settings | settings)

    async def start(self):
        await asyncio.to_thread(self.bridge.start)

    async def stop(self, how=signal.SIGTERM):
        await asyncio.to_thread(self.bridge.stop, how)

    async def refusal(self):
        """What the bridge says when it does not start."""
        command = [sys.executable, "-m", "a2a_bridge", "serve", "--config", self.bridge.config_file]
        ended = await asyncio.to_thread(subprocess.run, command, capture_output=True, timeout=15)
        assert ended.returncode == 1
        return ended.stderr.decode()

    async def send(self, name, by=None, webhook=False, tenant=None, **message):
        configuration = {"returnImmediately": True}
        if webhook:
            configuration["taskPushNotificationConfig"] = {"url": "http://127.0.0.1:1/"}
        params = {"message": V10.message(name, **message), "configuration": configuration}
        return await (by or self.ann).result("SendMessage", tenant=tenant, **params)

    async def listed(self, by=None, **params):
        page = await (by or self.ann).result("ListTasks", **params)
        return [task["id"] for task in page["tasks"]]

    def _make(self, params):
        message, at = params["message"], moment(len(self.agent.tasks))
        name, context = message["parts"][0]["text"], message.get("contextId", "c")
        task = V03.task("completed", at, id=name, contextId=context)
        return self.agent.tasks.setdefault(name, task)


@pytest.fixture
def store(request):
    if getattr(request, "param", "sqlite") == "sqlite":
        return {}
    return {"store": request.getfixturevalue("redis_server").url}


@pytest.fixture
async def site(world, store, tmp_path):
    site = Deployment(world, await world.agent("0.3"), tmp_path / "bridge", store)
    yield site
    if hasattr(site.bridge, "process"):
        await site.stop(signal.SIGKILL)
        assert "Traceback" not in site.bridge.log, site.bridge.log
