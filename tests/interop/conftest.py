import os
from contextlib import ExitStack, closing
from functools import cache

import pytest

from tests.support.process import BridgeProcess, free_port

from .exclusions import marks_for
from .harness import environments
from .harness.agents import AgentProcess, route_url
from .harness.callbacks import CallbackServer, Gate, Webhook
from .harness.caller import Caller
from .harness.driver import Driver
from .harness.listeners import BridgeListeners
from .harness.sdks import ALL_PEERS, JS_10, NEW_TO_OLD, OLD_TO_NEW, in_sample


def pytest_generate_tests(metafunc):
    if "pair" in metafunc.fixturenames:
        chosen = getattr(metafunc.function, "pairs", NEW_TO_OLD + OLD_TO_NEW)
        if os.environ.get("INTEROP") != "all":
            chosen = list(filter(in_sample, chosen)) or chosen
        test = metafunc.function.__name__
        cases = [pytest.param(pair, id=str(pair), marks=marks_for(test, pair)) for pair in chosen]
        metafunc.parametrize("pair", cases)


def pytest_terminal_summary(terminalreporter):
    if not environments.can_run(JS_10):
        terminalreporter.write_line(environments.NO_NODE, yellow=True)


@pytest.fixture(scope="package")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("interop")


@pytest.fixture(scope="package")
def cleanup():
    with ExitStack() as stack:
        yield lambda resource: stack.enter_context(closing(resource))


@pytest.fixture(scope="package")
def agents(scratch, cleanup):
    runnable = [peer for peer in ALL_PEERS if environments.can_run(peer.sdk)]
    started = {peer: cleanup(AgentProcess(peer, scratch)) for peer in runnable}
    for agent in started.values():
        agent.wait_until_ready()
    return started


@pytest.fixture(scope="package")
def agent_url(agents):
    def look_up(peer):
        environments.require(peer.sdk)
        return agents[peer].url

    return look_up


@pytest.fixture(scope="package")
def bridge(scratch, agents):
    process = BridgeProcess(scratch / "bridge", {})
    process.grpc = listeners = BridgeListeners(agents, process.port)
    routes = [
        agent.route() | {"grpc": {"listen": listeners.own[peer]}} for peer, agent in agents.items()
    ]
    process.admin_port = free_port()
    admin = {"listen": process.admin_port}
    process.configure({"grpc": {"listen": listeners.shared}, "admin": admin, "routes": routes})
    with process:
        yield process


@pytest.fixture(scope="package")
def connect(scratch, cleanup):
    """Points a client at a URL."""
    driver = cache(lambda sdk: cleanup(Driver(sdk, scratch)))
    return lambda client, *where: Caller(driver(client.sdk), client, *where)


@pytest.fixture(scope="package")
def bridged(connect, bridge):
    def connect_pair(pair):
        environments.require(pair.agent.sdk)
        return connect(pair.client, route_url(bridge, pair), bridge.grpc.target(pair))

    return connect_pair


@pytest.fixture(scope="package")
def direct(connect, agent_url, agents):
    return lambda pair: connect(pair.client, agent_url(pair.agent), agents[pair.agent].grpc_target)


@pytest.fixture
def caller(bridged, pair):
    return bridged(pair)


@pytest.fixture(scope="package")
def callbacks(cleanup):
    return cleanup(CallbackServer())


@pytest.fixture
def gate(callbacks):
    gate = callbacks.add(Gate)
    yield gate
    gate.open()


@pytest.fixture
def webhook(callbacks):
    return callbacks.add(Webhook)


@pytest.fixture
def other_webhook(callbacks):
    return callbacks.add(Webhook)
