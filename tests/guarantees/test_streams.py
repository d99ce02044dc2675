"""What an agent streams, and what a caller of the other version then reads."""

import json

import pytest
from aiohttp import web

from ..support.agents import refusing, streaming
from ..support.wire import V03, V10

WORKING_03, WORKING_10 = V03.task("working"), {"task": V10.task("working")}
SAID_03, SAID_10 = V03.message("said", "agent"), V10.message("said", "ROLE_AGENT")
HOLD = object()  # the agent then keeps its connection open

FOR_1_0_CALLERS = {
    "a lone message ends the stream": ([SAID_03, HOLD], [{"message": SAID_10}]),
    "a terminal state comes last": (
        [WORKING_03, V03.status("failed"), V03.chunk("late"), HOLD],
        [WORKING_10, V10.chunk("late", append=False), V10.status("failed")],
    ),
    "so does a finished task": ([V03.task(), HOLD], [{"task": V10.task()}]),
    "so does the agent's final": (
        [WORKING_03, V03.status("input-required", final=True), HOLD],
        [WORKING_10, V10.status("input-required")],
    ),
    "a pause that is not final does not": (
        [WORKING_03, V03.status("auth-required"), V03.status("completed")],
        [WORKING_10, V10.status("auth-required"), V10.status("completed")],
    ),
    "a task is supplied": ([V03.status("completed")], [WORKING_10, V10.status("completed")]),
    "a late message becomes an update": (
        [WORKING_03, SAID_03, V03.status("completed")],
        [WORKING_10, V10.status("working", message=SAID_10), V10.status("completed")],
    ),
    "a late message does not end a pause": (
        [WORKING_03, V03.status("input-required"), SAID_03],
        [WORKING_10, V10.status("input-required"), V10.status("input-required", message=SAID_10)],
    ),
    "a message that comes with its task comes after it": (
        ["".join(f"data: {json.dumps(event)}\n\n" for event in (SAID_03, WORKING_03))],
        [WORKING_10, V10.status("working", message=SAID_10)],
    ),
    "a first chunk joins nothing": (
        [WORKING_03, V03.chunk("a"), V03.chunk("b")],
        [WORKING_10, V10.chunk("a", append=False), V10.chunk("b")],
    ),
    "fillers are not events": (
        [
            "event: ping\ndata: {}\n\n",
            WORKING_03,
            "data:\n\n",
            "event: progress\ndata: 40%\n\n",
            "data: [DONE]\n\n",
        ],
        [WORKING_10],
    ),
}

FOR_0_3_CALLERS = {
    "a lone message has no final": ([{"message": SAID_10}, HOLD], [SAID_03]),
    "a terminal state is final": (
        [WORKING_10, V10.status("working"), V10.status("completed"), HOLD],
        [WORKING_03, V03.status("working"), V03.status("completed", final=True)],
    ),
    "so is a call for input": (
        [WORKING_10, V10.status("input-required"), HOLD],
        [WORKING_03, V03.status("input-required", final=True)],
    ),
    "a call for credentials is final only if the agent ends there": (
        [WORKING_10, V10.status("auth-required")],
        [WORKING_03, V03.status("auth-required"), V03.status("auth-required", final=True)],
    ),
    "a finished task gets a final update": (
        [{"task": V10.task()}, HOLD],
        [V03.task(), V03.status("completed", final=True)],
    ),
    "a pause inside a task ends nothing": (
        [{"task": V10.task("input-required")}, V10.status("completed")],
        [V03.task("input-required"), V03.status("completed", final=True)],
    ),
    "a later task becomes updates": (
        [WORKING_10, {"task": V10.task(artifacts=[V10.artifact("a")])}],
        [WORKING_03, V03.chunk("a", append=False), V03.status("completed", final=True)],
    ),
    "a late message becomes an update": (
        [WORKING_10, {"message": SAID_10}],
        [WORKING_03, V03.status("working", message=SAID_03)],
    ),
    "no end is invented for a task at work": ([WORKING_10], [WORKING_03]),
}


def script(events):
    return streaming(*(event for event in events if event is not HOLD), hold=HOLD in events)


@pytest.mark.parametrize(("written", "read"), FOR_1_0_CALLERS.values(), ids=FOR_1_0_CALLERS)
async def test_for_1_0_callers(world, written, read):
    agent, caller = await world.pair("0.3")
    agent.on["message/stream"] = script(written)
    assert await caller.events("SendStreamingMessage", message=V10.message()) == read


@pytest.mark.parametrize(("written", "read"), FOR_0_3_CALLERS.values(), ids=FOR_0_3_CALLERS)
async def test_for_0_3_callers(world, written, read):
    agent, caller = await world.pair("1.0")
    agent.on["SendStreamingMessage"] = script(written)
    assert await caller.events("message/stream", message=V03.message()) == read
    assert agent.got("CancelTask") == []


@pytest.mark.parametrize("ending", ["\n\n", ""], ids=["whole", "no blank line"])
async def test_a_first_message_ends_nothing_if_its_task_came_with_it(world, ending):
    agent, caller = await world.pair("0.3")
    events = [f"data: {json.dumps({'result': one})}" for one in (SAID_03, V03.status("failed"))]
    body = "\n\n".join(events) + ending
    agent.on["message/stream"] = lambda _: web.Response(text=body, content_type="text/event-stream")

    assert await caller.events("SendStreamingMessage", message=V10.message()) == [
        WORKING_10,
        V10.status("working", message=SAID_10),
        V10.status("failed"),
    ]


async def test_a_continued_task_opens_with_what_it_held_and_appends_to_that(world):
    agent, caller = await world.pair("0.3")
    agent.tasks["t"] = V03.task("input-required", artifacts=[V03.artifact("a")])
    agent.on["message/stream"] = streaming(V03.chunk("b"))
    assert await caller.events("SendStreamingMessage", message=V10.message(taskId="t")) == [
        {"task": V10.task("working", artifacts=[V10.artifact("a")])},
        V10.chunk("b"),
    ]


async def test_append_is_left_alone_on_a_resubscription(world):
    agent, caller = await world.pair("1.0")
    agent.on["SubscribeToTask"] = streaming(V10.chunk("b"))
    assert await caller.events("tasks/resubscribe", id="t") == [V03.chunk("b")]


async def test_an_early_error_is_an_event_for_0_3_and_a_plain_reply_for_1_0(world):
    new, caller = await world.pair("1.0")
    new.on["SubscribeToTask"] = refusing(-32004, "Over")
    response = await caller.post("tasks/resubscribe", {"id": "t"})
    error = b'{"jsonrpc":"2.0","id":"r1","error":{"code":-32004,"message":"Over"}}'
    assert (response.content_type, response.body) == ("text/event-stream", b"data: %b\n\n" % error)
    old, caller = await world.pair("0.3")
    old.on["message/stream"] = streaming(f"event: error\ndata: {error.decode()}\n\n")
    assert (await caller.error("SendStreamingMessage", message=V10.message()))["code"] == -32004


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ('data: {"jsonrpc":"2.0","id":1,"error":{"code":-32005,"message":"no"}}\n\n', -32005),
        ("event: error\ndata: it broke\n\n", -32603),
        ('data: {"jsonrpc":"2.0","id":1,"result":{"kind":"status-up', -32006),
        ('data: {"jsonrpc":"2.0","id":1,"result":{"kind":"status-update"}}\n\n', -32006),
    ],
)
async def test_a_later_fault_is_the_last_event(world, fault, code):
    agent, caller = await world.pair("0.3")
    agent.on["message/stream"] = streaming(f"data: {json.dumps({'result': WORKING_03})}\n\n{fault}")
    first, last = await caller.events("SendStreamingMessage", message=V10.message())
    assert (first, last["id"], last["error"]["code"]) == (WORKING_10, "r1", code)


async def test_a_stream_with_no_event_is_an_error_and_a_plain_reply_is_one_event(world):
    agent, caller = await world.pair("0.3")
    agent.on["message/stream"] = streaming(": nothing\n\n")
    assert (await caller.error("SendStreamingMessage", message=V10.message()))["code"] == -32006
    agent.on["message/stream"] = V03.task()
    assert await caller.events("SendStreamingMessage", message=V10.message()) == [
        {"task": V10.task()}
    ]


async def test_a_0_1_agents_updates_get_a_task_and_ids(world):
    agent, caller = await world.pair("0.1")

    async def updates(params):
        for index, append in [(0, False), (1, False), (0, True)]:
            artifact = {"index": index, "append": append, "parts": [{"type": "text", "text": "x"}]}
            yield {"id": params["id"], "artifact": artifact}
        yield {"id": params["id"], "status": {"state": "completed"}}

    agent.on["tasks/sendSubscribe"] = updates
    task, *chunks, last = await caller.events("SendStreamingMessage", message=V10.message())
    first, second, third = (chunk["artifactUpdate"] for chunk in chunks)
    assert task["task"]["id"] == first["taskId"] == agent.got("tasks/sendSubscribe")[0]["id"]
    assert (
        first["artifact"]["artifactId"]
        == third["artifact"]["artifactId"]
        != second["artifact"]["artifactId"]
    )
    assert (third["append"], last["statusUpdate"]["status"]["state"]) == (
        True,
        V10.state("completed"),
    )


async def test_event_ids_and_comments_are_not_passed_on(world):
    agent, caller = await world.pair("1.0")
    first, last = (json.dumps({"result": one}) for one in (WORKING_10, V10.status("completed")))
    agent.on["SubscribeToTask"] = streaming(
        f"id: 7\ndata: {first}\n\n: hi\n\n", f"id: 8\ndata: {last}"
    )
    lines = (await caller.post("tasks/resubscribe", {"id": "t"})).body.split(b"\n")
    assert [line[:6] for line in lines] == [b"data: ", b"", b"data: ", b"", b""]
