"""A streamed message, on an agent that cannot stream: a plain send, and then its task is polled.

A first message is sent without blocking, to learn its task's id. A later one blocks while the polls
run, since only its reply tells a task that has paused again from one that has yet to resume.
"""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import replace
from math import inf

from a2a_bridge.agent.buffers import BUFFERS
from a2a_bridge.agent.client import AgentClient
from a2a_bridge.guarantees.follower import Follower, TaskSnapshot
from a2a_bridge.guarantees.polling import Poll, Polls
from a2a_bridge.guarantees.reads import TaskReader, with_history
from a2a_bridge.guarantees.sending import resume_seconds
from a2a_bridge.protocol import tasks
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import (
    ACTIVE,
    AGENT,
    INTERRUPTED,
    TASK,
    WORKING,
    Batches,
    Call,
    Event,
    Operation,
    Status,
    Task,
)


class EmulatedStream:
    def __init__(self, call: Call, agent: AgentClient, polls: Polls) -> None:
        self._call = call
        self._agent = agent
        self._polls = polls
        self._follower = Follower()
        self._clock = asyncio.get_running_loop().time
        self._opening: list[Event] = []  # It waits for a sign that the message was accepted.
        # This is the one that the message answers.
        self._answered_interruption: Status | None = None
        self._trust_interruption_at = inf

    async def events(self) -> Batches:
        batches = None
        if task_id := self._call.params["message"].get("taskId"):
            reader = TaskReader(with_history(self._call), self._agent, task_id)
            with suppress(A2AError):  # The send will say what is wrong.
                batches = self._existing_task_events(reader, TaskSnapshot(await reader.read()))
        async with aclosing(batches or self._new_task_events(waits=bool(task_id))) as batches:
            async for events in batches:
                if events:
                    yield events
                    events.clear()  # A quiet stream must not hold its last batch.

    async def _new_task_events(self, *, waits: bool) -> Batches:
        reply = await self._send(waits=waits)
        if reply.kind != TASK:
            yield [reply]
            return
        read = TaskSnapshot(reply.value)
        reader = TaskReader(with_history(self._call), self._agent, reply.task_id)
        with self._polls.sharing(reader, read) as poll:
            yield self._follower.catch_up(TaskSnapshot(at_its_start(read.task))) + self._updates(
                read
            )
            del read, reply  # They may be large, and a stream may be long.
            while self._follower.state in ACTIVE:
                yield self._updates(await poll.next(reader))

    async def _existing_task_events(self, reader: TaskReader, before: TaskSnapshot) -> Batches:
        self._opening, unchanged = (
            self._follower.catch_up(before, with_status=False),
            before.content_digest,
        )
        self._answered_interruption = before.task["status"] if before.state in INTERRUPTED else None
        with self._polls.sharing(reader, before) as poll:
            del before
            poll.poll_soon()
            sending = asyncio.create_task(self._send(waits=True))
            BUFFERS.hand_over(sending)
            try:
                while read := await _read_before(sending, poll, reader):
                    if read.content_digest != unchanged or not self._opening:
                        yield self._updates(read)
                reply = await self._outcome(sending)
            finally:
                await _cancel(sending)
            if reply and reply.kind != TASK:
                yield [reply]
                if self._opening:
                    return
                self._follower.note(reply)
            elif reply:
                # The polls may be ahead of an agent that answers before it has done.
                read = TaskSnapshot(reply.value)
                is_done = read.state not in ACTIVE and not self._is_old_pause(read)
                yield self._updates(read) if is_done else self._flush_opening([])
            del read, reply, sending
            while self._follower.state in ACTIVE:
                yield self._updates(await poll.next(reader))

    async def _send(self, *, waits: bool) -> Event:
        call = self._call
        configuration = call.params.setdefault("configuration", {})
        # A message that the reply left out would seem new at the first read.
        configuration.pop("historyLength", None)
        configuration.pop("returnImmediately", None)
        if not waits and self._agent.traits.can_block:
            configuration["returnImmediately"] = True
        send = replace(call, operation=Operation.SEND)
        call.params = {}
        try:
            reply: Event = await self._agent.ask(send)
            return reply
        finally:
            call.is_accepted |= send.is_accepted
            call.reply_headers = send.reply_headers

    async def _outcome(self, sending: asyncio.Task[Event]) -> Event | None:
        """None if the reply was lost, though the polls have shown that the agent is at work."""
        reply = None
        try:
            reply = await sending
        except A2AError as error:
            if self._opening or error.from_agent or error.had_no_effect:
                raise
        is_dated = self._answered_interruption and "timestamp" in self._answered_interruption
        self._trust_interruption_at = self._clock() + (
            resume_seconds(self._agent) if is_dated else 0
        )
        return reply

    def _updates(self, read: TaskSnapshot) -> list[Event]:
        return self._flush_opening(
            self._follower.catch_up(read, with_status=not self._is_old_pause(read))
        )

    def _flush_opening(self, events: list[Event]) -> list[Event]:
        opening, self._opening = self._opening, []
        self._call.is_accepted = True
        return opening + events

    def _is_old_pause(self, read: TaskSnapshot) -> bool:
        """The Python 0.3 SDK takes the question out of the status as soon as it has an answer."""
        if (
            self._answered_interruption
            and not read.task["status"].items() <= self._answered_interruption.items()
        ):
            self._answered_interruption = None
        return (
            self._answered_interruption is not None and self._clock() < self._trust_interruption_at
        )


def at_its_start(task: Task) -> Task:
    """A new task before the agent's answer, which then comes as updates however quick it was."""
    start = tasks.detached(task)
    start.pop("artifacts", None)
    history = start.get("history", [])
    while history and history[-1]["role"] == AGENT:
        history.pop()
    if task["status"]["state"] not in ACTIVE or "message" in task["status"]:
        start["status"] = {"state": WORKING}
    return start


async def _read_before(
    sending: asyncio.Task[Event], poll: Poll, reader: TaskReader
) -> TaskSnapshot | None:
    """The next read, unless the reply comes first. A failed poll does not fail the send."""
    polling = asyncio.create_task(poll.next(reader))
    try:
        await asyncio.wait([sending, polling], return_when=asyncio.FIRST_COMPLETED)
        with suppress(A2AError):
            return None if sending.done() else polling.result()
        return None
    finally:
        await _cancel(polling)


async def _cancel(task: asyncio.Task[object]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
