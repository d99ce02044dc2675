"""`limits.buffered_bytes` bounds all the bodies that the process holds at once."""

import gzip
import select
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.harness.connection import PATIENCE
from tests.faults.harness.messages import GZIP, encode
from tests.support.process import wait_until

MIB = 2**20
LIMIT = 5 * MIB
NAMED = f"limits.buffered_bytes ({LIMIT})"
TOP_LEVEL = {"limits": {"buffered_bytes": LIMIT}}
TEXT = "x" * 3 * MIB  # one fits, and two do not


@pytest.fixture
def route(stage):
    return stage.route(top_level=TOP_LEVEL)


def hold(route, text=TEXT):
    """A large call that the agent has not answered yet."""
    return route.call(text=text), route.agent.expect()


def is_unanswered(call, seconds=0.5):
    return not select.select([call.socket], [], [], seconds)[0]


def test_a_large_call_is_refused_while_small_ones_flow_on_any_route_after_a_reload(stage, route):
    held, request = hold(route)
    other = stage.route(top_level=TOP_LEVEL)

    plain = other.call(text=TEXT)
    zipped = other.call(body=gzip.compress(encode(other.body(text=TEXT))), headers=GZIP)
    other.round_trip()

    for refused in (plain, zipped):
        assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
        assert NAMED in refused.error(call_id=None).message
    assert len(other.agent.requests) == 1
    request.answer()
    assert held.answer() == "pong"
    other.round_trip(text=TEXT)


def test_a_call_waits_for_room(route):
    _, request = hold(route)
    with ThreadPoolExecutor() as pool:
        second = pool.submit(route.round_trip, text=TEXT)
        with pytest.raises(TimeoutError):
            second.result(0.3)
        request.answer()

        assert second.result().text == TEXT


def test_a_request_that_could_never_fit_is_not_told_to_try_again(route):
    error = route.call(text=TEXT * 2).error(call_id=None)

    assert error.status == 413
    assert NAMED in error.message


def test_a_declared_length_takes_no_room(route):
    for _ in range(10):
        route.call(body=b"{", headers={"Content-Length": LIMIT})

    route.round_trip(text=TEXT)


def test_of_half_read_requests_that_fill_the_room_one_gets_through(route):
    route.agent.answer_all()
    requests = [route.request(text=TEXT) for _ in range(3)]
    calls = [route.connect(request[: 3 * MIB // 2]) for request in requests]

    with ThreadPoolExecutor(3) as pool:
        for call, request in zip(calls, requests, strict=True):
            pool.submit(call.write, request[3 * MIB // 2 :])

        assert {200} <= {call.status for call in calls} <= {200, 503}


def test_room_comes_back_from_a_caller_who_left_and_from_a_stream_that_opened(route):
    left, request = hold(route)
    left.leave()
    assert request.is_dropped()
    stream = route.call("stream", text=TEXT)
    route.agent.expect().open_stream()
    assert stream.event() == "working"

    route.round_trip(text=TEXT)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads memory from /proc")
def test_a_send_that_waits_for_its_task_keeps_no_request_for_another_instance(own_stage):
    route = own_stage.add_route()
    route.settings["upstream"] = [route.agent.url]
    route.agent.on_call = lambda request: request.answer(state="working")
    route.agent.open()
    own_stage.serve(**TOP_LEVEL)
    before, calls = own_stage.bridge.memory(), []

    def has_every_send():
        return sum("message" in one.params for one in route.agent.requests) == len(calls)

    for _ in range(30):
        calls.append(route.call(text=TEXT))
        wait_until(has_every_send, "the send at the agent")

    assert all(is_unanswered(call, 0) for call in calls)
    assert own_stage.bridge.memory() - before < 15 * len(TEXT)


def test_half_read_replies_that_fill_the_room_all_arrive(route_with):
    route = route_with(top_level=TOP_LEVEL)
    pairs = [hold(route, "ping") for _ in range(4)]

    def reply(request):
        request.begin("application/json")
        request.send(encode(request.reply(TEXT)))
        request.end()

    def answer(call):
        # On Python 3.11 a wait inside a `cached_property` would keep the other calls from reading.
        assert not is_unanswered(call, PATIENCE)
        return call.answer()

    with ThreadPoolExecutor(8) as pool:
        answers = [pool.submit(answer, call) for call, _ in pairs]
        list(pool.map(reply, [request for _, request in pairs]))

        assert [one.result() == TEXT for one in answers] == [True] * 4


def test_a_partly_read_event_counts(route):
    stream, request = route.open_stream()
    event = request.text_event("x" * 4 * MIB)
    request.send(event[:-10])
    route.agent.answer_all()

    assert 503 in (route.call(text=TEXT).status for _ in range(5))

    request.send(event[-10:])
    assert len(stream.event()) == 4 * MIB
    assert route.call(text=TEXT).answer() == "pong"


@pytest.mark.parametrize(("operation", "status"), [("send", 504), ("get", 503)])
def test_only_a_read_is_told_to_try_again_when_its_reply_finds_no_room(stage, operation, status):
    filler = stage.route(top_level=TOP_LEVEL)
    route = stage.route(top_level=TOP_LEVEL, timeouts={"request": 1, "reply": 1})
    waiting, request = hold(filler, "ping")
    request.respond(200, b"{", {"Content-Length": 2 * LIMIT})
    assert is_unanswered(waiting)

    call = route.call(operation)
    route.agent.expect().answer("x" * 100_000)

    assert "limits.buffered_bytes" in call.error().message
    assert call.status == status
