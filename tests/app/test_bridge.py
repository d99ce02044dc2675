"""What outlives a reload, and what the tallies count."""

import pytest

from a2a_bridge import load_config
from a2a_bridge.app.bridge import Bridge
from a2a_bridge.edge.http.listener import listening
from a2a_bridge.telemetry.metrics import registry_for

from ..support.wire import V03
from ..support.world import eventually


@pytest.fixture
async def agent(world):
    agent = await world.agent("0.3")
    agent.tasks["t"] = V03.task()
    return agent


@pytest.fixture
async def running(world, agent, tmp_path):
    def config(other_path="/other", **settings):
        routes = [{"name": "r"}, {"name": "other", "path": other_path}]
        routes = [route | {"upstream": agent.url} for route in routes]
        return load_config({"state_dir": tmp_path, "routes": routes} | settings)

    bridge = Bridge(config())
    async with bridge.running(), listening(bridge.http.handle, "127.0.0.1:0") as listener:
        bridge.note_listener_address(listener.address)
        yield bridge, config, world.caller(f"{listener.url}/r")


async def test_a_reload_keeps_the_routes_that_it_does_not_change(running):
    bridge, config, caller = running
    before = bridge.routes
    bridge.reload(config("/moved"))
    assert [bridge.routes[name] is route for name, route in before.items()] == [True, False]
    bridge.reload(config("/moved", public_url="https://new.example"))
    assert (await caller.card())["url"] == "https://new.example/r"


async def test_a_call_needs_the_bridge_if_its_version_or_its_binding_differs(running):
    bridge, _, caller = running
    await caller.result("tasks/get", id="t")
    bridge.stats.recorder.flush()
    assert bridge.stats.routes["r"].translated == 0
    await caller.result("GetTask", id="t")
    await caller.http("GET", "/v1/tasks/t")
    bridge.stats.recorder.flush()
    assert bridge.stats.routes["r"].translated == 2


async def test_deliveries_are_counted_by_outcome(world, agent, running):
    bridge, config, caller = running
    bridge.reload(config(push={"allow_hosts": ["127.0.0.1"], "allow_public": False}))
    webhook = await world.webhook()
    webhook.statuses = [403]
    agent.on["tasks/pushNotificationConfig/set"] = lambda params: params
    await caller.result("CreateTaskPushNotificationConfig", taskId="t", url=webhook.url)
    [given] = agent.got("tasks/pushNotificationConfig/set")
    for _ in range(3):
        await world.notify(given["pushNotificationConfig"]["url"], V03.task())
    await eventually(lambda: bridge.stats.routes["r"].webhooks.total() == 3)
    metrics, name = registry_for(bridge.stats), "a2a_bridge_webhook_deliveries_total"
    for outcome, count in (("rejected", 1), ("delivered", 2)):
        assert metrics.get_sample_value(name, {"route": "r", "outcome": outcome}) == count
