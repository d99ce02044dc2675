"""Follows a task to its end, on an agent whose subscription promises only later events."""

import asyncio
from contextlib import aclosing

from a2a_bridge.agent import Link
from a2a_bridge.guarantees.ledger import Ledger
from a2a_bridge.guarantees.reads import get_task, pauses
from a2a_bridge.protocol import errors, tasks
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import (
    ACTIVE,
    MESSAGE,
    TASK,
    TERMINAL,
    Batches,
    Call,
    Event,
    Operation,
    Status,
    Task,
)
from a2a_bridge.protocol.timestamps import sortable

# What a read shows, and the stream has not shown this much later, the stream is not going to.
SETTLE_SECONDS = 0.5


class Follower:
    def __init__(self, call: Call, agent: Link, ledger: Ledger) -> None:
        self._call = call
        self._agent = agent
        self._ledger = ledger

    async def follow(self) -> Batches:
        """Streams while the agent will, and polls while it will not, as when the task is paused."""
        ledger, backoff, subscribes = self._ledger, pauses(), True
        while not self._has_ended():
            before = ledger.status
            if subscribes:
                async with aclosing(self._subscription()) as batches:
                    async for batch in batches:
                        yield batch
                if self._has_ended():
                    return
            yield self._after_stream(await self._get(), streamed=ledger.status is not before)
            if ledger.status is not before:
                backoff = pauses()
            subscribes = ledger.status["state"] in ACTIVE
            if not self._has_ended() and not (subscribes and ledger.status is not before):
                await asyncio.sleep(next(backoff))

    def _after_stream(self, task: Task, *, streamed: bool) -> list[Event]:
        paused = self._ledger.status["state"] not in ACTIVE
        if streamed and paused and not _is_later(task, self._ledger.task):
            self._ledger.rebase(task)  # the stream told of this pause, and of all before it
            return []
        return self._ledger.catch_up(task)

    async def _subscription(self) -> Batches:
        ledger = self._ledger
        call = self._call.aside(Operation.SUBSCRIBE, {"id": ledger.task["id"]})
        stream = self._agent.stream(call)
        upcoming = asyncio.create_task(_next_batch(stream))
        try:
            events: list[Event] | None = []
            seen, waits = None, pauses(SETTLE_SECONDS)
            # Until the first update, nothing shows that the subscription has taken hold.
            while not events:
                if not (await asyncio.wait([upcoming], timeout=next(waits)))[0]:
                    yield ledger.catch_up(seen) if seen else []
                    if self._has_ended():
                        return
                    seen = await self._get()
                    continue
                if (events := upcoming.result()) is None:
                    return
                while events and events[0].kind == TASK:
                    seen = None
                    yield ledger.catch_up(events.pop(0).value)
                if not events:
                    upcoming = asyncio.create_task(_next_batch(stream))
            ledger.hold(await self._get())
            while events is not None:
                yield [told for event in events for told in self._told(event)]
                if self._has_ended() or events[-1].last:
                    break
                events = await anext(stream, None)
            yield ledger.release()
        finally:
            upcoming.cancel()
            await asyncio.gather(upcoming, return_exceptions=True)
            await stream.aclose()

    def _told(self, event: Event) -> list[Event]:
        if event.kind == TASK:
            return self._ledger.catch_up(event.value)
        if event.kind == MESSAGE:
            status: Status = {"state": self._ledger.status["state"], "message": event.value}
            event = tasks.status_update(self._ledger.task, status)
        return [] if self._has_ended() else self._ledger.follow(event)

    def _has_ended(self) -> bool:
        return self._ledger.status["state"] in TERMINAL

    async def _get(self) -> Task:
        return await get_task(self._call, self._agent, self._ledger.task["id"])


async def _next_batch(stream: Batches) -> list[Event] | None:
    """Agents refuse to subscribe to a paused or finished task in many ways. A read will tell."""
    try:
        return await anext(stream, None)
    except A2AError as error:
        if error.kind in (errors.UNAUTHENTICATED, errors.FORBIDDEN):
            raise
        return None


def _is_later(read: Task, known: Task) -> bool:
    """A read that lags behind the stream is no news."""
    ours, theirs = known["status"].get("timestamp"), read["status"].get("timestamp")
    if ours and theirs:
        return sortable(theirs) > sortable(ours)
    return read["status"] != known["status"]
