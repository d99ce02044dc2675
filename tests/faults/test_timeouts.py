"""Each deadline toward the agent ends the call on time, and is named in the error."""

import time

import pytest

from tests.faults.harness.speakers import V0_3, V1_0

SHORT = 0.25
# Less than any default, so that the configured value must have been the one at work.
SOON = 4


def assert_timed_out(call, key):
    error = call.error()
    assert f"timeouts.{key}" in error.message
    assert error.code == -32603
    assert SHORT * 0.9 < call.seconds < SOON


def test_connect(stage, pairing):
    route = stage.add_route(*pairing, timeouts={"connect": SHORT})
    route.agent.clog()
    stage.serve()

    call = route.call()

    assert_timed_out(call, "connect")
    assert call.status == 504


@pytest.mark.parametrize(
    ("key", "operation"), [("request", "get"), ("reply", "send"), ("reply", "stream")]
)
def test_a_silent_agent(route_with, key, operation):
    route = route_with(timeouts={key: SHORT})

    call = route.call(operation)

    assert_timed_out(call, key)
    assert call.status == 504
    assert route.agent.expect().is_dropped()


def test_a_card_that_never_comes(stage):
    route = stage.route(agent={"version": "auto"}, timeouts={"request": SHORT})
    route.agent.on_card = lambda _: None

    fetch = route.fetch_card()

    assert fetch.status == 504
    assert "timeouts.request" in fetch.json()["error"]["message"]


def test_a_reply_that_stops_halfway(stage):
    route = stage.route(timeouts={"reply": SHORT})
    route.agent.on_call = lambda request: request.respond(200, b"{", {"Content-Length": 100})

    assert_timed_out(route.call(), "reply")


def test_a_stream_that_falls_silent(route_with):
    call, request = route_with(timeouts={"stream_idle": SHORT}).open_stream()

    assert_timed_out(call, "stream_idle")
    assert request.is_dropped()


def test_a_task_that_outlasts_the_reply_timeout_is_returned_as_it_stands(stage):
    route = stage.route(V1_0, V0_3, timeouts={"reply": 1})
    route.agent.on_call = lambda request: request.answer(None, "working")

    call = route.call()

    assert call.answer() == "working"
    assert 0.9 < call.seconds < SOON


def test_a_message_may_take_longer_than_other_requests(stage):
    route = stage.route(timeouts={"request": SHORT})
    call, request = route.call(), route.agent.expect()

    time.sleep(SHORT * 1.5)
    request.answer()

    assert call.answer() == "pong"


def test_a_stream_has_no_total_deadline(stage):
    route = stage.route(timeouts={"request": 0.5, "reply": 0.5, "heartbeat": 0.05})
    call, request = route.open_stream()

    while call.seconds < 0.7:
        assert call.response.readline()
    request.finish_stream()

    assert call.events() == ["completed"]


def test_a_stream_opens_with_heartbeats_while_the_agent_is_quiet(route_with):
    route = route_with(timeouts={"heartbeat": 0.05})
    call, request = route.call("stream"), route.agent.expect()

    lines = filter(bytes.strip, iter(call.response.readline, b""))
    assert [next(lines)[:1], next(lines)[:1]] == [b":", b":"]

    request.reset()
    assert call.error()[:2] == (200, -32603)
