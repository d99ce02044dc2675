import asyncio
import uuid
from time import monotonic

import pytest

from a2a_bridge.agent import credentials, tokens
from a2a_bridge.callers import issuer_keys

from ..process.bridges import start  # noqa: F401
from ..support.wire import V03, V10


@pytest.fixture
async def issuer(world):
    return await world.issuer()


@pytest.fixture
async def agent(world):
    """A 0.3 agent that makes a new task of each message."""
    agent = await world.agent("0.3")

    def make_task(_):
        task = V03.task(id=str(uuid.uuid4()), contextId=str(uuid.uuid4()))
        return agent.tasks.setdefault(task["id"], task)

    agent.on["message/send"] = make_task
    return agent


class Clock:
    """The time by which keys and tokens age, which a test can put forward."""

    ahead = 0

    def __call__(self):
        return monotonic() + self.ahead


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (issuer_keys, tokens, credentials):
        monkeypatch.setattr(module, "monotonic", clock)
    return clock


def bearing(caller, token):
    return caller.having(Authorization=f"Bearer {token}")


def send(caller):
    return caller.post("SendMessage", {"message": V10.message()})


async def status(caller):
    return (await send(caller)).status


async def statuses(callers):
    return set(await asyncio.gather(*map(status, callers)))


async def made_task(caller):
    return (await caller.result("SendMessage", message=V10.message()))["task"]["id"]


async def listed(caller):
    return [task["id"] for task in (await caller.result("ListTasks"))["tasks"]]
