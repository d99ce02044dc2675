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
    time.sleep(0.2)
    first.hang_up()
    assert first.is_dropped()
    second = route.round_trip()

    time.sleep(0.6)

    assert route.round_trip().socket is not second.socket


def test_a_connection_rests_for_a_second_only_once_the_agent_is_seen_to_allow_it(stage):
    route = stage.route()
    first = route.round_trip()
    time.sleep(1)
    assert route.round_trip().socket is not first.socket

    assert first.is_dropped()
    later = route.round_trip()
    time.sleep(1)

    assert route.round_trip().socket is later.socket
