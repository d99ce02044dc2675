from functools import partial

import pytest

from tests.faults.harness.fixtures import own_stage, shared_stage, stage  # noqa: F401
from tests.faults.harness.speakers import V0_3, V1_0

PAIRINGS = {"1.0-to-0.3": (V1_0, V0_3), "0.3-to-1.0": (V0_3, V1_0), "pass-through": (V0_3, V0_3)}


@pytest.fixture(params=PAIRINGS.values(), ids=PAIRINGS)
def pairing(request):
    """What the caller speaks, and what the agent speaks."""
    return request.param


@pytest.fixture
def route_with(stage, pairing):  # noqa: F811
    return partial(stage.route, *pairing)


@pytest.fixture
def route(route_with):
    return route_with()
