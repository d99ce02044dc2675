"""What the bridge shows an agent, and what it wants to see."""

import pytest

from tests.process.certificates import peer_name


@pytest.fixture
def tls_route(stage, authority):
    """Makes a route to an agent that wants a client certificate."""

    def make(tls, host="127.0.0.1"):
        route = stage.add_route(agent={"tls": tls})
        route.settings["upstream"] = f"https://{host}:{route.agent.port}"
        route.agent.open(authority.server(authority.issue("agent")))
        route.agent.answer_all()
        stage.serve()
        return route

    return make


def test_a_private_ca_and_a_client_certificate(tls_route, authority):
    route = tls_route({"ca_file": authority.ca_file} | authority.issue("bridge"))
    route.agent.on_call = lambda request: request.answer(f"hello, {peer_name(request)}")

    assert route.call().answer() == "hello, bridge"
    assert route.fetch_card().json()["name"] == route.agent.name


def test_an_agent_that_is_not_proven_gets_no_call(tls_route, authority, stranger):
    identity = authority.issue("bridge")
    system_cas = tls_route(identity)
    other_ca = tls_route(identity | {"ca_file": stranger.ca_file})
    other_name = tls_route(identity | {"ca_file": authority.ca_file}, host="localhost")

    for route in (system_cas, other_ca, other_name):
        assert route.call().error().status == 502
        assert route.agent.requests == []
        assert "certificate" in route.logged_calls()[0]["cause"]


def test_an_agent_that_misses_a_client_certificate_is_a_bad_gateway(tls_route, authority):
    route = tls_route({"ca_file": authority.ca_file})

    assert route.call().error().status == 502


def test_agent_headers_take_the_place_of_the_callers(stage):
    route = stage.route(agent={"headers": {"Authorization": "Bearer own"}})

    request = route.round_trip(headers={"authorization": "Bearer theirs", "X-Other": "kept"})

    assert request.headers.get_all("Authorization") == ["Bearer own"]
    assert request.headers["X-Other"] == "kept"


def test_the_card_is_fetched_with_agent_headers_only(stage):
    route = stage.route(agent={"headers": {"X-Api-Key": "own"}})
    route.agent.on_card = route.agent.on_call

    route.fetch_card({"Authorization": "Bearer theirs"})

    fetch = route.agent.expect()
    assert (fetch.headers["X-Api-Key"], fetch.headers["Authorization"]) == ("own", None)
