"""Which route a call reaches, what cards say of that, and the life of a listener."""

import signal
import subprocess
import sys
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from tests.faults.harness.grpc_peers import PROTO_0_3, PROTO_1_0, channel_credentials
from tests.faults.harness.speakers import V0_3, V1_0
from tests.support.process import free_port, is_listening, wait_until


@pytest.fixture
def shared():
    return {"grpc": {"listen": f"127.0.0.1:{free_port()}"}}


def grpc_interfaces(route, host="127.0.0.1", **headers):
    card = route.fetch_card({"Host": host, "A2A-Version": None} | headers).json()
    listed = [one for one in card["supportedInterfaces"] if one["protocolBinding"] == "GRPC"]
    older = [one["url"] for one in card["additionalInterfaces"] if one["transport"] == "GRPC"]
    assert older == [one["url"] for one in listed if one["protocolVersion"] == "0.3"]
    return {(one["protocolVersion"], one["url"], one.get("tenant")) for one in listed}


def test_the_tenant_names_the_route_and_does_not_reach_the_agent(stage, peers, sides_on, shared):
    other = stage.add_route()
    sides = sides_on(stage, (PROTO_1_0, PROTO_1_0), top_level=shared)
    caller, old = (peers.caller_at(shared["grpc"]["listen"], one) for one in (PROTO_1_0, PROTO_0_3))

    request = sides._replace(caller=caller).round_trip(fields={"tenant": sides.route.name})

    assert request.params.tenant == ""
    assert "must name a route" in caller.error(caller.call(fields={"tenant": "nobody"}))[1]
    assert "must name a route" in caller.error(caller.call())[1]
    assert "cannot name a route" in old.error(old.call())[1]
    assert other.agent.requests == []


def test_a_call_that_names_no_route_goes_to_the_only_one(stage, peers, sides_on, shared):
    sides = sides_on(stage, (PROTO_1_0, PROTO_1_0), top_level=shared)
    new, old = (peers.caller_at(shared["grpc"]["listen"], one) for one in (PROTO_1_0, PROTO_0_3))

    sides._replace(caller=old).round_trip()
    assert sides._replace(caller=new).round_trip(fields={"tenant": "own"}).params.tenant == "own"


def test_a_card_lists_only_the_listeners_that_reach_its_route(stage, peers, shared):
    address, first = shared["grpc"]["listen"], stage.route()
    assert grpc_interfaces(first) == set()

    stage.serve(**shared)
    assert grpc_interfaces(first) == {("1.0", address, first.name), ("0.3", address, None)}

    second = stage.add_route()
    own = peers.caller_of(second, PROTO_0_3).address
    second.agent.open()
    stage.serve(**shared)
    assert grpc_interfaces(first) == {("1.0", address, first.name)}
    assert grpc_interfaces(second) == {("1.0", address, second.name), ("0.3", own, None)}
    assert grpc_interfaces(second, "bridge.example") == set()  # It cannot dial loopback.

    stage.serve(grpc=shared["grpc"] | {"public_address": "agents.example:443"})
    assert grpc_interfaces(first, "bridge.example") == {("1.0", "agents.example:443", first.name)}


def test_a_version_that_the_route_does_not_offer_is_refused(stage, sides_on):
    sides = sides_on(stage, (PROTO_0_3, PROTO_1_0), versions=["1.0"])

    assert "version '0.3' is not supported" in sides.caller.error(sides.caller.call())[1]


def test_health_reflection_the_log_and_the_metrics(stage, sides_on):
    sides = sides_on(stage)
    check = health_pb2_grpc.HealthStub(sides.caller.channel).Check
    described = ProtoReflectionDescriptorDatabase(sides.caller.channel)
    sides.round_trip()

    for service in ("", PROTO_1_0.service, PROTO_0_3.service):
        status = check(health_pb2.HealthCheckRequest(service=service)).status
        assert status == health_pb2.HealthCheckResponse.SERVING
    for service in (PROTO_1_0.service, PROTO_0_3.service):
        assert service in described.get_services()
        assert described.FindFileContainingSymbol(service).service[0].name == "A2AService"
    [line] = sides.route.logged_calls()
    assert (line["caller_binding"], line["agent_binding"], line["outcome"]) == (
        "GRPC",
        "GRPC",
        "ok",
    )
    assert (
        f'a2a_bridge_translated_calls_total{{route="{sides.route.name}"}} 1'
        in stage.admin("/metrics")[1]
    )


def test_a_reload_closes_a_listener_but_not_its_calls(stage, sides_on):
    sides = sides_on(stage)
    call, request = sides.open_stream()
    port = int(sides.route.settings.pop("grpc")["listen"].rpartition(":")[2])

    stage.serve()

    wait_until(lambda: not is_listening(port), "the port to close")
    request.finish_stream()
    assert sides.caller.events(call) == ["completed"]


def test_a_reload_raises_the_limit_of_a_listener(stage, sides_on):
    sides = sides_on(stage, limits={"body_bytes": 1000})
    call, request = sides.open_stream()
    sides.route.settings["limits"] = {"body_bytes": 3_000_000}

    stage.serve()

    sides.round_trip(text="x" * 2_000_000, wait_for_ready=True)
    request.finish_stream()
    assert sides.caller.events(call) == ["completed"]


def test_a_port_in_use_fails_the_reload_and_changes_nothing(stage, sides_on):
    sides = sides_on(stage)

    stage.configure(grpc={"listen": sides.agent.address})
    stage.signal_reload()

    assert f"cannot listen on {sides.agent.address} for gRPC" in stage.wait_for_log("reload failed")
    sides.round_trip()


def test_a_stop_lets_calls_finish_and_ends_those_that_outlast_the_drain(own_stage, sides_on):
    sides = sides_on(own_stage, timeouts={"drain": 2})
    (quick, request), (slow, _) = sides.open_stream(), sides.open_stream()

    own_stage.bridge.process.send_signal(signal.SIGTERM)
    own_stage.wait_for_log("stopping")
    request.finish_stream()

    assert sides.caller.events(quick) == ["completed"]
    assert sides.caller.call().code().name == "UNAVAILABLE"
    assert sides.caller.error(slow) == (
        "UNAVAILABLE",
        "The bridge is stopping, and timeouts.drain has passed",
    )
    assert own_stage.bridge.process.wait(10) == 0


def test_tls_with_client_certificates_that_a_reload_renews(own_stage, peers, authority, stranger):
    tls = authority.issue("bridge") | {"client_ca_file": authority.ca_file}
    route, alice = own_stage.add_route(V1_0, V0_3), authority.issue("alice")
    caller = peers.caller_of(route, PROTO_1_0, channel_credentials(authority, alice))
    route.agent.answer_all()
    route.agent.open()
    own_stage.serve(tls=tls)

    def status_with(credentials):
        return peers.caller_at(caller.address, PROTO_1_0, credentials).call().code().name

    assert caller.answer(caller.call()) == "pong"
    assert status_with(None) == "UNAVAILABLE"
    assert status_with(channel_credentials(authority)) == "UNAVAILABLE"
    assert status_with(channel_credentials(authority, stranger.issue("mallory"))) == "UNAVAILABLE"

    for key, renewed in stranger.issue("renewed").items():
        Path(tls[key]).write_bytes(Path(renewed).read_bytes())
    own_stage.reload()

    assert status_with(channel_credentials(stranger, alice)) == "OK"
    assert status_with(channel_credentials(authority, alice)) == "UNAVAILABLE"
    assert all(line.startswith("{") for line in own_stage.log.splitlines())


def test_an_agent_with_no_card_is_called_with_tls_and_a_client_certificate(stage, peers, authority):
    route = stage.add_route()
    agent, own = peers.agent_behind(route, PROTO_1_0), authority.issue("agent")
    pair = [Path(own[key]).read_bytes() for key in ("key_file", "cert_file")]
    agent.open(grpc.ssl_server_credentials([pair], Path(authority.ca_file).read_bytes(), True))
    tls = authority.issue("bridge") | {"ca_file": authority.ca_file}
    route.settings |= {
        "upstream": f"https://{agent.address}",
        "agent": {"binding": "grpc", "tls": tls},
    }
    stage.serve()

    call = route.call()
    request = agent.expect()
    assert request.context.auth_context()["x509_common_name"] == [b"bridge"]
    request.answer()

    assert call.answer() == "pong"


def test_with_no_grpc_key_grpcio_is_never_imported(own_stage):
    """That holds even where the agent offers gRPC beside JSON-RPC."""
    route = own_stage.add_route()
    offered = [{"url": "127.0.0.1:1", "transport": "GRPC"}]
    card = route.agent.card | {"additionalInterfaces": offered}
    route.agent.on_card = lambda request: request.respond(200, card)
    route.agent.on_call = lambda request: (
        request.answer() if "message" in request.params else request.refuse(-32001, "None such")
    )
    route.settings["agent"] = {}
    route.agent.open()
    own_stage.serve()

    assert route.call().answer() == "pong"
    assert grpc_interfaces(route) == set()
    assert "cygrpc" not in Path(f"/proc/{own_stage.bridge.process.pid}/maps").read_text()


def test_a_config_that_needs_the_extra_says_what_to_install(tmp_path):
    config = tmp_path / "bridge.yaml"
    config.write_text("grpc: {listen: 50051}\nroutes: [{name: a, upstream: 'http://a'}]")
    program = (
        "import sys; sys.modules['grpc'] = None; from a2a_bridge.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", program, "validate", "--config", config]

    outcome = subprocess.run(command, capture_output=True, text=True, check=False)

    assert outcome.returncode != 0
    assert "pip install 'a2a-version-bridge[grpc]'" in outcome.stderr
