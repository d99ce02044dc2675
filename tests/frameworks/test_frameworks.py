"""Whatever works when a client calls a framework's agent directly works through the bridge.

What fails directly must work through the bridge too, with `mend` if not by default.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.interop.harness.dialects import Dialect10

from .clients import OFFICIAL, OWN, Caller
from .frameworks import LANGGRAPH
from .scenarios import SCENARIOS, upload
from .table import WAYS

# LangGraph's 1.0 side refuses the file parts of 1.0, and its card offers no other version.
AGENT_REFUSES = [(LANGGRAPH, Dialect10, upload)]


def cases():
    for own in OWN:
        for client in [own, *OFFICIAL]:
            pair = f"{own.runs_on.name}-{'own' if client is own else client.runs_on.name}"
            for scenario in SCENARIOS:
                if scenario.__name__ not in client.lacks:
                    name = f"{pair}-{scenario.__name__}"
                    yield pytest.param(own.runs_on, client, scenario, id=name)


@pytest.mark.parametrize(("framework", "client", "scenario"), list(cases()))
def test_scenario(framework, client, scenario, urls, driver, table):
    callers = [Caller(driver(client), client.dialect, url) for url in urls(framework)]
    with ThreadPoolExecutor() as pool:
        direct, bridged, mended = runs = [pool.submit(scenario, caller) for caller in callers]
    for way, run in zip(WAYS, runs, strict=True):
        table.record(framework.title, client.name, way, scenario.__name__, not run.exception())
        print(f"{way}: {run.exception() or run.result()!r}")

    # An own client that fails directly shows a fault in these tests, and `result` raises it.
    if client in OWN or not direct.exception():
        assert direct.result() == bridged.result()
    elif (framework, type(client.dialect), scenario) in AGENT_REFUSES:
        assert "Unsupported part type" in str(direct.exception())
    else:
        assert not (bridged.exception() and mended.exception()), "it fails in every way"
