"""Subscribers to one task on an old agent neither see nor delay each other."""

import asyncio
import json

import pytest
from aiohttp import web

from tests.guarantees.histories import Fold
from tests.process.bridges import start  # noqa: F401
from tests.support.callers import envelope
from tests.support.wire import V03
from tests.support.world import eventually

# ruff: noqa: F811


@pytest.fixture
async def agent(world):
    agent = await world.agent("0.3")
    agent.tasks["t"] = V03.task("working")
    return agent


async def subscribe(world, caller, query="", **headers):
    """The open response, and its snapshot."""
    body = envelope("SubscribeToTask", {"id": "t"})
    post = world.session.post(caller.url + query, json=body, headers=headers, read_bufsize=2**20)
    response = await world.enter_async_context(post)
    return response, await anext(events_of(response))


async def events_of(response):
    async for line in response.content:
        if line.startswith(b"data: "):
            yield json.loads(line[6:])["result"]


async def test_each_subscriber_gets_only_what_was_read_with_its_own_credentials(
    world, start, agent
):
    def its_own_task(_):
        request = agent.calls[-1][2]
        who = request.headers.get("Cookie") or request.headers.get("X-Key")
        artifacts = [V03.artifact(who or request.query.get("key", ""), state)]
        reply = {"jsonrpc": "2.0", "id": 1, "result": V03.task(state, artifacts=artifacts)}
        return web.json_response(reply, headers={"X-A2A-Extensions": "urn:a, urn:b"})

    _, caller = await start(agent)
    await caller.card()
    agent.on["tasks/get"], state = its_own_task, "working"
    subscribers = [
        (who, *await subscribe(world, caller, **shown))
        for who, shown in [
            *((who, {"Cookie": who}) for who in ("session=ann", "session=bob")),
            *((who, {"X-Key": who}) for who in ("cat", "dan")),
            *((who, {"query": f"?key={who}"}) for who in ("eve", "fay")),
        ]
    ]
    state = "completed"
    for who, response, snapshot in subscribers:
        assert Fold([snapshot]).texts == {"a": who + "working"}
        events = [event async for event in events_of(response)]
        assert Fold([snapshot, *events]).texts == {"a": who + "completed"}
        assert response.headers["A2A-Extensions"] == "urn:a, urn:b"


async def test_subscribers_with_the_same_credentials_share_their_reads(world, start, agent):
    def reads_for(trace):
        return sum(one.get("traceparent") == trace for one in agent.headers_of("tasks/get"))

    _, caller = await start(agent, timeouts={"drain": 0.1})
    first, second = (f"00-{digit * 32}-{'2' * 16}-01" for digit in "12")
    for trace in (first, second):
        await subscribe(world, caller, Cookie="session=ann", traceparent=trace)
    before = reads_for(first)
    await eventually(lambda: reads_for(first) > before + 3)
    assert reads_for(second) == 1


async def test_a_subscriber_that_stops_reading_delays_no_other_and_loses_nothing(
    world, start, agent
):
    _, caller = await start(agent)
    (stalled, snapshot), (reading, _) = [await subscribe(world, caller) for _ in range(2)]
    events, fold = events_of(reading), Fold([snapshot])
    for number in range(16):  # Together they are more than sockets hold.
        text = f"{number:01000000}"
        agent.tasks["t"] = V03.task("working", artifacts=[V03.artifact(text)])
        fold.add([await asyncio.wait_for(anext(events), 10)])
        assert fold.texts["a"] == text
    agent.tasks["t"]["status"]["state"] = "completed"
    fold.add([event async for event in events])

    late = [event async for event in events_of(stalled)]
    assert len(late) < 17, "it was never held up"
    assert Fold([snapshot, *late]).task == fold.task
    assert fold.states[-1] == "completed"
