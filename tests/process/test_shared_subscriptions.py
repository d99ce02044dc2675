"""Subscribers to one task on an old agent neither see nor delay each other."""

import asyncio
import json

import pytest
from aiohttp import web

from tests.process.bridges import start  # noqa: F401
from tests.support.callers import envelope
from tests.support.wire import V03, V10

# ruff: noqa: F811


def framed(event):
    return f"data: {json.dumps({'jsonrpc': '2.0', 'id': 1, 'result': event})}\n\n".encode()


@pytest.fixture
async def agent(world):
    agent = await world.agent("0.3")
    agent.tasks["t"] = V03.task("working")
    agent.events = asyncio.Queue()

    async def subscribe(_):
        headers = {"Content-Type": "text/event-stream", "X-A2A-Extensions": "urn:a, urn:b"}
        response = web.StreamResponse(headers=headers)
        await response.prepare(agent.calls[-1][2])
        while event := await agent.events.get():
            await response.write(framed(event))
        return response

    agent.on["tasks/resubscribe"] = subscribe
    return agent


async def subscribe(world, caller, query="", **headers):
    """The open response, and its snapshot."""
    body = envelope("SubscribeToTask", {"id": "t"})
    post = world.session.post(caller.url + query, json=body, headers=headers)
    response = await world.enter_async_context(post)
    return response, (await anext(events_of(response)))["result"]["task"]


async def events_of(response):
    async for line in response.content:
        if line.startswith(b"data: "):
            yield json.loads(line[6:])


async def test_only_subscribers_with_the_same_credentials_share_and_all_get_the_extensions(
    world, start, agent
):
    def its_own_task(_):
        request = agent.calls[-1][2]
        who = request.headers.get("Cookie") or request.headers.get("X-Key") or request.query["key"]
        return V03.task("working", metadata={"of": who})

    agent.on["tasks/get"] = its_own_task
    _, caller = await start(agent, timeouts={"drain": 0.1})
    for who, shown in [
        *((who, {"Cookie": who}) for who in ("session=ann", "session=bob")),
        *((who, {"X-Key": who}) for who in ("cat", "dan")),
        *((who, {"query": f"?key={who}"}) for who in ("eve", "fay")),
        ("session=ann", {"Cookie": "session=ann", "traceparent": f"00-{'1' * 32}-{'2' * 16}-01"}),
    ]:
        response, task = await subscribe(world, caller, **shown)
        assert task["metadata"] == {"of": who}
        assert response.headers["A2A-Extensions"] == "urn:a, urn:b"
    assert len(agent.got("tasks/resubscribe")) == 6


@pytest.mark.parametrize("body_bytes", [2**20, 2**25], ids=["is told", "gets everything"])
async def test_a_subscriber_that_stops_reading_delays_no_other(world, start, agent, body_bytes):
    _, caller = await start(agent, limits={"body_bytes": body_bytes})
    (stalled, _), (reading, _) = [await subscribe(world, caller) for _ in range(2)]
    texts = [f"{number:050000}" for number in range(400)]  # more than sockets hold
    for event in [*map(V03.chunk, texts), V03.status("completed", final=True), None]:
        agent.events.put_nowait(event)

    async def read(response):
        *chunks, last = [event async for event in events_of(response)]
        updates = (one["result"]["artifactUpdate"] for one in chunks)
        return [update["artifact"]["parts"][0]["text"] for update in updates], last

    got, last = await read(reading)
    assert (got == texts, last["result"]) == (True, V10.status("completed"))
    got, end = await read(stalled)
    if body_bytes > len("".join(texts)):
        assert (got == texts, end) == (True, last)
    else:
        assert got == texts[: len(got)]
        assert "behind. Subscribe again" in end["error"]["message"]
