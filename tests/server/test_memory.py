"""A call is freed when it ends. Left to the cycle collector, its bodies could pile up."""

import asyncio
import gc

import pytest
from aiohttp import web

from a2a_bridge.server.exchange import Exchange

from ..support.agents import refusing
from ..support.world import eventually


def exchanges():
    return sum(type(one) is Exchange for one in gc.get_objects())


@pytest.fixture
def before():
    gc.collect()
    gc.disable()
    yield exchanges()
    gc.enable()


@pytest.mark.parametrize("method", ["CancelTask", "tasks/cancel"])
@pytest.mark.parametrize(
    "script", [refusing(-32002, "No"), lambda _: web.Response(status=500)], ids=["refused", "500"]
)
async def test_a_failed_call(world, before, method, script):
    agent, caller = await world.pair("0.3")
    agent.on["tasks/cancel"] = script

    await caller.error(method, id="t")

    await eventually(lambda: exchanges() == before)


@pytest.mark.parametrize("method", ["CancelTask", "tasks/cancel"])
async def test_a_call_whose_caller_left(world, before, method):
    agent, caller = await world.pair("0.3")
    agent.on["tasks/cancel"] = lambda _: asyncio.Event().wait()
    call = asyncio.create_task(caller.post(method, {"id": "t"}))
    await eventually(lambda: agent.got("tasks/cancel"))
    assert exchanges() == before + 1

    call.cancel()

    await eventually(lambda: exchanges() == before)
