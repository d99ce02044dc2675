from copy import deepcopy

import pytest

from a2a_bridge.telemetry.evidence.model import WINDOW
from tests.telemetry.fleet import Fleet


@pytest.fixture
def fleet():
    return Fleet()


@pytest.fixture(scope="session")
def quiet_week():
    fleet = Fleet()
    fleet.wait(WINDOW)
    assert fleet.verdict == "not_needed"
    return fleet


@pytest.fixture
def quiet(quiet_week):
    """A route that has just become `not_needed`."""
    return deepcopy(quiet_week)
