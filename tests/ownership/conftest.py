import pytest

from ..support.memory_agent import MemoryAgent

KEYS = {name: f"{name}-0123456789abcdefghij" for name in ("ann", "bob")}
AUTH = {"api_keys": KEYS}


def ann_and_bob(caller):
    return [caller.having(X_API_Key=key) for key in KEYS.values()]


@pytest.fixture
def owned(world):
    """Gives an agent of some version, and its two callers."""

    async def start(version="0.3", settings=None, **route):
        agent = await world.host(MemoryAgent(version))
        return agent, *ann_and_bob(await world.bridge(agent, settings, **{"auth": AUTH} | route))

    return start
