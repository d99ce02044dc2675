"""Where aiohttp's defaults are wrong for a proxy. Redirects and deadlines have their own files."""

import gzip
import time

from tests.faults.harness.messages import GZIP, encode


def test_an_event_may_be_a_line_of_over_512_kib(route):
    text = "x" * 700_000
    call, request = route.open_stream()

    request.send(request.text_event(text))

    assert call.event() == text


def test_a_request_may_be_2_mb(route):
    text = "x" * 2_000_000

    assert route.round_trip(text=text).text == text


def test_over_100_streams_are_open_together(stage):
    route = stage.route()
    streams = [route.open_stream() for _ in range(110)]

    for number, (_, request) in enumerate(streams):
        request.send(request.text_event(f"stream {number}"))

    assert [call.event() for call, _ in streams] == [f"stream {n}" for n in range(110)]


def test_cookies_do_not_cross_between_callers(stage, pairing):
    route = stage.add_route(*pairing)
    route.settings["upstream"] = f"http://localhost:{route.agent.port}"  # jars ignore addresses
    route.agent.open()
    stage.serve()

    alice = route.call()
    route.agent.expect().answer(headers={"Set-Cookie": "user=alice; Path=/"})

    assert alice.headers["Set-Cookie"] == "user=alice; Path=/"
    assert "Cookie" not in route.round_trip().headers
    assert route.round_trip(headers={"Cookie": "user=bob"}).headers["Cookie"] == "user=bob"


def test_a_decoded_body_loses_its_content_encoding(route):
    call = route.call(body=gzip.compress(encode(route.body())), headers=GZIP)
    request = route.agent.expect()
    request.respond(200, gzip.compress(encode(request.reply())), GZIP | {"ETag": '"zipped"'})

    assert (request.text, call.answer()) == ("ping", "pong")
    assert "Content-Encoding" not in request.headers
    assert "Content-Encoding" not in call.headers
    assert "ETag" not in call.headers


def test_a_long_reply_may_unpack_to_less_than_its_length(route):
    call, request = route.call(), route.agent.expect()
    reply = encode(request.reply()).replace(b"{", b"{" + b" " * 2**21, 1)  # more than one read

    request.respond(200, gzip.compress(reply, compresslevel=0), GZIP)

    assert call.answer() == "pong"


def test_a_decoded_stream_loses_its_content_encoding(route):
    call, request = route.call("stream"), route.agent.expect()
    request.begin("text/event-stream", GZIP)
    request.send(gzip.compress(request.first_event() + request.last_event()))

    assert [call.event(), call.event()] == ["working", "completed"]
    assert "Content-Encoding" not in call.headers


def test_an_escape_in_the_path_of_the_agent_is_not_rewritten(route_with):
    route = route_with(agent={"endpoint": "/runtimes/arn%3Aagent%2F1/rpc"})

    assert route.round_trip().target == b"/runtimes/arn%3Aagent%2F1/rpc"


def test_a_connection_is_not_used_again_after_nearly_five_idle_seconds(stage):
    route = stage.route()
    first, second = route.round_trip(), route.round_trip()
    assert second.socket is first.socket

    time.sleep(4.5)  # uvicorn and Node close it at five

    assert route.round_trip().socket is not first.socket


def test_a_connection_is_used_again_after_a_stream(route):
    call, request = route.open_stream()

    request.finish_stream()

    assert call.events() == ["completed"]
    assert route.round_trip().socket is request.socket
