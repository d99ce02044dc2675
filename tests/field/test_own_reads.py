"""The bridge's own reads are helpers: they ask for nothing extra, and fail no call."""

import asyncio

import pytest
from aiohttp import web

from ..support.agents import Refusal, in_turn, refusing
from ..support.wire import V03, V10
from ..support.world import eventually


def send(caller, **fields):
    return caller.result("SendMessage", message=V10.message(**fields))


def like_langgraph(task, needs_context=False):
    def get(params):
        if params["id"] != "t":
            raise Refusal(-32001)
        if params.get("historyLength", 0) > 10 or (needs_context and "contextId" not in params):
            raise Refusal(-32602)
        return task

    return get


async def test_no_history_length_is_added_for_an_agent_that_needs_none(pair):
    agent, caller = await pair("0.3")
    agent.on |= {"message/send": V03.task("working"), "tasks/get": like_langgraph(V03.task())}

    assert await caller.result("GetTask", id="t") == V10.task()
    assert await send(caller) == {"task": V10.task()}
    assert not [params for params in agent.got("tasks/get") if "historyLength" in params]


async def test_a_history_length_that_the_agent_refuses_is_taken_back_for_good(pair):
    agent, caller = await pair("0.3")
    agent.on["tasks/get"] = like_langgraph(V03.task(history=[]))

    for _ in range(3):
        assert await caller.result("GetTask", id="t") == V10.task(history=[])
    assert sum("historyLength" in params for params in agent.got("tasks/get")) == 1


async def test_a_poll_names_the_context_where_the_agent_insists(pair):
    agent, caller = await pair("0.3")
    agent.on["message/send"] = V03.task("working")
    agent.on["tasks/get"] = like_langgraph(V03.task(), needs_context=True)

    assert await send(caller) == {"task": V10.task()}


@pytest.mark.parametrize(
    ("failure", "state"),
    [(refusing(-32001), "completed"), (lambda _: web.Response(status=403), "working")],
)
async def test_a_failed_poll_does_not_fail_the_send(pair, failure, state):
    agent, caller = await pair("0.3")
    await caller.card()
    agent.on |= {"message/send": V03.task("working"), "tasks/get": in_turn(failure, V03.task())}

    assert await send(caller) == {"task": V10.task(state)}


async def test_polls_carry_the_session_that_the_agent_gave_to_that_call_alone(pair):
    agent, caller = await pair("0.3")
    await caller.card()
    session = {"Set-Cookie": "worker=2; Path=/", "X-Session-Id": "s1"}
    reply = {"jsonrpc": "2.0", "id": 1, "result": V03.task("working")}
    agent.on["message/send"] = lambda _: web.json_response(reply, headers=session)
    agent.tasks["t"] = V03.task()

    await send(caller.having(Cookie="user=ann; worker=1"))
    await caller.result("GetTask", id="t")

    *_, poll, other = agent.headers_of("tasks/get")
    assert (poll.get("Cookie"), poll.get("X-Session-Id")) == ("user=ann; worker=2", "s1")
    assert (other.get("Cookie"), other.get("X-Session-Id")) == (None, None)


@pytest.mark.parametrize("is_answered", [True, False], ids=["polled", "continued"])
async def test_a_send_that_the_drain_cuts_gets_its_task(world, bridge_to, own_stage, is_answered):
    agent = await world.agent("0.3")
    caller = bridge_to(agent, own_stage, timeouts={"drain": 0.2})
    agent.tasks["t"] = V03.task("working")
    agent.on["message/send"] = V03.task("working") if is_answered else lambda _: asyncio.sleep(60)
    sending = asyncio.create_task(send(caller, **{} if is_answered else {"taskId": "t"}))
    await eventually(lambda: agent.got("message/send"))

    assert await asyncio.to_thread(own_stage.bridge.stop) == 0

    assert await sending == {"task": V10.task("working")}
