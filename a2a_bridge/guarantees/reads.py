"""The bridge's own reads of a task, and what `historyLength` means."""

from collections.abc import Iterator

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.protocol.hub import Call, Json, Operation, Task

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 2.0


async def get_task(
    call: Call, agent: AgentClient, task_id: str, history: int | None = 0, context_id: str = ""
) -> Task:
    """With the caller's credentials, and with `history` as 1.0 means it."""
    params: Json = {"id": task_id} | ({"contextId": context_id} if context_id else {})
    # An old agent may refuse a length, as LangGraph's does past ten. It is never sent a 0.
    if history == 0 or (history and agent.traits.trims_history):
        params["historyLength"] = history
    return trimmed(await agent.ask(call.subcall(Operation.GET, params)), history)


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
