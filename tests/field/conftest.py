import itertools
from types import SimpleNamespace

import pytest

from tests.faults.harness.fixtures import own_stage, shared_stage, stage  # noqa: F401

_numbers = itertools.count(1)


@pytest.fixture
def bridge_to(world, stage):  # noqa: F811
    """Gives a scripted agent a route on the shared process, and returns a caller of it."""

    def bridge_to(agent, on=stage, /, **settings):
        route = {"name": f"field-{next(_numbers)}", "upstream": agent.url} | settings
        on.routes.append(SimpleNamespace(settings=route, close=list, repeated_messages=list))
        on.serve()
        return world.caller(on.bridge.url + route.get("path", f"/{route['name']}").rstrip("/"))

    return bridge_to


@pytest.fixture
def pair(world, bridge_to):
    async def pair(version, **settings):
        agent = await world.agent(version)
        return agent, bridge_to(agent, **settings)

    return pair
