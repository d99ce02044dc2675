"""What happens around a message: the checks before it, and the wait after it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from math import inf
from time import monotonic

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.guarantees.reads import TaskReader, get_task, pauses
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import ACTIVE, TERMINAL, Call, Event, Message, Operation, Status, Task

_RESUME_SECONDS = 2
_VAGUE_REFUSALS = (errors.INVALID_PARAMS, errors.INVALID_REQUEST)


async def check_task(call: Call, agent: AgentClient, history: int | None) -> Task | None:
    """Refuses a message that its task cannot take. Returns the task, if it had to be read."""
    message: Message = call.params["message"]
    # Such an agent would take an unknown id for the name of a new task.
    would_create = agent.traits.callers_name_tasks and not call.traits.callers_name_tasks
    # Where artifacts have numbers for ids, a stream must count on from those there are.
    counts = call.traits.numbers_artifacts and call.operation is Operation.STREAM
    if not (would_create or counts or _must_reject_finished(call, agent)):
        return None
    try:
        task = await get_task(call, agent, message["taskId"], history)
    except A2AError as error:
        if would_create and error.kind is errors.TASK_NOT_FOUND:
            raise
        return None
    refuse_if_finished(task)
    message["contextId"] = message.get("contextId") or task["contextId"]
    if message["contextId"] != task["contextId"]:
        raise Malformed("message.contextId", "is not the context of the task").blame_caller()
    return task


async def explain_refusal(call: Call, agent: AgentClient, task_id: str, error: A2AError) -> None:
    """The task may have ended between the check and the message."""
    if task_id and error.kind in _VAGUE_REFUSALS and _must_reject_finished(call, agent):
        try:
            task = await get_task(call, agent, task_id)
        except A2AError:
            return
        refuse_if_finished(task)


async def read_after_timeout(
    call: Call, agent: AgentClient, task_id: str, history: int | None, failure: A2AError
) -> Task:
    """The answer to a send that ran out of time, where its task is known."""
    try:
        return await get_task(call, agent, task_id, history)
    except A2AError:
        raise failure from None


def refuse_if_finished(task: Task) -> None:
    if task["status"]["state"] in TERMINAL:
        raise errors.UNSUPPORTED_OPERATION(f"The task has ended as {task['status']['state']}")


def resume_seconds(agent: AgentClient) -> float:
    """How long a task may stay in the pause that a message answers, once the agent has replied.

    An agent that can block may have meant to leave the task as it was.
    """
    return _RESUME_SECONDS if agent.traits.can_block else inf


def _is_unsettled(task: Task, before: Status | None) -> bool:
    """An agent that answers at once may still show the pause that this message answers."""
    status = task["status"]
    return status["state"] in ACTIVE or (status == before and "timestamp" in status)


async def wait_for(
    call: Call,
    agent: AgentClient,
    task: Task,
    history: int | None,
    before: Status | None,
    seconds: float,
) -> Task:
    """Polls until the task ends or pauses. When time is up, returns it as it stands.

    The agent has accepted the message, so no failed poll fails the send.
    Subscribing would be quicker, but makes the Python 0.3 SDK double chunks in its stored task.
    """
    stale_at = monotonic() + min(resume_seconds(agent), seconds)
    reader = TaskReader(call, agent, task["id"], history)
    reader.context_id = task["contextId"]
    with suppress(TimeoutError, A2AError):
        async with _until_stopped(call, seconds):
            for pause in pauses():
                if not _is_unsettled(task, before if monotonic() < stale_at else None):
                    break
                await asyncio.sleep(pause)
                task = await reader.poll() or task
    return task


async def send_to_task(call: Call, agent: AgentClient) -> Event:
    """Sends a message whose task is known, so that a stop can answer with that task."""
    try:
        async with _until_stopped(call, None):
            reply: Event = await agent.ask(call)
            return reply
    except TimeoutError:
        raise errors.SHUTTING_DOWN("The bridge is stopping").mark(had_no_effect=False) from None


@asynccontextmanager
async def _until_stopped(call: Call, seconds: float | None) -> AsyncIterator[None]:
    """A timeout that `call.answer_now` brings forward."""
    async with asyncio.timeout(seconds) as timeout:
        call.answer_now = lambda: None if timeout.expired() else timeout.reschedule(0)
        try:
            yield
        finally:
            call.answer_now = None


def _must_reject_finished(call: Call, agent: AgentClient) -> bool:
    return call.traits.rejects_finished_tasks and not agent.traits.rejects_finished_tasks
