"""The task ids that 0.1 callers choose, on agents that choose their own.

A name is claimed before its first message is sent, and each later message while it is under way.
The outcome is stored even if the caller has left by then. So a request is safe to send again.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any, NotRequired, TypedDict

from a2a_bridge.agent.buffers import BUFFERS
from a2a_bridge.agent.client import AgentClient
from a2a_bridge.config import RouteConfig
from a2a_bridge.guarantees.reads import get_task, pauses
from a2a_bridge.guarantees.sending import refuse_if_finished, wait_for
from a2a_bridge.protocol import errors, ids, tasks
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import (
    ACTIVE,
    INTERRUPTED,
    PUSH_CALLS,
    SENDS,
    TASK,
    Batches,
    Call,
    Event,
    Operation,
    Task,
)
from a2a_bridge.store import EncryptedStore

Answer = Callable[[Call, AgentClient], Awaitable[Any]]
Stream = Callable[[Call, AgentClient], Batches]


class _Record(TypedDict):
    attempt: str  # tells the request that made the claim from one that found it
    message: str  # a digest of a message that the agent has had
    is_first: bool  # no other has followed it
    deadline: float  # by when the first message will have had its outcome
    task_id: NotRequired[str]
    reply: NotRequired[Task]  # where the agent answered with a message and made no task


class Aliases:
    def __init__(
        self, route: RouteConfig, encrypted: EncryptedStore, answer: Answer, stream: Stream
    ) -> None:
        self.pending_sends: set[asyncio.Task[Any]] = set()
        self._records = encrypted.records("alias", route.name)
        # For each later message, whether it is known to have reached the agent.
        self._follow_ups = encrypted.records("alias-message", route.name)
        self._timeout = route.timeouts.reply
        self._answer = answer
        self._stream = stream

    async def knows(self, call: Call, alias: str) -> bool:
        with suppress(A2AError):
            return await self._records.get((call.identity, alias)) is not None
        return False

    async def task_of(self, call: Call, alias: str) -> str | None:
        """The agent's id for it. Blank after a direct reply, and None for an unknown alias."""
        record = await self._outcome((call.identity, alias))
        return record.get("task_id", "") if record else None

    async def answer(self, call: Call, agent: AgentClient) -> Any:
        if call.operation is Operation.SEND:
            return _renamed(await self._send(call, agent), call.alias)
        record = await self._resolve(call)
        if "reply" in record and call.operation is Operation.GET:
            return record["reply"] | {"id": call.alias}
        if "reply" in record:
            refuse_if_finished(record["reply"])
        result = await self._answer(call, agent)
        return result | {"taskId" if call.operation in PUSH_CALLS else "id": call.alias}

    async def stream(self, call: Call, agent: AgentClient) -> Batches:
        is_send = call.operation in SENDS
        record, is_repeat = (
            await self._claim_and_readdress(call, agent)
            if is_send
            else (await self._resolve(call), True)
        )
        if is_repeat:
            task = record.get("reply") or await get_task(call, agent, record["task_id"])
            if task["status"]["state"] not in ACTIVE:
                yield [_renamed(event, call.alias) for event in tasks.as_updates(task, last=True)]
                return
            call.operation, call.params = Operation.SUBSCRIBE, {"id": task["id"]}
        async with aclosing(self._stream(call, agent)) as batches:
            if not is_repeat:
                opening = self._start(call, record, anext(batches))
                try:
                    events = await asyncio.shield(opening)
                except asyncio.CancelledError:
                    await asyncio.wait([opening])  # a stream cannot be closed while it is read
                    raise
                yield [_renamed(event, call.alias) for event in events]
            async for events in batches:
                yield [_renamed(event, call.alias) for event in events]

    async def _send(self, call: Call, agent: AgentClient) -> Event:
        history = call.params["configuration"].get("historyLength")
        record, is_repeat = await self._claim_and_readdress(call, agent)
        if not is_repeat:
            return (await asyncio.shield(self._start(call, record, self._reply(call, agent))))[0]
        if "reply" in record:
            return Event(TASK, record["reply"])
        task = await get_task(call, agent, record["task_id"], history)
        return Event(TASK, await wait_for(call, agent, task, history, None, self._timeout))

    async def _reply(self, call: Call, agent: AgentClient) -> list[Event]:
        return [await self._answer(call, agent)]

    async def _claim_and_readdress(self, call: Call, agent: AgentClient) -> tuple[_Record, bool]:
        """Readdresses a message. Also says whether it only repeats one that was already sent."""
        message = call.params["message"]
        call.alias = message.pop("taskId")
        digest = ids.derived(message["parts"], message.get("metadata"))
        deadline = time.time() + self._timeout
        ours = _Record(attempt=ids.fresh(), message=digest, is_first=True, deadline=deadline)
        has_waited = False
        while not await self._claims(_name(call), ours):
            if not (record := await self._outcome(_name(call))):
                continue  # the earlier attempt was refused, so the name is free again
            if await self._is_repeat(call, agent, record, digest, has_waited):
                return record, True
            if "reply" in record:
                message.setdefault("contextId", record["reply"]["contextId"])
                await self._records.delete(_name(call))
            elif await self._claims_follow_up(call, ours):
                message["taskId"] = record["task_id"]
                message.pop("contextId", None)  # 0.1 clients make up a session for each message
                return {**record, "message": digest, "is_first": False}, False
            else:
                has_waited = True
        return ours, False

    async def _claims_follow_up(self, call: Call, ours: _Record) -> bool:
        """Claims a later message. If the same one is under way, waits for it and returns False."""
        name = (*_name(call), ours["message"])
        if await self._claims(name, ours):
            return True
        try:
            await self._outcome(name)
        except A2AError:
            await self._records.delete(name)  # its process died
        return False

    async def _claims(self, name: tuple[str, ...], ours: _Record) -> bool:
        return bool((await self._records.claim(name, ours))["attempt"] == ours["attempt"])

    async def _is_repeat(
        self, call: Call, agent: AgentClient, record: _Record, digest: str, has_waited: bool
    ) -> bool:
        is_same = record["message"] == digest
        if "reply" in record or (is_same and record["is_first"]):
            return is_same
        arrived = is_same or await self._follow_ups.get((*_name(call), record["task_id"], digest))
        if arrived is None:
            return False
        if not has_waited:
            task = await get_task(call, agent, record["task_id"])
            if task["status"]["state"] in INTERRUPTED:
                return False  # the same words may be the answer to a new question
        if not arrived:
            raise errors.INTERNAL_ERROR(
                "This message may have reached the agent, but its outcome is unknown. "
                "Read the task to see whether it did"
            )
        return True

    async def _resolve(self, call: Call) -> _Record:
        field = "taskId" if call.operation in PUSH_CALLS else "id"
        call.alias = call.params[field]
        record = await self._outcome(_name(call))
        if record is None:
            raise errors.TASK_NOT_FOUND("Task not found")
        call.params[field] = record.get("task_id", "")
        if call.operation is Operation.GET_PUSH:
            call.params["id"] = call.params[field]
        return record

    async def _outcome(self, name: tuple[str, ...]) -> _Record | None:
        """The record of a name, once its first message has had an outcome."""
        backoff = pauses()
        while True:
            record: _Record | None = await self._records.get(name)
            if record is None or "task_id" in record or "reply" in record:
                return record
            if time.time() > record["deadline"]:
                raise errors.INTERNAL_ERROR(
                    "The first message for this task id may have reached the agent, but its "
                    "outcome is unknown. To send it again, use a new id"
                )
            await asyncio.sleep(next(backoff))

    def _start(
        self, call: Call, record: _Record, first_events: Awaitable[list[Event]]
    ) -> asyncio.Task[list[Event]]:
        finish = self._finish_follow_up if "task_id" in record else self._finish_first
        opening = asyncio.create_task(finish(call, record, first_events))
        BUFFERS.hand_over(opening)
        self.pending_sends.add(opening)
        opening.add_done_callback(self._forget)
        return opening

    def _forget(self, opening: asyncio.Task[Any]) -> None:
        self.pending_sends.discard(opening)
        if not opening.cancelled():
            opening.exception()  # a caller who has left cannot be told

    async def _finish_follow_up(
        self, call: Call, record: _Record, first_events: Awaitable[list[Event]]
    ) -> list[Event]:
        name = (*_name(call), record["task_id"], record["message"])
        try:
            try:
                events = await first_events
            except A2AError as error:
                if call.is_accepted or not error.had_no_effect:
                    await self._follow_ups.put(name, False)
                raise
            await self._follow_ups.put(name, True)
            if (first := await self._records.get(_name(call))) and first["is_first"]:
                await self._records.put(_name(call), first | {"is_first": False})
            return events
        finally:
            await self._records.delete((*_name(call), record["message"]))

    async def _finish_first(
        self, call: Call, record: _Record, first_events: Awaitable[list[Event]]
    ) -> list[Event]:
        try:
            events = await first_events
        except A2AError as error:
            if error.had_no_effect and not call.is_accepted:
                await self._records.delete(_name(call))
            else:
                await self._records.put(_name(call), record | {"deadline": 0})
            raise
        if events[0].task_id:
            record["task_id"] = events[0].task_id
        else:
            record["reply"] = tasks.from_message(events[0].value)
        await self._records.put(_name(call), record)
        return events


def _name(call: Call) -> tuple[str, str]:
    return call.identity, call.alias


def _renamed(event: Event, alias: str) -> Event:
    event.value["id" if event.kind == TASK else "taskId"] = alias
    return event
