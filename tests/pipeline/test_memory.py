"""A call is freed when it ends. Left to the cycle collector, its bodies could pile up."""

import asyncio
import gc
import tracemalloc

import pytest
from aiohttp import web

from a2a_bridge.pipeline.exchange import Exchange

from ..support.agents import refusing
from ..support.wire import V03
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


@pytest.mark.parametrize(
    ("method", "reaches"),
    [
        ("CancelTask", "tasks/cancel"),
        ("tasks/cancel", "tasks/cancel"),
        ("SubscribeToTask", "tasks/get"),
        ("tasks/resubscribe", "tasks/resubscribe"),
    ],
)
async def test_a_call_whose_caller_left(world, before, method, reaches):
    agent, caller = await world.pair("0.3")
    agent.on[reaches] = lambda _: asyncio.Event().wait()
    call = asyncio.create_task(caller.post(method, {"id": "t"}))
    await eventually(lambda: agent.got(reaches))
    assert exchanges() == before + 1

    call.cancel()

    await eventually(lambda: exchanges() == before)


@pytest.mark.parametrize("method", ["SubscribeToTask", "tasks/resubscribe"])
async def test_a_failed_stream(world, before, method):
    agent, caller = await world.pair("0.3")
    agent.on["tasks/get"] = agent.on["tasks/resubscribe"] = lambda _: web.Response(status=500)

    assert b'"error"' in (await caller.post(method, {"id": "t"})).body

    await eventually(lambda: exchanges() == before)


async def test_the_tenants_that_callers_name_are_not_kept(world):
    agent, caller = await world.pair("0.3")
    agent.tasks["t"], size = V03.task("completed"), 2**20
    await caller.result("GetTask", id="t")

    tracemalloc.start()
    try:
        for letter in "abcdefghij":
            await caller.result("GetTask", id="t", tenant=letter * size)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert held < 5 * size
