import pytest

from tests.faults.harness.stage import Stage


@pytest.fixture(scope="session")
def shared_stage(tmp_path_factory):
    with Stage(tmp_path_factory.mktemp("bridge")) as stage:
        yield stage


@pytest.fixture
def stage(shared_stage):
    """The bridge that tests share."""
    yield shared_stage
    shared_stage.clear()


@pytest.fixture
def own_stage(tmp_path):
    """A bridge for a test that stops it, or sets what a reload cannot change."""
    with Stage(tmp_path) as stage:
        yield stage
