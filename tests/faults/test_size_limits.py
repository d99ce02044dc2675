"""`limits.body_bytes` covers requests, replies, cards and single events, after decompression."""

import gzip

import pytest

from tests.faults.harness.messages import CHUNKED, GZIP, chunk, padded

LIMIT = 100_000
NAMED = f"limits.body_bytes ({LIMIT})"
SPACES = chunk(b" " * 2**16)
# The limit, and what the kernel's buffers can hold.
A_LITTLE = 32 * 2**20


@pytest.fixture
def route(route_with):
    return route_with(limits={"body_bytes": LIMIT})


def inflating(body):
    return gzip.compress(padded(body, 20 * LIMIT))


def assert_request_too_large(call):
    error = call.error(call_id=None)
    assert error[:2] == (413, -32600)
    assert NAMED in error.message


def test_a_request_may_fill_the_limit_but_not_pass_it(route):
    route.round_trip(body=padded(route.body(), LIMIT))

    assert_request_too_large(route.call(body=padded(route.body(), LIMIT + 1)))
    assert len(route.agent.requests) == 1


def test_a_request_that_announces_too_much_is_refused_unread(route):
    assert_request_too_large(route.call(body=b"{", headers={"Content-Length": 2**40}))


def test_a_request_that_announces_too_much_is_not_told_to_continue(route):
    call = route.call(body=b"", headers={"Content-Length": LIMIT + 1, "Expect": "100-continue"})

    assert call.socket.recv(100).startswith(b"HTTP/1.1 413")


def test_a_request_with_no_end_is_refused(route):
    assert_request_too_large(route.call(body=SPACES * 2, headers=CHUNKED))


def test_a_request_that_inflates_past_the_limit_is_refused(route):
    assert_request_too_large(route.call(body=inflating(route.body()), headers=GZIP))


def test_a_reply_may_fill_the_limit_but_not_pass_it(route):
    def call_answered_with(size):
        call, request = route.call(), route.agent.expect()
        request.respond(200, padded(request.reply(), size))
        return call

    assert call_answered_with(LIMIT).answer() == "pong"
    assert NAMED in call_answered_with(LIMIT + 1).error().message


def test_the_limit_holds_for_bodies_that_arrive_with_their_headers(route_with):
    small = 4000
    route = route_with(limits={"body_bytes": small})
    assert route.call(body=padded(route.body(), small + 1)).error(call_id=None)[0] == 413

    call, request = route.call(), route.agent.expect()
    request.respond(200, padded(request.reply(), small + 1))

    assert f"limits.body_bytes ({small})" in call.error().message


def test_a_reply_with_no_end_is_dropped(route):
    call, request = route.call(), route.agent.expect()
    request.begin("application/json")

    assert request.flood(SPACES) < A_LITTLE
    assert NAMED in call.error().message
    assert call.status == 502


def test_a_reply_that_inflates_past_the_limit_is_refused(route):
    call, request = route.call(), route.agent.expect()
    request.respond(200, inflating(request.reply()), GZIP)

    assert NAMED in call.error().message


@pytest.mark.parametrize(
    "filling", [b"x" * 2**16, b"\ndata: x" * 2**13], ids=["one-line", "many-lines"]
)
def test_an_event_with_no_end_is_dropped(route, filling):
    call, request = route.open_stream()
    request.send(b"data: ")

    assert request.flood(chunk(filling)) < A_LITTLE
    assert NAMED in call.error().message


def test_an_event_that_inflates_past_the_limit_ends_the_stream(route):
    call, request = route.call("stream"), route.agent.expect()
    request.begin("text/event-stream", GZIP)
    request.send(gzip.compress(request.first_event() + request.text_event("x" * 20 * LIMIT)))

    assert call.event() == "working"
    assert NAMED in call.error().message


def test_the_limit_is_for_one_event_and_not_for_the_stream(route):
    text = "x" * (LIMIT * 2 // 3)
    call, request = route.open_stream()

    request.send(request.text_event(text) * 3)
    request.finish_stream()

    assert call.events() == [text, text, text, "completed"]


def endless_card(request, _):
    request.begin("application/json")
    request.flood(SPACES)


def inflating_card(request, card):
    request.respond(200, inflating(card), GZIP)


@pytest.mark.parametrize("serve", [endless_card, inflating_card])
def test_a_card_past_the_limit_is_refused(route, serve):
    route.agent.on_card = lambda request: serve(request, route.agent.card)

    fetch = route.fetch_card()

    assert fetch.status == 502
    assert NAMED in fetch.json()["error"]["message"]
