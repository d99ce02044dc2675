"""What stops a start, and what does not."""

import socket

import pytest

from tests.process.commands import run


def test_a_bad_config_stops_the_start_with_every_fault(own_stage):
    own_stage.add_route(upstream="nowhere")
    own_stage.add_route(timeouts={"reply": -1})
    own_stage.configure(colour="red")

    done = run("serve", own_stage.bridge)

    assert done.returncode == 1
    for path in ("routes[0].upstream", "routes[1].timeouts.reply", "colour"):
        assert path in done.stderr


@pytest.mark.parametrize("listener", ["main", "admin"])
def test_a_port_in_use_stops_the_start(own_stage, listener):
    port = own_stage.admin_port if listener == "admin" else own_stage.bridge.port
    own_stage.add_route()
    own_stage.configure()

    with socket.create_server(("127.0.0.1", port)):
        done = run("serve", own_stage.bridge)

    assert done.returncode == 1
    assert f"127.0.0.1:{port}: Address already in use" in done.stderr
    assert "Unclosed" not in done.stderr


def test_a_bridge_whose_agent_is_down_is_ready_and_healthy_until_it_stops(own_stage):
    route = own_stage.add_route(agent={"version": "auto", "endpoint": None})
    own_stage.serve(admin=None)
    assert route.call().status == 502

    for path in (b"/readyz", b"/healthz"):
        assert route.connect(b"GET %b HTTP/1.0\r\n\r\n" % path).status == 200
    assert run("healthcheck", own_stage.bridge).returncode == 0

    own_stage.bridge.stop()
    done = run("healthcheck", own_stage.bridge)
    assert done.returncode == 1
    assert "not healthy" in done.stderr


def test_the_start_warns_of_each_route_that_lends_credentials(own_stage, authority):
    own_stage.add_route(name="key", agent={"headers": {"X-Api-Key": "hunter2"}})
    own_stage.add_route(name="certificate", agent={"tls": authority.issue("bridge")})
    own_stage.add_route(name="ca-only", agent={"tls": {"ca_file": authority.ca_file}})
    own_stage.add_route(name="plain")

    own_stage.serve()

    warned = own_stage.logged(
        "the route lends the agent's credentials to whoever can reach the bridge"
    )
    assert [(line["level"], line["route"]) for line in warned] == [
        ("warning", "key"),
        ("warning", "certificate"),
    ]
    assert "hunter2" not in own_stage.log
