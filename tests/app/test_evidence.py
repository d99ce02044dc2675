"""What a bridge does for the evidence with nobody looking at the page."""

import asyncio

import pytest

from a2a_bridge import load_config
from a2a_bridge.app import evidence
from a2a_bridge.app.bridge import Bridge
from a2a_bridge.store import Storage
from a2a_bridge.telemetry.evidence.stored import StoredEvidence


@pytest.fixture
async def running(world, tmp_path, monkeypatch):
    """A bridge, its agent, and a function that waits for the stored evidence of its route."""
    monkeypatch.setattr(evidence, "_FREQUENT_CHECK_SECONDS", 0.05)
    monkeypatch.setattr(evidence, "_MAX_PAUSE_SECONDS", 0.02)
    agent = await world.agent("1.0")
    route = {"name": "r", "upstream": agent.url, "timeouts": {"request": 0.5}}
    config = load_config({"state_dir": tmp_path, "routes": [route]})
    bridge = Bridge(config)
    await world.enter_async_context(bridge.running())
    state = await Storage.open(config, serves=False)
    world.push_async_callback(state.close)

    async def stored(condition):
        async with asyncio.timeout(20):
            while True:
                (found,) = await StoredEvidence(state.encrypted, 60).read("r")
                if condition(found):
                    return found
                await asyncio.sleep(0.02)

    return bridge, agent, stored


async def test_an_idle_route_gains_evidence_and_its_agent_is_then_left_alone(running, monkeypatch):
    _, agent, stored = running
    monkeypatch.setattr(evidence, "HEARTBEAT_SECONDS", 0.1)
    first = await stored(lambda found: found.covered_until)
    requests = len(agent.requests)

    later = await stored(lambda found: found.covered_until > first.covered_until + 0.5)

    assert later.covered_since == first.covered_since
    assert later.speaks() == {("1.0", "JSONRPC")}
    assert len(agent.requests) == requests


async def test_a_route_that_leaves_the_config_is_signed_off(running):
    bridge, _, stored = running
    await stored(lambda found: found.replicas)
    other = bridge.config.routes[0].model_copy(update={"name": "other"})

    bridge.reload(bridge.config.model_copy(update={"routes": [other]}))

    assert (await stored(lambda found: not found.replicas)).agents
