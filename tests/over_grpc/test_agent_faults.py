import grpc
import pytest

from tests.support.process import wait_until

RELAY_URL = "http://10.0.0.9:8080/~relay/billing/~a2ahook~" + "x" * 43


def test_an_agent_that_is_down_is_a_gateway_error_until_it_is_up(sides_with):
    sides = sides_with(is_up=False)

    code, text = sides.caller.error(sides.caller.call())
    assert code == "UNAVAILABLE" and text.endswith("The agent cannot be reached")
    assert sides.route.call().error().status == 502

    sides.agent.open()
    sides.round_trip()


def test_a_restart_fails_the_call_under_way_and_does_not_repeat_it(sides):
    call = sides.caller.call()
    sides.agent.expect()
    sides.agent.close()
    assert sides.caller.error(call)[0] == "UNAVAILABLE"
    assert sides.caller.error(sides.caller.call())[0] == "UNAVAILABLE"

    sides.agent.open()

    sides.round_trip()
    assert len(sides.agent.message_ids()) == 2


def test_a_stream_that_is_cut_ends_in_an_error_after_its_events(sides):
    call, request = sides.open_stream()
    request.chunk("one")
    assert sides.caller.event(call) == "one"

    sides.agent.close()

    assert sides.caller.error(call)[0] == "UNAVAILABLE"


def test_a_caller_on_http_is_told_of_the_cut_too(sides):
    call = sides.route.call("stream")
    sides.agent.expect().open_stream()
    assert call.event() == "working"

    sides.agent.close()

    assert call.error().code == -32603


@pytest.mark.parametrize("operation", ["send", "stream"])
def test_a_refusal_keeps_its_kind_and_its_words(sides, operation):
    call = sides.caller.call(operation)
    sides.agent.expect().refuse(grpc.StatusCode.PERMISSION_DENIED, "Not for you")
    code, text = sides.caller.error(call)
    assert code == "PERMISSION_DENIED" and text.endswith("Not for you")

    call = sides.route.call(operation)
    sides.agent.expect().refuse(grpc.StatusCode.UNAUTHENTICATED, "Who are you?")
    assert call.error()[::2] == (401, "Who are you?")


@pytest.mark.parametrize("operation", ["send", "stream"])
def test_a_reply_that_is_no_protobuf_blames_the_agent(sides, operation):
    call = sides.caller.call(operation)
    request = sides.agent.expect()
    request.send(b"\x0a\xff\xff not protobuf")
    request.end()

    code, text = sides.caller.error(call)
    assert code == "INTERNAL" and "The agent's reply cannot be read" in text


def test_a_reply_is_limited_by_the_route_and_not_by_grpcs_4_mib(sides_with):
    sides = sides_with(limits={"body_bytes": 6_000_000})
    call = sides.caller.call()
    sides.agent.expect().answer("x" * 5_000_000)
    assert len(sides.caller.answer(call)) == 5_000_000

    call = sides.caller.call()
    sides.agent.expect().answer("x" * 6_000_001)
    assert "limits.body_bytes" in sides.caller.error(call)[1]


@pytest.mark.parametrize("operation", ["send", "stream"])
def test_a_silent_agent_is_given_up_on(sides_with, operation):
    sides = sides_with(timeouts={"reply": 0.5})
    sides.round_trip("get", "task-1")

    call = sides.caller.call(operation)

    assert sides.agent.expect().is_dropped()
    code, text = sides.caller.error(call)
    assert code == "DEADLINE_EXCEEDED" and "timeouts.reply (0.5 s)" in text


def test_a_stream_that_stands_still_is_given_up_on(sides_with):
    sides = sides_with(timeouts={"stream_idle": 0.5})
    call, request = sides.open_stream()

    assert "timeouts.stream_idle" in sides.caller.error(call)[1]
    assert request.is_dropped()


def test_a_relay_url_is_hidden_and_the_message_stays_whole(sides):
    call, request = sides.open_stream()
    request.chunk(f"See {RELAY_URL} now")
    assert sides.caller.event(call).split() == ["See", "[webhook]", "now"]

    call = sides.caller.call()
    sides.agent.expect().refuse(grpc.StatusCode.INTERNAL, f"Cannot post to {RELAY_URL}")
    assert sides.caller.error(call)[1].endswith("Cannot post to [webhook]")


def test_the_bridge_is_ready_only_while_the_grpc_side_of_its_agent_is_up(stage, sides_on):
    sides = sides_on(stage)
    probe = f"/readyz?route={sides.route.name}"
    wait_until(lambda: stage.admin(probe)[0] == 200, "readiness")

    sides.agent.close()
    sides.caller.error(sides.caller.call())

    wait_until(lambda: stage.admin(probe)[0] == 503, "the end of readiness")
