"""A full route says so at once, and no route suffers for another's agent."""

import pytest


@pytest.mark.parametrize("operation", ["send", "stream"])
def test_a_full_route_answers_503_until_a_call_ends(route_with, operation):
    route = route_with(limits={"concurrent_calls": 2})
    route.open_stream()
    waiting, request = route.call(), route.agent.expect()

    refused = route.call(operation)

    error = refused.error()
    assert error[:2] == (503, -32603)
    assert "limits.concurrent_calls" in error.message
    assert int(refused.headers["Retry-After"]) > 0
    assert len(route.agent.requests) == 2

    request.answer()
    assert waiting.answer() == "pong"
    route.round_trip()


def test_a_caller_that_leaves_frees_its_place(route_with):
    route = route_with(limits={"concurrent_calls": 1})
    call, _ = route.open_stream()

    call.leave()
    route.logged_calls()

    assert route.round_trip(text="next").text == "next"


def test_slow_and_dead_agents_do_not_hurt_another_route(stage, pairing):
    dead, clogged = stage.add_route(*pairing), stage.add_route(*pairing, timeouts={"connect": 60})
    clogged.agent.clog()
    silent = stage.route(*pairing)
    healthy = stage.route(*pairing, top_level={"limits": {"concurrent_calls": 20}})
    for _ in range(20):
        dead.call()
        clogged.call()
        silent.call()
        silent.agent.expect()
    assert silent.call().status == 503

    assert healthy.round_trip(text="still here").text == "still here"
