import threading
import time

import grpc
import pytest

from tests.faults.harness.grpc_peers import PROTO_0_3, PROTO_1_0


@pytest.mark.parametrize("operation", ["send", "stream"])
def test_a_cancel_reaches_the_agent(sides, operation):
    call = sides.caller.call(operation)
    request = sides.agent.expect()

    call.cancel()

    assert request.is_dropped()
    assert sides.route.logged_calls()[0]["outcome"] == "caller_left"


def test_a_deadline_reaches_the_agent_and_ends_the_call(sides):
    sides.round_trip()
    call, request = sides.open_stream(timeout=1.5)

    assert request.seconds_left < 1.6
    assert sides.caller.error(call)[0] == "DEADLINE_EXCEEDED"
    assert request.is_dropped()


def test_a_caller_that_stalls_holds_back_the_agent_and_is_then_cut_off(sides_with):
    sides = sides_with(timeouts={"stream_idle": 1})
    call, request = sides.open_stream()
    for _ in range(200):
        request.chunk("x" * 500_000)

    assert request.is_dropped()
    assert request.sent < 100
    assert sides.route.logged_calls()[0]["outcome"] == "caller_left"
    sides.round_trip()
    with pytest.raises(Exception, match="CANCELLED"):  # What it has is not passed off as the whole.
        sides.caller.events(call)


def test_a_caller_that_never_sends_its_message_is_given_up_on(sides_with):
    sides, released = sides_with(timeouts={"request": 0.3}), threading.Event()
    method = sides.caller.channel.stream_unary(f"/{sides.caller.proto.service}/SendMessage")

    call = method.future(iter(released.wait, True))

    assert "timeouts.request" in sides.caller.error(call)[1]
    released.set()


@pytest.mark.parametrize("size", [101_000, 3_000_000])
def test_a_message_past_the_limit_is_refused(sides_with, size):
    sides = sides_with(limits={"body_bytes": 100_000})

    code, text = sides.caller.error(sides.caller.call(text="x" * size))

    assert code == "RESOURCE_EXHAUSTED" and "larger than" in text
    assert sides.agent.requests == []
    assert len(sides.round_trip(text="x" * 99_000).body) > 99_000


def test_a_message_past_grpcs_4_mib_passes(sides):
    assert len(sides.round_trip(text="x" * 5_000_000).body) > 5_000_000


@pytest.mark.parametrize("operation", ["send", "stream", "get"])
@pytest.mark.parametrize("body", [b'{"message": {}}', b"\x0a\xff\xff"])
def test_bytes_that_are_no_protobuf_are_refused(sides, operation, body):
    code, text = sides.caller.error(sides.caller.call(operation, body=body))

    assert code == "INVALID_ARGUMENT" and "is not the protobuf message" in text
    assert sides.agent.requests == []


def test_a_full_route_turns_a_call_away(sides_with):
    sides = sides_with(limits={"concurrent_calls": 1})
    call, _ = sides.open_stream()

    code, text = sides.caller.error(sides.caller.call())

    assert code == "UNAVAILABLE" and "limits.concurrent_calls" in text
    call.cancel()


def test_a_large_reply_counts_until_its_caller_has_it(stage, sides_on):
    limits = {"body_bytes": 3_000_000, "buffered_bytes": 3_000_000}
    sides = sides_on(stage, top_level={"limits": limits})
    for _ in range(3):
        call = sides.caller.call(text="x" * 2_000_000)
        sides.agent.expect().answer("y" * 2_000_000)
        assert len(sides.caller.answer(call)) == 2_000_000


@pytest.mark.parametrize("proto", [PROTO_1_0, PROTO_0_3], ids=["1.0", "0.3"])
def test_a_caller_is_told_when_an_agent_on_http_is_down_or_cuts_its_stream(stage, peers, proto):
    route = stage.add_route()
    caller = peers.caller_of(route, proto)
    stage.serve()
    assert caller.error(caller.call())[0] == "UNAVAILABLE"

    route.agent.open()
    call = caller.call("stream")
    request = route.agent.expect()
    request.open_stream()
    request.send(request.text_event("one"))
    assert [caller.event(call), caller.event(call)] == ["working", "one"]
    request.reset()

    assert caller.error(call)[0] == "UNAVAILABLE"


def test_a_quiet_stream_may_be_pinged(stage, sides_on):
    sides = sides_on(stage)
    often = {"grpc.keepalive_time_ms": 50, "grpc.http2.max_pings_without_data": 0}
    sides.caller.channel = grpc.insecure_channel(sides.caller.address, list(often.items()))
    call, request = sides.open_stream()

    time.sleep(1)
    request.finish_stream()

    assert sides.caller.events(call) == ["completed"]
