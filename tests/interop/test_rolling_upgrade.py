"""The guide's upgrade, from a 0.3 SDK agent to a 1.0 one, behind two bridges on Redis."""

import asyncio
import json
import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, closing
from itertools import cycle
from uuid import uuid4

import pytest

from tests.support.process import BridgeProcess
from tests.support.wire import V03, V10

from .harness.agents import AgentProcess
from .harness.sdks import PYTHON_03_RPC, PYTHON_10_RPC

KEYS = {f"caller-{number}": uuid4().hex for number in range(4)}
ASK, ANSWER = "start; ask Go on?", "start; write done; complete"
DIALECTS = [(V10, "SendMessage", "GetTask"), (V03, "message/send", "tasks/get")]


class Deployment:
    def __init__(self, world, folder, redis_url, stack):
        self.old, self.new = (
            stack.enter_context(closing(AgentProcess(peer, folder)))
            for peer in (PYTHON_03_RPC, PYTHON_10_RPC)
        )
        self.world = world
        self.settings = {"store": redis_url, "secret": "s" * 16, "public_url": "http://b.invalid"}
        self.bridges = [BridgeProcess(folder / name, self.config(self.old.url)) for name in "ab"]

    def config(self, upstream):
        route = {"name": "r", "upstream": upstream, "auth": {"api_keys": KEYS}}
        return self.settings | {"routes": [route]}

    async def set_weights(self, **weights):
        """One replica after the other, as a rollout does."""
        upstream = [{"url": getattr(self, name).url, "weight": weights[name]} for name in weights]
        for bridge in self.bridges:
            before = len(bridge.logged("reloaded"))
            bridge.configure(self.config(upstream))
            bridge.process.send_signal(signal.SIGHUP)
            await until(lambda: len(bridge.logged("reloaded")) > before)  # noqa: B023

    def live_tasks_on(self, agent):
        config = self.bridges[0].config_file
        command = [sys.executable, "-m", "a2a_bridge", "report", "--config", config, "--json"]
        [route] = json.loads(subprocess.check_output(command))["routes"]
        return {one["url"]: one["live_tasks"] for one in route["instances"]}[agent.url.rstrip("/")]

    async def is_on(self, agent, task_id):
        """Asks the agent itself."""
        direct = self.world.caller(agent.url)
        caller, method = (
            (direct, "tasks/get")
            if agent is self.old
            else (direct.having(A2A_Version="1.0"), "GetTask")
        )
        return "result" in json.loads((await caller.post(method, {"id": task_id})).body)


class Talker:
    """One caller, each of whose calls goes to the other bridge, and in turn in either version."""

    def __init__(self, deployment, key):
        urls = [f"{bridge.url}/r" for bridge in deployment.bridges]
        self._bridges = cycle(deployment.world.caller(url).having(X_API_Key=key) for url in urls)
        self._dialects = cycle([*DIALECTS, DIALECTS[0]])
        self.finished = []

    async def post(self, method, **params):
        return await next(self._bridges).post(method, params)

    async def task(self, method, **params):
        reply = json.loads((await self.post(method, **params)).body)
        assert "result" in reply, reply
        task = reply["result"].get("task", reply["result"])
        state = task["status"]["state"].removeprefix("TASK_STATE_").lower().replace("_", "-")
        return task | {"state": state}

    async def send(self, script, **ids):
        wire, method, _ = next(self._dialects)
        return await self.task(method, message=wire.message(script, messageId=uuid4().hex, **ids))

    async def get(self, task_id):
        return await self.task(next(self._dialects)[2], id=task_id)

    async def converse(self):
        """Three turns on one task, a read of it, and then a second task in its context."""
        first = await self.send(ASK)
        for script, state in ((ASK, "input-required"), (ANSWER, "completed")):
            task = await self.send(script, taskId=first["id"], contextId=first["contextId"])
            assert (task["id"], task["state"]) == (first["id"], state)
        assert (await self.get(first["id"]))["state"] == "completed"
        second = await self.send(ANSWER, contextId=first["contextId"])
        self.finished.append((first["id"], second["id"]))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


@pytest.fixture
async def deployment(world, tmp_path, redis_server):
    with ExitStack() as stack:
        deployment = Deployment(world, tmp_path, redis_server.url, stack)
        starting = (asyncio.to_thread(stack.enter_context, one) for one in deployment.bridges)
        await asyncio.gather(*starting)
        deployment.old.wait_until_ready()
        deployment.new.wait_until_ready()
        yield deployment


async def test_an_upgrade_and_a_crash(deployment):
    """They share one deployment, which is slow to start."""
    await check_that_an_upgrade_fails_no_call_and_loses_no_task(deployment)
    await check_that_killing_one_instance_fails_only_its_own_tasks(deployment)


async def check_that_an_upgrade_fails_no_call_and_loses_no_task(deployment):
    old, new = deployment.old, deployment.new
    *talkers, patient = (Talker(deployment, key) for key in KEYS.values())
    homes, is_over = Counter(), False

    async def keep_talking(talker):
        while not is_over:
            await talker.converse()
            await asyncio.sleep(0.05)  # This leaves the processor some time for `report`.

    async def let_them_talk():
        """Each ends the conversation that it is in, and holds two more."""
        marks = [len(talker.finished) + 3 for talker in talkers]
        await until(lambda: all(map(int.__ge__, (len(one.finished) for one in talkers), marks)))

    async with asyncio.timeout(120), asyncio.TaskGroup() as traffic:
        for talker in talkers:
            traffic.create_task(keep_talking(talker))
        paused = await patient.send(ASK)  # It is made behind the single URL.
        for weights in ({"old": 1, "new": 0}, {"old": 1, "new": 1}, {"old": 0, "new": 1}):
            await let_them_talk()
            await deployment.set_weights(**weights)
        await let_them_talk()

        assert await asyncio.to_thread(deployment.live_tasks_on, old) == 1
        assert (await patient.send(ANSWER, taskId=paused["id"]))["state"] == "completed"
        assert await asyncio.to_thread(deployment.live_tasks_on, old) == 0
        for talker in talkers:
            for pair in talker.finished[:20]:
                places = {await deployment.is_on(old, task_id) for task_id in pair}
                assert len(places) == 1, "a context stays on one instance"
                assert (await talker.get(pair[0]))["state"] == "completed"
                homes[places.pop()] += 1

        await deployment.set_weights(new=1)
        await let_them_talk()
        is_over = True

    assert homes[True], homes
    assert homes[False], homes
    assert await deployment.is_on(new, talkers[0].finished[-1][0])


async def check_that_killing_one_instance_fails_only_its_own_tasks(deployment):
    talker = Talker(deployment, KEYS["caller-3"])
    await deployment.set_weights(old=1, new=1)
    tasks = [(await talker.send(ASK))["id"] for _ in range(8)]
    on_old = {task_id for task_id in tasks if await deployment.is_on(deployment.old, task_id)}
    assert 0 < len(on_old) < len(tasks)

    deployment.old.close()

    for _ in range(3):
        await talker.converse()
    page = json.loads((await talker.post("ListTasks")).body)["result"]["tasks"]
    assert {task["id"] for task in page} > set(tasks)
    for task_id in tasks:
        if task_id in on_old:
            assert (await talker.post("GetTask", id=task_id)).status == 502
        else:
            assert (await talker.send(ANSWER, taskId=task_id))["state"] == "completed"
