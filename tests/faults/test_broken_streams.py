"""A stream that breaks ends with an error event, after all that came whole."""

import socket

import pytest

from tests.faults.harness.request import Request
from tests.faults.harness.speakers import REST_1_0, V0_3, V1_0


@pytest.mark.parametrize("stop", [Request.reset, Request.hang_up, Request.end])
def test_a_stream_cut_in_mid_event_ends_with_an_error(route, stop):
    call, request = route.open_stream()
    request.send(request.text_event("whole") + request.text_event("cut")[:60])
    assert call.event() == "whole"

    stop(request)

    assert call.error().code in (-32603, -32006)
    assert len(route.agent.requests) == 1


def test_events_that_arrive_together_with_the_break_are_not_lost(route):
    call, request = route.open_stream()

    request.send(request.text_event("last words"))
    request.hang_up()

    assert call.event() == "last words"
    assert call.error().code == -32603


def test_events_that_come_while_the_caller_is_behind_outlive_the_break(route):
    call, request = route.open_stream()
    large = "x" * 12 * 2**20
    request.send(request.text_event(large))
    assert call.response.peek(1)  # the bridge now waits for the caller to take the rest

    request.send(request.text_event("last words"))
    request.socket.shutdown(socket.SHUT_WR)
    assert request.is_dropped()

    assert [call.event(), call.event()] == [large, "last words"]
    assert call.error().code == -32603


def test_broken_chunking_in_mid_stream_ends_with_an_error(route):
    call, request = route.open_stream()

    request.write(b"not a size\r\n")

    assert call.error().code == -32603


def test_an_event_that_is_not_json_ends_the_stream(route):
    call, request = route.open_stream()

    request.send(request.text_event("fine") + b"data: <html>\n\n")

    assert call.event() == "fine"
    assert call.error().code == -32006
    assert request.is_dropped()


@pytest.mark.parametrize("pairing", [(V1_0, V0_3), (V0_3, V1_0)], ids=["1.0", "0.3"])
def test_a_translated_stream_with_no_event_is_an_invalid_response(route):
    call = route.call("stream")
    request = route.agent.expect()
    request.begin("text/event-stream")
    request.end()

    assert call.error().code == -32006


def test_a_rest_caller_gets_an_event_named_error(stage):
    call, request = stage.route(REST_1_0, V0_3).open_stream()

    request.reset()

    assert b"event: error\ndata: " in call.body
