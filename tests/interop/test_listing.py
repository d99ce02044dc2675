"""ListTasks on 0.3 agents, which have no such call."""

from functools import cache
from uuid import uuid4

import pytest

from .harness.sdks import NEW_TO_OLD, PYTHON_10_RPC, Pair, for_pairs

TASKS = 250


@pytest.fixture(scope="module")
def backlog(bridged):
    """Makes the tasks once for each agent. Gives their owner's headers and their ids in order."""

    @cache
    def on_agent(agent):
        owner = bridged(Pair(PYTHON_10_RPC, agent))
        owner.headers = {"X-Key": str(uuid4())}  # The card names OAuth, so a token might rotate.
        return owner.headers, [owner.send("start; complete").task_id for _ in range(TASKS)]

    return on_agent


@for_pairs(NEW_TO_OLD)
def test_pages_hold_every_task_of_the_caller_newest_first(caller, pair, backlog):
    caller.send("start; complete")  # under other credentials, so it must not be listed
    caller.headers, task_ids = backlog(pair.agent)

    pages, token = [], ""
    for _ in range(3):
        pages.append(caller.call("list_tasks", {"pageSize": 100, "pageToken": token}))
        token = pages[-1].get("nextPageToken")

    assert not token
    assert [len(page["tasks"]) for page in pages] == [100, 100, 50]
    assert [page["totalSize"] for page in pages] == [TASKS] * 3
    assert [task["id"] for page in pages for task in page["tasks"]] == task_ids[::-1]
