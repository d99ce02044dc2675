"""CORS is off unless origins are listed."""

import pytest

APP = "https://app.example"
ALLOW_ORIGIN = "Access-Control-Allow-Origin"


def route_for(stage, *origins):
    return stage.route(top_level={"cors": {"origins": list(origins)}})


def preflight(route):
    asked = {
        "Origin": APP,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "a2a-version, authorization",
    }
    return route.connect(route.http("OPTIONS", "/", asked))


@pytest.mark.parametrize("origins", [[], ["https://other.example"]], ids=["off", "unlisted"])
def test_an_origin_is_not_allowed_just_because_the_agent_allows_it(stage, origins):
    route = route_for(stage, *origins)

    call = route.call(headers={"Origin": APP})
    route.agent.expect().answer(headers={ALLOW_ORIGIN: "*"})

    assert call.answer() == "pong"
    assert ALLOW_ORIGIN not in call.headers
    assert ALLOW_ORIGIN not in preflight(route).headers


def test_the_bridge_answers_a_preflight_itself(stage):
    route = route_for(stage, APP)

    reply = preflight(route)

    assert (reply.status, reply.headers[ALLOW_ORIGIN]) == (204, APP)
    assert "POST" in reply.headers["Access-Control-Allow-Methods"]
    assert reply.headers["Access-Control-Allow-Headers"] == "a2a-version, authorization"
    assert route.agent.requests == []


def test_a_listed_origin_can_read_cards_replies_streams_and_errors(stage):
    route, origin = route_for(stage, APP), {"Origin": APP}
    reply = route.call(headers=origin)
    route.agent.expect().answer()
    stream = route.call("stream", headers=origin)
    route.agent.expect().open_stream()
    error = route.call(headers=origin)
    route.agent.expect().reset()

    for call in (route.fetch_card(origin), reply, stream, error):
        assert call.headers.get_all(ALLOW_ORIGIN) == [APP]
        assert "Origin" in call.headers.get_all("Vary")
        assert "A2A-Extensions" in call.headers["Access-Control-Expose-Headers"]


def test_a_star_allows_any_origin_but_no_cookies(stage):
    headers = preflight(route_for(stage, "*")).headers

    assert headers[ALLOW_ORIGIN] == "*"
    assert "Access-Control-Allow-Credentials" not in headers


def test_a_reply_that_leaves_in_slices_is_readable_too(stage):
    route, text = route_for(stage, APP), "x" * 2**21

    call = route.call(headers={"Origin": APP})
    route.agent.expect().answer(text)

    assert call.answer() == text
    assert call.headers.get_all(ALLOW_ORIGIN) == [APP]
