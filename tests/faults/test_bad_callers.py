"""A caller that stalls is cut off, and one that leaves takes only its own call with it."""

import select

import pytest

from tests.faults.harness.messages import chunk
from tests.faults.harness.speakers import V0_3, V1_0

SHORT = {"request": 0.4}


def test_stalled_headers_are_cut_off(own_stage):
    route = own_stage.route(top_level={"timeouts": SHORT})
    route.agent.answer_all()
    half = route.request()[:40]

    mute, stalled, reused = route.connect(), route.connect(half), route.call()
    assert reused.answer() == "pong"
    reused.write(half)
    dripping = route.connect(b"POST / HTTP/1.1\r\nX-Drip: ")
    while not select.select([dripping.socket], [], [], 0.05)[0]:
        assert dripping.seconds < 10
        dripping.write(b".")

    for call in (mute, stalled, reused, dripping):
        assert call.until_closed()[:12] in (b"", b"HTTP/1.1 408")


@pytest.mark.parametrize("caller", [V1_0, V0_3], ids=["1.0", "0.3"])
def test_a_stalled_body_is_cut_off(stage, caller):
    route = stage.route(caller, timeouts=SHORT)

    call = route.connect(route.request()[:-10])

    error = call.error(call_id=None)
    assert error.status == 408
    assert "timeouts.request" in error.message
    assert call.headers["Connection"] == "close"
    assert route.agent.requests == []


def test_a_caller_that_stops_reading_a_stream_holds_back_the_agent_and_is_cut_off(route_with):
    call, request = route_with(timeouts={"stream_idle": 0.4}).open_stream()

    taken = request.flood(chunk(request.text_event("x" * 2**16)))

    assert taken < 48 * 2**20  # what the kernel's buffers can hold
    assert not call.until_closed().endswith(chunk(b""))


def test_a_caller_that_stops_reading_a_large_reply_is_cut_off(route_with):
    size = 12 * 2**20
    route = route_with(timeouts=SHORT)
    call = route.call()

    route.agent.expect().answer("x" * size)

    assert route.logged_calls()[0]["outcome"] != "ok"
    assert 0 < len(call.until_closed()) < size


@pytest.mark.parametrize("operation", ["send", "stream", "get"])
def test_a_caller_that_leaves_while_waiting_closes_the_call_to_the_agent(route, operation):
    call, request = route.call(operation), route.agent.expect()

    call.leave()

    assert request.is_dropped()
    assert route.logged_calls()[0]["outcome"] == "caller_left"


@pytest.mark.parametrize("abruptly", [False, True], ids=["closes", "resets"])
def test_a_caller_that_leaves_a_stream_cancels_no_task(route, abruptly):
    call, request = route.open_stream()

    if abruptly:
        call.reset_on_close()
    call.leave()

    assert request.is_dropped()
    route.logged_calls()
    later = route.round_trip()
    assert route.agent.requests == [request, later]


def test_half_a_request_never_reaches_the_agent(route):
    # The JSON is whole, so only the length shows that more was to come.
    call = route.call(headers={"Content-Length": 5000, "Expect": "100-continue"})
    assert call.socket.recv(100).startswith(b"HTTP/1.1 100")

    call.leave()

    route.logged_calls()
    assert route.agent.requests == []
