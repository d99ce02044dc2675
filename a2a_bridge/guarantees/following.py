"""Follows a task to its end, on an agent whose subscription promises only later events."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from itertools import islice

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.guarantees.reads import get_task, pauses
from a2a_bridge.guarantees.sent import SentEvents
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import ACTIVE, TASK, TERMINAL, Batches, Call, Event, Operation, Task

# What a read shows, and the stream has not shown this much later, the stream is not going to.
SETTLE_SECONDS = 0.5
_RETRIES = 5
_DENIED = (errors.UNAUTHENTICATED, errors.FORBIDDEN)


class _Subscription:
    """The agent's stream, read with a time limit that does not disturb it."""

    def __init__(self, batches: Batches) -> None:
        self.is_over = False
        self._batches = batches
        self._upcoming: asyncio.Task[list[Event]] | None = None
        self._has_begun = False

    async def within(self, seconds: float | None) -> list[Event]:
        """The next batch. Empty if the time is up, or the stream is over."""
        self._upcoming = self._upcoming or asyncio.create_task(self._next())
        await asyncio.wait([self._upcoming], timeout=seconds)
        if not self._upcoming.done():
            return []
        events, self._upcoming = self._upcoming.result(), None
        self.is_over = not events or events[-1].last
        return events

    async def aclose(self) -> None:
        if self._upcoming:
            self._upcoming.cancel()
            await asyncio.gather(self._upcoming, return_exceptions=True)
        await self._batches.aclose()

    async def _next(self) -> list[Event]:
        try:
            events = list(await anext(self._batches, None) or ())
        except A2AError as error:
            if self._has_begun or error.kind in _DENIED:
                raise
            return []  # agents refuse a paused or finished task in many ways; a read will tell
        self._has_begun |= any(event.kind != TASK for event in events)
        return events


class Follower:
    def __init__(self, caller: Callable[[], Call], agent: AgentClient, sent: SentEvents) -> None:
        self._caller = caller
        self._agent = agent
        self._sent = sent
        self.subscription: Call | None = None  # the first one made to the agent

    async def follow(self) -> Batches:
        """Streams while the agent will, and polls while it will not, as when the task is paused."""
        sent, backoff, subscribes = self._sent, pauses(), True
        while True:
            before = sent.status
            if subscribes:
                async with aclosing(self._streamed()) as batches:
                    async for batch in batches:
                        yield batch
            was_active = self._is_active()
            if not self._has_ended():
                yield sent.catch_up(await self._get())
            if self._has_ended():
                return
            subscribes = self._is_active()
            backoff = backoff if sent.status == before else pauses()
            if was_active or not subscribes:  # a task that has just resumed cannot wait
                await asyncio.sleep(next(backoff))

    async def _streamed(self) -> Batches:
        call = self._caller().subcall(Operation.SUBSCRIBE, {"id": self._sent.task_id})
        self.subscription = self.subscription or call
        async with aclosing(_Subscription(self._agent.stream(call))) as stream:
            events: list[Event] = []
            read, waits = None, pauses(SETTLE_SECONDS)
            # Until the first update, nothing shows that the subscription has taken hold.
            while not (events or stream.is_over or self._has_ended()):
                events = await stream.within(next(waits))
                if not events and not stream.is_over:
                    yield self._sent.catch_up(read) if read else []
                    read = await self._get()
                while events and self._is_recap(events[0]):
                    recap, read = events.pop(0), None
                    yield self._sent.catch_up(recap.value) if recap.kind == TASK else []
            if events:
                yield self._recorded(await self._after_gap(stream, events))
            while not (stream.is_over or self._has_ended()):
                yield self._recorded(await stream.within(None))

    async def _after_gap(self, stream: _Subscription, events: list[Event]) -> list[Event]:
        """Puts what was written before the stream took hold in front of its first events."""
        task, clock = await self._get(), asyncio.get_running_loop().time
        deadline = clock() + SETTLE_SECONDS
        while True:
            gap = self._sent.gap(task, events, stream.is_over)
            if not gap or stream.is_over or clock() >= deadline:
                return gap + events
            events += await stream.within(deadline - clock())  # what looks like a gap may be coming

    def _is_recap(self, event: Event) -> bool:
        return event.kind == TASK or event.value.get("status") == self._sent.status

    def _recorded(self, events: list[Event]) -> list[Event]:
        told = []
        for event in events:
            if not self._has_ended():
                is_task = event.kind == TASK
                told += self._sent.catch_up(event.value) if is_task else [self._sent.follow(event)]
        return told

    def _is_active(self) -> bool:
        return self._sent.status["state"] in ACTIVE

    def _has_ended(self) -> bool:
        return self._sent.status["state"] in TERMINAL

    async def _get(self) -> Task:
        """Rides out a few seconds in which the agent is down or busy."""
        for pause in islice(pauses(), _RETRIES):
            try:
                return await get_task(self._caller(), self._agent, self._sent.task_id)
            except A2AError as error:
                if error.kind in (*_DENIED, errors.TASK_NOT_FOUND):
                    raise
            await asyncio.sleep(pause)
        return await get_task(self._caller(), self._agent, self._sent.task_id)
