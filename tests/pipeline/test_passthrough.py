"""Where caller and agent speak alike, only what is foreign is touched."""

import json

import pytest
from aiohttp import web

from ..support.agents import streaming
from ..support.wire import V03, V10


def raw(text, status=200, content_type="application/json"):
    return lambda _: web.Response(
        text=text, status=status, content_type=content_type, headers={"ETag": '"e"'}
    )


def enveloped(result):
    return json.dumps({"jsonrpc": "2.0", "id": "r1", "result": result})


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (enveloped(V03.task(at="2026-01-01T00:00:00", vendor=1.50, history=None)), 201),
        (enveloped(V03.task("asleep")), 200),
        (enveloped(V03.message("\ud83d", "agent")), 200),
        (
            '{ "error": {"code": -32602, "message": "no"}, "id": "r1", "jsonrpc": "2.0"}',
            400,
        ),
        ("<html>Too large</html>", 413),
    ],
)
async def test_request_and_reply_pass_byte_for_byte(world, reply, status):
    agent, caller = await world.pair("0.3")
    agent.on["message/send"] = raw(reply, status)
    request = rb'{"method": "message/send", "params": {"message": "\ud83d"}, "jsonrpc": "2.0"}'
    response = await caller.http("POST", data=request)
    assert agent.bodies[-1] == request
    assert (response.status, response.body.decode(), response.headers["ETag"]) == (
        status,
        reply,
        '"e"',
    )


async def test_stream_rules_do_not_apply(world):
    agent, caller = await world.pair("0.3")
    events = [V03.chunk("a"), V03.status("input-required"), V03.message(), V03.task(), V03.task()]
    text = "".join(f"id: {n}\ndata: {enveloped(event)}\n\n" for n, event in enumerate(events))
    agent.on["message/stream"] = streaming(text)
    assert (await caller.post("message/stream", {})).body.decode() == text


async def test_a_heartbeat_after_an_event_id_makes_no_empty_event(world):
    agent, caller = await world.pair("0.3", timeouts={"heartbeat": 0.2, "stream_idle": 0.5})
    agent.on["tasks/resubscribe"] = streaming(
        f"id: 1\ndata: {enveloped(V03.task('working'))}\n\n", hold=True
    )
    after_the_id = (await caller.post("tasks/resubscribe", {"id": "t"})).body.partition(b"id: 1")[2]
    assert b": keep-alive\n" in after_the_id
    assert b": keep-alive\n\n" not in after_the_id


HYBRID = [V03.task("TASK_STATE_WORKING"), V03.status("TASK_STATE_COMPLETED", final=True)]


@pytest.mark.parametrize("version", ["1.0", "0.3"])
@pytest.mark.parametrize("framing", ["data: {}\r\n\r\n", "{}\n"], ids=["SSE", "NDJSON"])
async def test_a_hybrid_stream_is_repaired_for_either_caller(world, version, framing):
    agent, caller = await world.pair(version)
    text = "".join(framing.format(enveloped(event)) for event in HYBRID).strip()
    agent.on["SendStreamingMessage"] = agent.on["message/stream"] = raw(
        text, content_type="application/x-ndjson"
    )
    new = await caller.events("SendStreamingMessage", message=V10.message())
    assert new == [{"task": V10.task("working")}, V10.status("completed")]
    old = await caller.events("message/stream", message=V03.message())
    assert old == [V03.task("working"), V03.status("completed", final=True)]


@pytest.mark.parametrize(
    ("version", "method", "given", "expected"),
    [
        ("1.0", "SendMessage", V03.task(), {"task": V10.task()}),
        ("1.0", "SendMessage", V10.task(), {"task": V10.task()}),
        ("1.0", "CancelTask", {"task": V10.task()}, V10.task()),
        ("0.3", "message/send", {"task": V10.task()}, V03.task()),
        (
            "0.3",
            "tasks/cancel",
            V03.task(artifacts=[V10.artifact("a")]),
            V03.task(artifacts=[V03.artifact("a")]),
        ),
    ],
)
async def test_a_reply_in_another_versions_shape_is_repaired(
    world, version, method, given, expected
):
    agent, caller = await world.pair(version)
    agent.on[method] = given
    assert await caller.result(method, id="t") == expected


async def test_a_foreign_reply_that_cannot_be_read_is_an_error(world):
    agent, caller = await world.pair("1.0")
    agent.on["SendMessage"] = V03.task("asleep")
    assert (await caller.error("SendMessage", message=V10.message()))["code"] == -32006
