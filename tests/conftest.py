import os

import pytest
import structlog
from structlog.testing import capture_logs

from .support.redis_server import RedisServer
from .support.world import World

# Hundreds of child processes would each compile the bridge, or an SDK, anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("GRPC_VERBOSITY", "NONE")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The SDK suite stays in one worker, since each would start all of its agents."""
    for item in items:
        is_interop = item.path.parent.name == "interop"
        item.add_marker(pytest.mark.xdist_group("interop" if is_interop else item.path.stem))


@pytest.fixture
def logs():
    with capture_logs() as captured:
        yield captured
    structlog.reset_defaults()


@pytest.fixture
async def world(tmp_path, logs):
    async with World(tmp_path) as world:
        yield world
    assert [line for line in logs if "exc_info" in line] == []


@pytest.fixture
def redis_server(tmp_path):
    server = RedisServer(tmp_path)
    server.start()
    yield server
    server.stop()
