"""What crosses between JSON and protobuf, and what is refused by name."""

import pytest

from tests.faults.harness.grpc_peers import PROTO_0_3, PROTO_1_0

SAME = (PROTO_1_0, PROTO_1_0)
UNKNOWN_FIELD = b"\xf8\x07\x01"


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (2**53 + 1, "cannot carry exactly"),
        (10**400, "cannot carry exactly"),
        (nested(40), "nested"),
    ],
    ids=["rounded", "overflowing", "deep"],
)
def test_a_value_that_protobuf_cannot_hold_is_refused_by_name(sides, value, problem):
    error = sides.route.call(body=sides.route.body(metadata={"n": value})).error()

    assert error.code == -32602
    assert "metadata" in error.message and problem in error.message
    assert sides.agent.requests == []


def test_a_whole_number_stays_whole(sides):
    call = sides.route.call(body=sides.route.body(metadata={"n": 2**53, "half": 0.5}))
    request = sides.agent.expect()
    request.answer(metadata=request.params.metadata)

    assert b'{"half":0.5,"n":9007199254740992}' in call.body


def test_the_events_before_one_that_cannot_cross_arrive(stage, peers):
    route = stage.add_route()
    caller = peers.caller_of(route, PROTO_1_0)
    route.agent.open()
    stage.serve()
    call, request = caller.call("stream"), route.agent.expect()
    inexact = request.text_event("two").replace(
        b'"text": "two"', b'"text": "", "metadata": {"n": 9007199254740993}'
    )
    request.begin("text/event-stream")

    request.send(request.first_event() + request.text_event("one") + inexact)

    assert [caller.event(call), caller.event(call)] == ["working", "one"]
    assert "artifact.parts[0].metadata holds a number" in caller.error(call)[1]


def test_nan_is_refused_by_name_where_it_would_be_translated(stage, sides_on):
    sides = sides_on(stage)

    call = sides.caller.call(fields={"metadata": {"n": float("nan")}})

    assert sides.caller.error(call) == (
        "INVALID_ARGUMENT",
        "Invalid parameters: metadata holds NaN or infinity, which JSON cannot carry",
    )


def test_the_same_version_passes_its_bytes_through(stage, sides_on):
    sides = sides_on(stage, SAME)
    request = PROTO_1_0.request(metadata={"n": float("inf")}).SerializeToString() + UNKNOWN_FIELD
    task = PROTO_1_0.task("completed") | {"metadata": {"n": float("inf")}}
    reply = PROTO_1_0.types.SendMessageResponse(task=task).SerializeToString() + UNKNOWN_FIELD

    call = sides.caller.channel.unary_unary(f"/{PROTO_1_0.service}/SendMessage").future(request)
    seen = sides.agent.expect()
    seen.send(reply)
    seen.end()

    assert (seen.body, call.result()) == (request, reply)


def test_metadata_crosses_both_ways(sides):
    old, new = "x-a2a-extensions", "a2a-extensions"
    own, agents = (new if side.proto.is_new else old for side in (sides.caller, sides.agent))
    sent = [("authorization", "Bearer k"), ("trace-bin", b"\x00\xff"), (own, "urn:a, urn:b")]

    call = sides.caller.call(metadata=sent)
    request = sides.agent.expect()
    request.context.set_trailing_metadata([(agents, "urn:a"), (agents, "urn:b"), ("x-cost", "3")])
    request.answer()

    assert request.metadata.items() >= {*sent[:2], (agents, "urn:a, urn:b")}
    assert request.metadata.get("a2a-version") == ("1.0" if sides.agent.proto.is_new else None)
    for metadata in (call.initial_metadata(), call.trailing_metadata()):
        assert dict(metadata).items() >= {(own, "urn:a, urn:b"), ("x-cost", "3")}


def test_a_header_that_metadata_cannot_hold_fails_no_call(sides):
    call = sides.route.call(headers={"X-Note!": "a", "X-Name": "caf\xe9", "X-Plain": "b"})
    request = sides.agent.expect()
    request.answer()

    assert (call.answer(), request.metadata["x-plain"]) == ("pong", "b")


@pytest.mark.parametrize("proto", [PROTO_1_0, PROTO_0_3], ids=["1.0", "0.3"])
def test_a_caller_on_grpc_reaches_a_0_1_agent(stage, peers, proto):
    route = stage.add_route(agent={"version": "0.1"})
    caller = peers.caller_of(route, proto)
    route.agent.open()
    stage.serve()

    call = caller.call()
    request = route.agent.expect()
    artifact = {"parts": [{"type": "text", "text": "pong"}]}
    task = {"id": request.params["id"], "status": {"state": "completed"}, "artifacts": [artifact]}
    request.respond(200, {"jsonrpc": "2.0", "id": request.body["id"], "result": task})

    assert (request.body["method"], caller.answer(call)) == ("tasks/send", "pong")
