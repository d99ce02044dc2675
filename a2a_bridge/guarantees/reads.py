"""The bridge's own reads of a task, and what `historyLength` means."""

from collections.abc import Iterator

from a2a_bridge.agent import Link
from a2a_bridge.protocol.hub import ALL_HISTORY, Call, Operation, Task

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 2.0


async def get_task(call: Call, agent: Link, task_id: str, history: int | None = 0) -> Task:
    """With the caller's credentials, and with `history` as 1.0 means it."""
    params = {"id": task_id, "historyLength": ALL_HISTORY if history is None else history}
    return trimmed(await agent.ask(call.aside(Operation.GET, params)), history)


def trimmed(task: Task, history: int | None) -> Task:
    if history == 0:
        task.pop("history", None)
    elif history and "history" in task:
        del task["history"][:-history]
    return task


def pauses(first: float = FIRST_PAUSE) -> Iterator[float]:
    while True:
        yield first
        first = min(2 * first, LONGEST_PAUSE)
