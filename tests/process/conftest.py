import pytest

from tests.faults.harness.fixtures import own_stage, shared_stage, stage  # noqa: F401
from tests.process.certificates import Authority


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "trusted")


@pytest.fixture
def stranger(tmp_path):
    """An authority that the bridge has never heard of."""
    return Authority(tmp_path / "stranger")
