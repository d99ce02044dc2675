"""An agent that cannot be reached, or that drops the line."""

import pytest

from tests.faults.harness.messages import encode
from tests.faults.harness.request import Request

each_break = pytest.mark.parametrize("drop", [Request.reset, Request.hang_up])


@pytest.mark.parametrize("operation", ["send", "stream", "get"])
def test_a_refused_connection_is_a_bad_gateway(stage, pairing, operation):
    route = stage.add_route(*pairing)
    stage.serve()

    assert route.call(operation).error()[:2] == (502, -32603)


def test_a_route_recovers_as_soon_as_its_agent_does(stage, pairing):
    route = stage.add_route(*pairing)
    stage.serve()
    assert route.call().error().status == 502

    route.agent.open()

    assert route.round_trip(text="again").text == "again"


@each_break
@pytest.mark.parametrize("operation", ["send", "stream"])
def test_a_message_is_not_sent_again_when_a_pooled_connection_breaks(route, operation, drop):
    first = route.round_trip()

    call = route.call(operation)
    second = route.agent.expect()
    drop(second)

    assert second.socket is first.socket
    assert call.error()[:2] == (502, -32603)
    assert route.agent.requests == [first, second]


def test_a_read_is_tried_again_when_a_pooled_connection_breaks(route):
    route.round_trip()

    call = route.call("get")
    route.agent.expect().hang_up()
    route.agent.expect().answer("found")

    assert call.answer() == "found"


def test_a_read_is_not_tried_for_ever(route):
    route.agent.on_call = Request.hang_up

    assert route.call("get").error().status == 502
    assert len(route.agent.requests) <= 3


@each_break
def test_half_a_reply_is_a_bad_gateway(route, drop):
    call = route.call()
    request = route.agent.expect()
    request.respond(200, encode(request.reply())[:40], {"Content-Length": 4000})
    drop(request)

    assert call.error()[:2] == (502, -32603)


def test_broken_chunking_late_in_a_reply_is_a_bad_gateway(route):
    call, request = route.call(), route.agent.expect()
    request.begin("application/json")
    request.send(b" " * 2**20)  # more than one read
    request.write(b"not a size\r\n")

    assert call.error()[:2] == (502, -32603)


@pytest.mark.parametrize(
    "nonsense",
    [
        b"SSH-2.0-OpenSSH_9.2\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnot a size\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 8\r\n\r\nnot gzip",
    ],
    ids=["other-protocol", "bad-length", "bad-chunk", "bad-gzip"],
)
def test_a_reply_that_is_not_http_is_a_bad_gateway(route, nonsense):
    call = route.call()
    route.agent.expect().write(nonsense)

    assert call.error()[:2] == (502, -32603)
