"""The bridge's own reads of a task, and what `historyLength` means."""

from collections.abc import Iterator
from dataclasses import replace

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call, Json, Operation, Task

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 2.0
DENIED = (errors.UNAUTHENTICATED, errors.FORBIDDEN)
_BUSY = (errors.RATE_LIMITED, errors.OVERLOADED)
# Another worker of the agent may know the task, so a refused poll is tried for about nine seconds.
_MAX_REFUSED_POLLS = 8


async def get_task(
    call: Call, agent: AgentClient, task_id: str, history: int | None = 0, context_id: str = ""
) -> Task:
    """With the caller's credentials, and with `history` as 1.0 means it."""
    return trimmed(await agent.ask(_get(call, agent, task_id, history, context_id)), history)


class TaskReader:
    """Reads one task again and again. Each read carries the session that the last was given."""

    def __init__(
        self, call: Call, agent: AgentClient, task_id: str, history: int | None = None
    ) -> None:
        self.agent = agent
        self.call = call.subcall(Operation.GET, {})  # It is the latest that was answered.
        self.context_id = ""  # It is set once known, and sent only if the agent seems to need it.
        self.failure: A2AError | None = None
        self._task_id = task_id
        self._history = history
        self._names_context = False
        self._refusals = 0

    async def read(self) -> Task:
        context_id = self.context_id if self._names_context else ""
        call = _get(self.call, self.agent, self._task_id, self._history, context_id)
        task: Task = await self.agent.ask(call)
        self.call, self.context_id = call, task["contextId"]
        self.failure, self._refusals = None, 0
        return trimmed(task, self._history)

    async def poll(self) -> Task | None:
        """None after a failure that may pass. Raises one after which no poll is worth making."""
        try:
            return await self.read()
        except A2AError as error:
            self._refusals += error.had_no_effect and error.kind not in _BUSY
            if error.kind in (*DENIED, *errors.NOT_OFFERED) or self._refusals >= _MAX_REFUSED_POLLS:
                raise
            # LangGraph's server finds a task only within its context.
            self._names_context ^= error.kind is errors.INVALID_PARAMS
            self.failure = error.with_traceback(None)
            return None


def with_history(call: Call) -> Call:
    """A call whose reads show all of a task's history, whatever its caller's version expects."""
    copy = call.subcall(Operation.GET, {})
    copy.traits = replace(call.traits, has_1_0_history_length=True)
    return copy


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


def _get(
    call: Call, agent: AgentClient, task_id: str, history: int | None, context_id: str
) -> Call:
    params: Json = {"id": task_id} | ({"contextId": context_id} if context_id else {})
    # An old agent may refuse a length, as LangGraph's does past ten. Its dialect drops a 0.
    if history == 0 or (history and agent.traits.has_1_0_history_length):
        params["historyLength"] = history
    return call.subcall(Operation.GET, params)
