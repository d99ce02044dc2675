"""TLS between callers and the bridge."""

from pathlib import Path

import pytest

from tests.process.certificates import peer_name
from tests.process.commands import run


def tls_route(stage, tls, **top_level):
    route = stage.route(top_level={"tls": tls} | top_level)
    route.agent.answer_all()
    return route


def assert_turned_away(route):
    reached = len(route.agent.requests)
    with pytest.raises(OSError) as refusal:
        route.call().answer()
    assert not isinstance(refusal.value, TimeoutError)
    assert len(route.agent.requests) == reached


def test_the_listener_speaks_tls_only(own_stage, authority):
    route = tls_route(own_stage, authority.issue("bridge"), admin=None)
    assert_turned_away(route)

    route.tls = authority.client()

    assert route.call().answer() == "pong"
    interface = route.fetch_card().json()["supportedInterfaces"][0]
    assert interface["url"].startswith("https://bridge.test/")
    assert run("healthcheck", own_stage.bridge).returncode == 0


def test_only_callers_with_a_certificate_of_the_client_ca_get_in(own_stage, authority, stranger):
    tls = authority.issue("bridge") | {"client_ca_file": authority.ca_file}
    route = tls_route(own_stage, tls, admin=None)

    for _ in ("as started", "after a reload"):
        route.tls = authority.client(authority.issue("alice"))
        assert route.call().answer() == "pong"
        for identity in (None, stranger.issue("mallory")):
            route.tls = authority.client(identity)
            assert_turned_away(route)
        own_stage.reload()
    assert run("healthcheck", own_stage.bridge).returncode == 0


def test_sighup_renews_the_certificate_unless_the_new_one_is_unusable(own_stage, authority):
    files = authority.issue("first", into="live")
    route = own_stage.route(top_level={"tls": files})
    route.tls = authority.client()
    stream, request = route.open_stream()
    assert peer_name(stream) == "first"

    authority.issue("second", into="live")
    own_stage.reload()
    assert peer_name(route.connect()) == "second"

    Path(files["key_file"]).write_text("half written")
    own_stage.signal_reload()
    own_stage.wait_for_log("reload failed")
    assert peer_name(route.connect()) == "second"

    request.finish_stream()
    assert stream.events() == ["completed"]


def test_a_caller_that_never_finishes_the_handshake_is_cut_off(own_stage, authority):
    route = tls_route(own_stage, authority.issue("bridge"), timeouts={"request": 0.25})

    assert route.connect(b"\x16\x03\x01").until_closed() == b""
