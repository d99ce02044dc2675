"""0.1 callers, who choose their tasks' ids, on a 1.0 agent."""

import asyncio

import pytest
from aiohttp import web

from ..support.agents import in_turn, refusing, streaming
from ..support.wire import V01, V03, V10
from ..support.world import eventually

MINE = {"id": "mine", "sessionId": "c", "status": {"state": "completed"}}


@pytest.fixture
async def new(world):
    agent, caller = await world.pair("1.0")
    agent.tasks["t"] = V10.task()
    agent.on["SendMessage"] = lambda _: {"task": agent.tasks["t"]}
    return agent, caller.having(Authorization="Bearer ann")


def tasks_named(agent):
    return [params["message"].get("taskId") for params in agent.got("SendMessage")]


async def test_the_callers_id_stands_for_the_agents_in_every_call(new):
    agent, caller = new
    agent.on["CancelTask"] = agent.on["GetTask"]
    assert await caller.result("tasks/send", **V01.send(sessionId="c")) == MINE
    assert agent.got("SendMessage")[0]["message"]["contextId"] == "c"
    assert await caller.result("tasks/get", id="mine") == MINE
    assert await caller.result("tasks/cancel", id="mine") == MINE
    assert [params["id"] for params in agent.got("CancelTask")] == ["mine", "t"]
    assert await caller.result("tasks/get", id="t") == V03.task()


@pytest.mark.parametrize("code", [-32001, -32602, -32600])
async def test_the_stored_id_is_tried_however_the_agent_refuses_the_callers(new, code):
    agent, caller = new
    await caller.result("tasks/send", **V01.send(sessionId="c"))
    agent.on["GetTask"] = in_turn(refusing(code, "No"), agent.on["GetTask"])
    assert await caller.result("tasks/get", id="mine") == MINE


async def test_an_id_is_its_callers_own(new):
    agent, ann = new
    bob = ann.having(Authorization="Bearer bob")
    await ann.result("tasks/send", **V01.send())
    assert (await bob.error("tasks/get", id="mine"))["code"] == -32001
    await bob.result("tasks/send", **V01.send())
    assert tasks_named(agent) == [None, None]


async def test_a_known_id_continues_and_the_same_answer_may_be_given_twice(new):
    agent, caller = new
    agent.tasks["t"] = V10.task("input-required")
    for text in ("start", "yes", "yes"):
        await caller.result("tasks/send", **V01.send(text))
    assert tasks_named(agent) == [None, "t", "t"]
    assert len({params["message"]["messageId"] for params in agent.got("SendMessage")}) == 3


async def test_a_request_sent_again_makes_no_second_task_even_if_its_caller_left(new):
    agent, caller = new
    finish = asyncio.Event()

    async def slowly(_):
        await finish.wait()
        return {"task": V10.task()}

    agent.on["SendMessage"] = slowly
    impatient = asyncio.create_task(caller.result("tasks/send", **V01.send()))
    await eventually(lambda: agent.got("SendMessage"))
    impatient.cancel()
    again = asyncio.gather(*(caller.result("tasks/send", **V01.send()) for _ in range(3)))
    asyncio.get_running_loop().call_later(0.1, finish.set)
    assert await again == [MINE] * 3
    assert tasks_named(agent) == [None]


async def test_a_later_message_is_sent_once_while_under_way_and_again_if_refused(new):
    agent, caller = new
    agent.tasks["t"] = V10.task("input-required")
    await caller.result("tasks/send", **V01.send())

    async def slowly(_):
        await asyncio.sleep(0.3)
        return {"task": agent.tasks["t"]}

    agent.on["SendMessage"] = in_turn(slowly, refusing(-32004))
    await asyncio.gather(*(caller.result("tasks/send", **V01.send("pay")) for _ in range(3)))
    assert tasks_named(agent) == [None, "t"]
    agent.tasks["t"] = V10.task()
    for _ in range(2):
        assert (await caller.error("tasks/send", **V01.send("more")))["code"] == -32004


async def test_artifacts_are_numbered_on_from_an_earlier_turn(new):
    agent, caller = new
    agent.tasks["t"] = V10.task(
        "input-required", artifacts=[V10.artifact("x") | {"artifactId": "old"}]
    )
    await caller.result("tasks/send", **V01.send())
    agent.on["SendStreamingMessage"] = streaming(V10.chunk("new", append=False))
    *_, chunk = await caller.events("tasks/sendSubscribe", **V01.send("more"))
    assert (chunk["id"], chunk["artifact"]["index"]) == ("mine", 1)


async def test_a_refusal_frees_the_id_and_an_unknown_outcome_does_not(new):
    agent, caller = new
    agent.on["SendMessage"] = in_turn(refusing(-32005), lambda _: web.Response(status=502))
    errors = [await caller.error("tasks/send", **V01.send()) for _ in range(3)]
    assert errors[0]["code"] == -32005
    assert "use a new id" in errors[2]["message"]
    assert len(agent.got("SendMessage")) == 2


async def test_a_direct_reply_becomes_a_completed_task(new):
    agent, caller = new
    agent.on["SendMessage"] = {"message": V10.message("said", "ROLE_AGENT", contextId="c")}
    task = await caller.result("tasks/send", **V01.send())
    assert (task["id"], task["status"]["state"]) == ("mine", "completed")
    assert task["status"]["message"]["parts"] == V01.message("said")["parts"]
    assert await caller.result("tasks/get", id="mine") == task
    assert await caller.result("tasks/send", **V01.send()) == task
    await caller.result("tasks/send", **V01.send("more"))
    assert [params["message"].get("contextId") for params in agent.got("SendMessage")] == [
        None,
        "c",
    ]


async def test_a_stream_holds_only_updates_with_indexed_artifacts(new):
    agent, caller = new
    other = V10.chunk("b", append=False)
    other["artifactUpdate"]["artifact"]["artifactId"] = "other"
    events = (
        {"task": V10.task("working")},
        V10.chunk("a"),
        other,
        V10.chunk("c"),
        V10.status("rejected"),
    )
    agent.on["SendStreamingMessage"] = streaming(*events)
    first, *chunks, last = await caller.events("tasks/sendSubscribe", **V01.send())
    assert first == {"id": "mine", "status": {"state": "working"}, "final": False}
    assert [(one["artifact"]["index"], one["artifact"]["append"]) for one in chunks] == [
        (0, False),
        (1, False),
        (0, True),
    ]
    assert last == {"id": "mine", "status": {"state": "failed"}, "final": True}
    again = await caller.events("tasks/sendSubscribe", **V01.send())
    assert again == [{"id": "mine", "status": {"state": "completed"}, "final": True}]


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_a_resubscription_finds_the_task_by_the_callers_id(world, version):
    agent, caller = await world.pair(version)
    unknown = 'data: {"jsonrpc":"2.0","id":1,"error":{"code":-32001,"message":"no"}}\n\n'
    subscribe = in_turn(streaming(unknown), streaming(V10.status("completed")))
    agent.on["SendMessage"] = agent.on["message/send"] = agent.tasks["t"] = V03.task("working")
    agent.on["SubscribeToTask"] = agent.on["tasks/resubscribe"] = subscribe
    await caller.result("tasks/send", **V01.send())
    agent.on["tasks/get"] = in_turn(V03.task("working"), V03.task())
    events = await caller.events("tasks/resubscribe", id="mine")
    assert events[-1] == {"id": "mine", "status": {"state": "completed"}, "final": True}


async def test_a_webhook_gets_a_0_1_task_under_the_callers_id(world, new):
    agent, caller = new
    webhook = await world.webhook()
    await caller.result("tasks/send", **V01.send(pushNotification={"url": webhook.url}))
    config = agent.got("SendMessage")[0]["configuration"]["taskPushNotificationConfig"]
    assert await world.notify(config["url"], V10.status("completed")) == 200
    assert (await webhook.next())[0] == MINE
    agent.on["ListTaskPushNotificationConfigs"] = {"configs": [config]}
    shown = await caller.result("tasks/pushNotification/get", id="mine")
    assert shown == {"id": "mine", "pushNotificationConfig": {"url": webhook.url}}
