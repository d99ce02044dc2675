"""Subscriptions that open with a snapshot, and then give every chunk once.

The agent's own subscription is used only if it opens with a snapshot too. Without one, nothing
tells where its first chunk belongs. And the Python 0.3 SDK, which sends none, stores each chunk
once more for every subscriber. In all other cases, and while a task is paused, the task is polled.
"""

import asyncio
from contextlib import aclosing, suppress

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.guarantees.follower import Follower, TaskSnapshot
from a2a_bridge.guarantees.polling import Polls
from a2a_bridge.guarantees.reads import DENIED, TaskReader, with_history
from a2a_bridge.guarantees.sending import refuse_if_finished
from a2a_bridge.guarantees.streams import HOLD_SECONDS
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import (
    ACTIVE,
    ARTIFACT_UPDATE,
    FINAL,
    TASK,
    TERMINAL,
    Batches,
    Call,
    Event,
    Operation,
)
from a2a_bridge.protocol.negotiation import EXTENSION_HEADER_NAMES

_SNAPSHOT_SECONDS = 2  # A snapshot comes at once, or not at all.


class Subscription:
    def __init__(self, call: Call, agent: AgentClient, polls: Polls, *, is_emulated: bool) -> None:
        self._call = call
        self._agent = agent
        self._polls = polls
        self._is_emulated = is_emulated
        self._task_id: str = call.params["id"]
        self._reader = TaskReader(with_history(call), agent, self._task_id)
        self._follower = Follower()
        self._first_status = ""

    async def events(self) -> Batches:
        try:
            batches = self._poll_or_stream(await self._first_read())
        except A2AError as error:
            if error.kind not in errors.NOT_OFFERED or self._is_emulated or self._reader.context_id:
                raise
            batches = self._agent.stream(self._call)  # Its stream is all that there is.
        async with aclosing(batches):
            async for events in batches:
                if events:
                    yield events
                    events.clear()  # A quiet stream must not hold its last batch.

    async def _first_read(self) -> TaskSnapshot:
        """Each subscriber makes its own, so that the agent can refuse each one."""
        call, task = self._call, await self._reader.read()
        if call.traits.rejects_finished_tasks:
            refuse_if_finished(task)
        headers = (self._reader.call.reply_headers or {}).items()
        call.reply_headers = {n: text for n, text in headers if n.lower() in EXTENSION_HEADER_NAMES}
        call.is_accepted = True
        return TaskSnapshot(task)

    async def _poll_or_stream(self, first: TaskSnapshot) -> Batches:
        follower, self._first_status, may_stream = self._follower, first.status_digest, True
        with self._polls.sharing(self._reader, first) as poll:
            yield follower.catch_up(first)
            del first  # It may be large, and a subscription may be long.
            while not self._has_ended():
                if may_stream and self._can_use_agent_stream():
                    async with aclosing(self._agent_events()) as batches:
                        async for events in batches:
                            if self._has_ended():
                                events += await _what_follows(batches)
                                events += await self._chunks_missed_by_stream()
                            yield events
                    may_stream = False
                else:
                    was_paused = follower.state not in ACTIVE
                    yield follower.catch_up(await poll.next(self._reader))
                    may_stream = was_paused and follower.state in ACTIVE
        if follower.state in TERMINAL:
            await self._learn_from_ended_task()

    def _has_ended(self) -> bool:
        """Before 1.0 a stream also ends at input-required, unless the task began in that status."""
        follower = self._follower
        if self._call.traits.stream_opens_with_task or follower.status_digest == self._first_status:
            return follower.state in TERMINAL
        return follower.state in FINAL

    def _can_use_agent_stream(self) -> bool:
        return bool(self._agent.traits.subscribes_with_snapshot) and not self._is_emulated

    async def _agent_events(self) -> Batches:
        """Where it is refused or breaks off, the polls take over."""
        has_begun = False
        try:
            async with aclosing(self._own_subscription()) as batches:
                async with asyncio.timeout(_SNAPSHOT_SECONDS):
                    events = await anext(batches)
                if events[0].kind != TASK:
                    self._agent.learn(subscribes_with_snapshot=False)
                    return
                has_begun, events = True, self._note_in_follower(events)
                yield events
                async for events in batches:
                    noted = self._note_in_follower(events)
                    events.clear()  # A quiet stream must not hold its last batch.
                    yield noted
        except TimeoutError:
            return
        except A2AError as error:
            if error.kind in DENIED or (has_begun and error.from_agent):
                raise

    def _note_in_follower(self, events: list[Event]) -> list[Event]:
        follower, noted = self._follower, []
        for event in events:
            if event.kind == TASK:
                noted += follower.catch_up(TaskSnapshot(event.value))
                continue
            update = event.value if event.kind == ARTIFACT_UPDATE else None
            if update and update["artifact"]["artifactId"] not in follower.artifacts:
                update["append"] = False  # Clients drop a chunk that has nothing to join.
            event.last = False  # It ends the agent's stream, and this one may go on.
            follower.note(event)
            noted.append(event)
        return noted

    async def _chunks_missed_by_stream(self) -> list[Event]:
        """The last read decides: a chunk may fall between an agent's snapshot and its stream."""
        with suppress(A2AError):
            read = TaskSnapshot(await self._reader.read())
            if read.state == self._follower.state:  # Otherwise the agent has yet to save.
                return self._follower.missing_chunks(read)
        return []

    async def _learn_from_ended_task(self) -> None:
        """Only a task that has ended can be subscribed to with no risk of changing it."""
        if self._agent.traits.subscribes_with_snapshot is None and not self._is_emulated:
            self._agent.learn(subscribes_with_snapshot=False)
            with suppress(A2AError):
                async with aclosing(self._own_subscription()) as batches:
                    first = (await anext(batches))[0]
                    self._agent.learn(subscribes_with_snapshot=first.kind == TASK)

    def _own_subscription(self) -> Batches:
        call = self._reader.call.subcall(Operation.SUBSCRIBE, {"id": self._task_id})
        return self._agent.stream(call)


async def _what_follows(batches: Batches) -> list[Event]:
    """The rest of a stream whose task has ended. The end is not given out before the last read."""
    events: list[Event] = []
    with suppress(TimeoutError):
        async with asyncio.timeout(HOLD_SECONDS):
            async for batch in batches:
                events += batch
    return events
