"""A message is not sent down a connection that the agent may be closing."""

import time


def test_what_the_agent_announces_is_heeded(stage):
    route = stage.route()
    call, first = route.call(), route.agent.expect()
    first.answer(headers={"Keep-Alive": "timeout=0, max=100"})
    assert call.answer() == "pong"

    assert route.round_trip().socket is not first.socket


def test_what_the_agent_is_seen_to_do_is_heeded(stage):
    route = stage.route()
    first = route.round_trip()
    time.sleep(1)
    assert route.round_trip().socket is not first.socket

    assert first.is_dropped()  # by the bridge, which has now seen the agent keep it for long
    kept = route.round_trip()
    time.sleep(1)
    assert route.round_trip().socket is kept.socket

    time.sleep(0.1)
    kept.hang_up()
    assert kept.is_dropped()
    last = route.round_trip()
    time.sleep(1)
    assert route.round_trip().socket is not last.socket
