"""What is stored outlives a process, is shared by replicas, and reveals no credential."""

import asyncio
import json
import signal

import pytest

from ..support.agents import streaming
from ..support.process import BridgeProcess
from ..support.wire import V03, V10

SECRETS = {"token": "tok-3f9a", "authentication": {"scheme": "Bearer", "credentials": "key-77c1"}}


@pytest.fixture
async def agent(world):
    agent = await world.agent("0.3")
    agent.tasks["t"] = agent.on["message/send"] = V03.task()
    agent.on["message/stream"] = streaming(V03.task())
    return agent


@pytest.fixture
async def start(world, agent, tmp_path):
    started = []

    async def start(name, **settings):
        config = {"routes": [{"name": "r", "upstream": agent.url}]} | settings
        bridge = await asyncio.to_thread(BridgeProcess(tmp_path / name, config).start)
        started.append(bridge)
        return bridge, world.caller(f"{bridge.url}/r").having(Authorization="Bearer who-51d0")

    yield start
    for bridge in started:
        await asyncio.to_thread(bridge.__exit__)


def replica(redis_server):
    return {"store": redis_server.url, "secret": "s" * 16, "public_url": "http://balancer.invalid"}


async def register(caller, agent, webhook):
    config = {"taskPushNotificationConfig": {"url": f"{webhook.url}/path-e2b4"} | SECRETS}
    await caller.result("SendMessage", message=V10.message(), configuration=config)
    return agent.got("message/send")[-1]["configuration"]["pushNotificationConfig"]["url"]


async def assert_delivered(world, webhook, relay_url):
    assert await world.notify(relay_url, V03.task()) == 200
    body, headers = await webhook.next()
    assert (body, headers["Authorization"]) == ({"task": V10.task()}, "Bearer key-77c1")


def assert_no_secret_in(folder, relay_url):
    everything = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"TASK_STATE_COMPLETED" in everything  # so the store is among what was read
    for secret in ("tok-3f9a", "key-77c1", "who-51d0", "path-e2b4", relay_url.rpartition("/")[2]):
        assert secret.encode() not in everything


async def test_a_webhook_survives_kill_9(world, agent, start, tmp_path):
    webhook, (bridge, caller) = await world.webhook(), await start("one")
    relay_url = await register(caller, agent, webhook)
    bridge.stop(signal.SIGKILL)
    await asyncio.to_thread(bridge.start)
    await assert_delivered(world, webhook, relay_url)
    await caller.result("SendMessage", message=V10.message())
    await asyncio.to_thread(bridge.stop)
    assert_no_secret_in(tmp_path, relay_url)


async def test_replicas_share_tasks_and_webhooks(world, agent, start, redis_server, tmp_path):
    webhook = await world.webhook()
    (_, one), (second, other) = await asyncio.gather(
        start("one", **replica(redis_server)), start("other", **replica(redis_server))
    )
    await other.card()
    relay_url = await register(one, agent, webhook)
    assert (await other.result("ListTasks"))["tasks"] == [V10.task()]
    await assert_delivered(world, webhook, relay_url.replace("http://balancer.invalid", second.url))
    redis_server.stop()
    assert_no_secret_in(tmp_path, relay_url)


async def test_with_redis_stopped_only_the_calls_that_need_it_fail(
    world, agent, start, redis_server
):
    _, caller = await start("one", **replica(redis_server))
    redis_server.stop()
    assert await caller.result("SendMessage", message=V10.message()) == {"task": V10.task()}
    assert await caller.result("GetTask", id="t") == V10.task()
    assert await caller.events("SendStreamingMessage", message=V10.message()) == [
        {"task": V10.task()}
    ]
    assert (await caller.error("tasks/get", id="unknown"))["code"] == -32001
    with_webhook = {"taskPushNotificationConfig": {"url": "http://127.0.0.1:1/"}}
    for method, params in [
        ("ListTasks", {}),
        ("SendMessage", {"message": V10.message(), "configuration": with_webhook}),
    ]:
        response = await caller.post(method, params)
        assert response.status == 503
        assert "store, which is unavailable" in json.loads(response.body)["error"]["message"]
    assert len(agent.got("message/send")) == 1
    await asyncio.to_thread(redis_server.start)
    assert (await caller.result("ListTasks"))["totalSize"] == 1
