"""A route takes each limit from the top level, unless it has its own.

The other files set their limits on the route. `timeouts.drain` is tested with the shutdown.
"""

import pytest


def body_bytes(route):
    route.agent.open()
    return route.call(text="x" * 2000).error(call_id=None)


def concurrent_calls(route):
    route.agent.open()
    route.open_stream()
    return route.call().error()


def connect(route):
    route.agent.clog()
    call = route.call()
    error = call.error()
    assert call.seconds < 4  # the default would end it too, but later
    return error


def request(route):
    route.agent.open()
    return route.call("get").error()


def reply(route):
    route.agent.open()
    return route.call().error()


def stream_idle(route):
    route.agent.open()
    return route.open_stream()[0].error()


@pytest.mark.parametrize(
    ("section", "provoke", "value"),
    [
        ("limits", body_bytes, 1000),
        ("limits", concurrent_calls, 1),
        ("timeouts", connect, 0.2),
        ("timeouts", request, 0.2),
        ("timeouts", reply, 0.2),
        ("timeouts", stream_idle, 0.2),
    ],
)
def test_a_route_inherits_from_the_top_level(stage, section, provoke, value):
    route = stage.add_route()
    stage.serve(**{section: {provoke.__name__: value}})

    assert f"{section}.{provoke.__name__}" in provoke(route).message


def test_a_route_overrides_one_key_and_inherits_the_rest(stage):
    route = stage.route(
        top_level={"timeouts": {"heartbeat": 0.05, "reply": 600}}, timeouts={"reply": 1}
    )

    call = route.call("stream")

    assert call.response.readline().startswith(b":")
    assert "timeouts.reply" in call.error().message


def test_one_route_may_allow_more_than_the_others(stage):
    usual = stage.route()
    roomy = stage.route(top_level={"limits": {"body_bytes": 1000}}, limits={"body_bytes": 9000})

    assert roomy.round_trip(text="x" * 2000).text == "x" * 2000
    assert usual.call(text="x" * 2000).status == 413
