"""HTTP that is rare or wrong, but that real peers send."""

import pytest

from tests.faults.harness.messages import CHUNKED, chunk, encode

LATIN_1 = "caf\xe9 \xff"


@pytest.mark.parametrize(
    "name", ["X-Note", "User-Agent", "Authorization", "Cookie", "A2A-Extensions", "traceparent"]
)
def test_a_request_header_that_is_not_utf_8_fails_no_call(route, name):
    request = route.round_trip(headers={name: LATIN_1})

    assert any(value.startswith("caf") for value in request.headers.values())


@pytest.mark.parametrize("name", ["X-Note", "A2A-Extensions"])
def test_a_reply_header_that_is_not_utf_8_fails_no_call(route, name):
    call = route.call()
    route.agent.expect().answer(headers={name: LATIN_1})

    assert call.answer() == "pong"
    assert any(value.startswith("caf") for value in call.headers.values())


def test_a_query_passes_as_it_was_written_less_the_version(route):
    query = "key=%FF%FE&path=a%3Ab%2Fc&plus=a+b&bare"

    request = route.round_trip(query=f"?A2A-Version={route.caller.version}&{query}")

    assert request.target == f"/rpc?{query}".encode()


@pytest.mark.parametrize("query", ["?key=\xff\xfe", "?A2A-Version=\xff", "?A2A-Version=%FF"])
def test_odd_bytes_in_a_query_are_no_server_error(route, query):
    route.agent.answer_all()

    assert route.call(query=query).status in (200, 400)


def test_odd_bytes_in_the_version_header_are_a_version_error(route):
    call = route.call(headers={"A2A-Version": LATIN_1})

    assert call.json()["error"]["code"] == -32009


def test_a_caller_that_expects_100_continue_gets_it(route):
    head, _, body = route.request(headers={"Expect": "100-continue"}).partition(b"\r\n\r\n")

    call = route.connect(head + b"\r\n\r\n")
    assert call.socket.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    call.write(body)
    request = route.agent.expect()
    request.answer()

    assert call.answer() == "pong"
    assert "Expect" not in request.headers


def test_an_interim_reply_from_the_agent_is_skipped(route):
    call, request = route.call(), route.agent.expect()

    request.write(b"HTTP/1.1 103 Early Hints\r\n\r\n")
    request.answer()

    assert call.answer() == "pong"


def test_an_http_1_0_caller_gets_a_stream_with_no_chunking(route):
    call = route.connect(route.request("stream").replace(b"HTTP/1.1", b"HTTP/1.0", 1))
    request = route.agent.expect()
    request.open_stream()
    request.finish_stream()

    assert call.events() == ["working", "completed"]
    assert "Transfer-Encoding" not in call.headers


def test_a_chunked_request_is_read_whole(route):
    body = encode(route.body(text="in pieces"))

    request = route.round_trip(body=chunk(body[:9]) + chunk(body[9:]) + chunk(b""), headers=CHUNKED)

    assert request.text == "in pieces"


def test_hop_by_hop_headers_stay_on_their_hop(route):
    hop = {"Connection": "X-Hop", "X-Hop": "1", "Keep-Alive": "timeout=9", "X-End": "1"}

    call, request = route.call(headers=hop), route.agent.expect()
    request.answer(headers=hop)

    for headers in (request.headers, call.headers):
        assert [name for name in ("X-Hop", "Keep-Alive", "X-End") if name in headers] == ["X-End"]


GARBAGE = {
    "words": b"hello there\r\n\r\n",
    "tls": b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03\r\n\r\n",
    "http-2": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    "no-colon": b"GET / HTTP/1.1\r\nHost bridge.test\r\n\r\n",
    "long-line": b"GET /%b HTTP/1.1\r\nHost: bridge.test\r\n\r\n" % (b"a" * 50_000),
    "two-lengths": b"POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "odd-path": b"GET /\xff%ff%00 HTTP/1.1\r\nHost: bridge.test\r\n\r\n",
    "asterisk": b"OPTIONS * HTTP/1.1\r\nHost: bridge.test\r\n\r\n",
    "broken-url": b"GET http://[/ HTTP/1.1\r\nHost: bridge.test\r\n\r\n",
}


@pytest.mark.parametrize("garbage", GARBAGE.values(), ids=GARBAGE)
def test_garbage_is_refused_and_the_bridge_goes_on(stage, garbage):
    route = stage.route()

    assert 400 <= route.connect(garbage).status < 500
    route.round_trip()


@pytest.mark.parametrize("encoding", ["gzip", "deflate", "br", "zstd"])
def test_a_body_that_is_not_encoded_as_it_claims_is_refused(stage, encoding):
    route = stage.route()

    assert route.call(headers={"Content-Encoding": encoding}).status in (400, 415)
    assert route.agent.requests == []


def test_broken_chunking_late_in_a_request_is_refused_by_its_deadline(stage):
    """aiohttp does not tell the body's reader, to whom it looks like a caller that stalled."""
    body = chunk(b" " * 2**20) + b"not a size\r\n"  # more than one read
    route = stage.route(timeouts={"request": 0.5})

    assert route.call(body=body, headers=CHUNKED).status in (400, 408)
    assert route.agent.requests == []


def test_the_other_paths_of_the_agent_stay_private(route):
    for path in ("/admin", "/../admin", "/%2e%2e/admin", "/rpc"):
        assert route.connect(route.http("GET", path)).status == 404
    assert route.agent.requests == []
