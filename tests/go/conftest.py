import shutil
from contextlib import ExitStack, closing
from functools import cache

import pytest

from tests.interop.harness import environments
from tests.interop.harness.agents import AgentProcess
from tests.interop.harness.callbacks import CallbackServer, Gate
from tests.support.process import BridgeProcess

from .clients import PAIRS, GoCaller, GoDriver


@pytest.fixture(scope="package")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("go")


@pytest.fixture(scope="package")
def cleanup():
    with ExitStack() as stack:
        yield lambda resource: stack.enter_context(closing(resource))


@pytest.fixture(scope="package")
def driver(scratch, cleanup):
    if not shutil.which("go"):
        pytest.exit("The Go clients need Go 1.25 or later on the PATH.", returncode=1)
    return cache(lambda sdk: cleanup(GoDriver(sdk, scratch)))


@pytest.fixture(scope="package")
def bridge(scratch, cleanup):
    peers = {pair.agent for pair in PAIRS if environments.can_run(pair.agent.sdk)}
    agents = [cleanup(AgentProcess(peer, scratch)) for peer in peers]
    for agent in agents:
        agent.wait_until_ready()
    routes = [{"name": route_name(agent.peer), "upstream": agent.url} for agent in agents]
    with BridgeProcess(scratch / "bridge", {"routes": routes}) as process:
        yield process


def route_name(agent):
    return str(agent).replace(".", "")


@pytest.fixture(params=PAIRS, ids=str)
def pair(request):
    return request.param


@pytest.fixture
def caller(pair, driver, bridge):
    client, agent = pair.client, pair.agent
    environments.require(agent.sdk)
    return GoCaller(driver(client.sdk), client, f"{bridge.url}/{route_name(agent)}/")


@pytest.fixture(scope="package")
def callbacks(cleanup):
    return cleanup(CallbackServer())


@pytest.fixture
def gate(callbacks):
    gate = callbacks.add(Gate)
    yield gate
    gate.open()
