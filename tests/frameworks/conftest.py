from contextlib import ExitStack, closing
from functools import cache

import pytest

from tests.interop.harness.driver import Driver
from tests.support.process import BridgeProcess

from .clients import OWN
from .frameworks import Agent, OwnDriver
from .table import Table

TABLE = Table()


def pytest_terminal_summary(terminalreporter):
    if TABLE.rows:
        terminalreporter.section("what works")
        for line in TABLE.lines():
            terminalreporter.write_line(line)


@pytest.fixture
def table():
    return TABLE


@pytest.fixture(scope="package")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("frameworks")


@pytest.fixture(scope="package")
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="package")
def urls(scratch, stack):
    """Gives an agent's URLs: direct, bridged, and bridged with `mend`."""

    @cache
    def start(framework):
        direct = stack.enter_context(closing(Agent(framework, scratch))).wait_for_url()
        routes = [
            {"name": "default", "upstream": direct},
            {"name": "mended", "upstream": direct, "mend": True},
        ]
        bridge = stack.enter_context(BridgeProcess(scratch / framework.name, {"routes": routes}))
        return direct, f"{bridge.url}/default/", f"{bridge.url}/mended/"

    return start


@pytest.fixture(scope="package")
def driver(scratch, stack):
    @cache
    def start(client):
        kind = OwnDriver if client in OWN else Driver
        return stack.enter_context(closing(kind(client.runs_on, scratch)))

    return start
