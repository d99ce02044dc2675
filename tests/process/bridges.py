"""Real bridges in front of the scripted agents."""

import asyncio

import pytest

from tests.support.process import BridgeProcess


@pytest.fixture
async def start(world, tmp_path):
    """Starts a bridge whose one route is at /r, and gives it with a caller of that route."""
    started = []

    async def start(agent, /, settings=None, **route):
        config = {"routes": [{"name": "r", "upstream": agent.url} | route]} | (settings or {})
        bridge = BridgeProcess(tmp_path / f"bridge-{len(started)}", config)
        started.append(bridge)
        await asyncio.to_thread(bridge.start)
        return bridge, world.caller(f"{bridge.url}/r")

    yield start
    await asyncio.gather(*(asyncio.to_thread(bridge.__exit__) for bridge in started))
