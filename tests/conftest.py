import pytest
import structlog
from structlog.testing import capture_logs

from .support.redis_server import RedisServer
from .support.world import World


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
