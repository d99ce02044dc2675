"""A stream is not over while its end waits in the bridge. Over TLS, megabytes of it can."""

import signal
import subprocess

import pytest

LARGE = "x" * 12 * 2**20


def ended_but_unread(stage, authority, **timeouts):
    route = stage.route(top_level={"tls": authority.issue("bridge")}, timeouts=timeouts)
    route.tls = authority.client()
    call, request = route.open_stream()
    request.send(request.text_event(LARGE) + request.last_event())
    request.end()
    assert call.response.peek(1)
    return route, call


def test_a_stop_waits_for_the_caller_to_catch_up(own_stage, authority):
    _, call = ended_but_unread(own_stage, authority)

    own_stage.bridge.process.send_signal(signal.SIGTERM)

    with pytest.raises(subprocess.TimeoutExpired):
        own_stage.bridge.process.wait(1.5)
    assert call.events() == [LARGE, "completed"]
    assert own_stage.bridge.process.wait(15) == 0


def test_a_stop_waits_no_longer_than_the_drain(own_stage, authority):
    ended_but_unread(own_stage, authority, drain=0.2)

    assert own_stage.bridge.stop() == 0

    assert [line["outcome"] for line in own_stage.logged("call")] == ["shutting_down"]


def test_a_caller_that_never_takes_the_end_is_cut_off(own_stage, authority):
    route, _ = ended_but_unread(own_stage, authority, stream_idle=1)

    assert route.logged_calls()[0]["outcome"] == "caller_left"
