"""What HTTP, load balancers and reverse proxies expect of a gateway."""

import select
import time

import pytest

PROXY = {"X-Forwarded-For": "203.0.113.9", "X-Forwarded-Proto": "https"}
OWN = "host=evil.example;proto=http"


@pytest.mark.parametrize(
    ("headers", "host"),
    [
        (PROXY | {"X-Forwarded-Host": "agents.example", "Forwarded": OWN}, "agents.example"),
        (PROXY | {"Forwarded": f"{OWN};prefix=/evil"}, "bridge.test"),
        (PROXY | {"X-Forwarded-Host": "evil.example, agents.example"}, "agents.example"),
        ({"Forwarded": f"{OWN}, for=203.0.113.9;proto=https;host=a.example"}, "a.example"),
        (
            {"Forwarded": f'{OWN}, proto=https;host=a.example, for="127.0.0.2:81";host=inner'},
            "a.example",
        ),
        (
            {
                "X-Forwarded-For": "203.0.113.9, 127.0.0.2",
                "X-Forwarded-Proto": "https, http",
                "X-Forwarded-Host": "evil.example, agents.example, inner",
            },
            "agents.example",
        ),
    ],
    ids=["both", "host-kept", "appended", "forwarded-appended", "forwarded-chain", "chain"],
)
def test_what_a_caller_claims_behind_a_trusted_proxy_is_not_in_the_card(stage, headers, host):
    route = stage.route(top_level={"trusted_proxies": ["127.0.0.0/8"]})

    interfaces = route.fetch_card(headers).json()["supportedInterfaces"]

    assert {one["url"].rstrip("/") for one in interfaces} == {f"https://{host}/{route.name}"}


def test_an_idle_connection_outlives_the_deadline_for_headers(own_stage):
    route = own_stage.route(top_level={"timeouts": {"request": 0.5}})
    route.agent.answer_all()
    call = route.call()
    assert call.answer() == "pong"

    assert not select.select([call.socket], [], [], 1.5)[0]

    call.write(route.request())
    assert call.socket.recv(12) == b"HTTP/1.1 200"


def test_a_stray_line_break_does_not_cut_a_long_call(own_stage):
    route = own_stage.route(top_level={"timeouts": {"request": 0.5}})
    call, request = route.call(), route.agent.expect()

    call.write(b"\r\n")
    time.sleep(1)
    request.answer()

    assert call.answer() == "pong"


def test_via_grows_in_both_directions(route):
    call, request = route.call(headers={"Via": "1.1 front"}), route.agent.expect()
    request.answer(headers={"Via": "1.1 back"})
    stream, opening = route.open_stream()

    assert request.headers["Via"] == f"1.1 front, {opening.headers['Via']}"
    assert opening.headers["Via"].startswith("1.1 a2a-bridge")
    assert call.headers.get_all("Via") == ["1.1 back", "1.1 a2a-bridge"]
    assert stream.headers["Via"] == "1.1 a2a-bridge"


def lead_to(stage, route, target):
    route.settings["upstream"] = f"{stage.bridge.url}/{target.name}"
    route.settings["agent"]["endpoint"] = f"/{target.name}/"
    route.settings["timeouts"] = {"connect": 0.5}
    route.settings["limits"] = {"concurrent_calls": 20}
    stage.serve()


def test_a_loop_is_refused(stage, route):
    lead_to(stage, route, route)

    error = route.call().error()

    assert error.status == 508
    assert "loop" in error.message


def test_one_route_may_lead_to_another(stage):
    outer, inner = stage.route(), stage.route()
    inner.agent.answer_all()
    lead_to(stage, outer, inner)

    assert outer.call().answer() == "pong"


@pytest.mark.parametrize("coding", ["compress", "br", "zstd", "gzip, gzip"])
def test_an_unknown_content_coding(stage, coding):
    route = stage.route()

    call = route.call(headers={"Content-Encoding": coding})

    assert (call.status, call.headers["Accept-Encoding"]) == (415, "gzip, deflate")
    assert "Content-Encoding" in call.json()["error"]["message"]
    assert route.agent.requests == []


def test_a_long_header_passes_both_ways(route):
    cookie = "session=" + "x" * 40_000
    call, request = route.call(headers={"Cookie": cookie}), route.agent.expect()
    request.answer(headers={"Set-Cookie": cookie})

    assert (request.headers["Cookie"], call.headers["Set-Cookie"]) == (cookie, cookie)


def test_a_header_past_the_limit_is_named(route):
    call = route.call()
    route.agent.expect().answer(headers={"Set-Cookie": "x" * 70_000})

    assert "header of the agent's is over 65536 bytes" in call.error().message


def test_a_reply_that_drips_is_not_called_silence(route_with):
    route = route_with(timeouts={"reply": 0.5})
    call, request = route.call(), route.agent.expect()
    request.begin("application/json")
    request.send(b"{")

    assert "began its reply, but did not end it in timeouts.reply" in call.error().message


def test_a_loop_is_refused_in_discovery_too(stage):
    route = stage.route()
    route.settings |= {"upstream": f"{stage.bridge.url}/{route.name}", "agent": {}}
    stage.serve()

    assert "loop" in route.call().error().message
