"""Subscriptions that open with a snapshot. One caller's subscribers to a task share one feed.

Sharing gives them the same updates, and gives a late one the feed's own fold as its snapshot:
by then the agent's stored task may hold doubled chunks.
"""

import asyncio
from contextlib import aclosing

from a2a_bridge.agent import Link
from a2a_bridge.guarantees.following import Follower
from a2a_bridge.guarantees.ledger import Ledger
from a2a_bridge.guarantees.reads import get_task
from a2a_bridge.guarantees.sending import refuse_if_finished
from a2a_bridge.protocol import tasks
from a2a_bridge.protocol.hub import TASK, TERMINAL, Batches, Call, Event

# A batch, the error that broke the feed, or None at its end.
Inbox = asyncio.Queue[list[Event] | Exception | None]


class _Feed:
    def __init__(self, call: Call, agent: Link, ledger: Ledger) -> None:
        self.ledger = ledger
        self.inboxes: set[Inbox] = set()
        self.pump = asyncio.create_task(self._run(Follower(call, agent, ledger).follow()))

    @property
    def can_be_joined(self) -> bool:
        is_live = not self.pump.done() and self.ledger.status["state"] not in TERMINAL
        return is_live and self.ledger.is_whole

    def leave(self, inbox: Inbox) -> None:
        self.inboxes.discard(inbox)
        while not inbox.empty():
            inbox.get_nowait()
            inbox.task_done()
        if not self.inboxes:
            self.pump.cancel()

    async def _run(self, batches: Batches) -> None:
        ending: Exception | None = None
        try:
            async with aclosing(batches):
                async for batch in batches:
                    inboxes = list(self.inboxes) if batch else []
                    for inbox in inboxes:
                        # Only the agent's own stream ends at `last`; this one goes on past a pause.
                        inbox.put_nowait([Event(event.kind, dict(event.value)) for event in batch])
                    for inbox in inboxes:
                        await inbox.join()  # the slowest reader sets the pace
        except Exception as error:
            ending = error
        for inbox in self.inboxes:
            inbox.put_nowait(ending)


class Subscriptions:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._feeds: dict[tuple[object, ...], _Feed] = {}

    async def subscribe(self, call: Call, agent: Link) -> Batches:
        # Each subscriber reads the task itself, so that the agent can refuse each one.
        snapshot = await get_task(call, agent, call.params["id"], None)
        refuse_if_finished(snapshot)
        call.acted = True
        key = (call.identity, call.tenant, call.extensions, snapshot["id"])
        feed = self._feeds.get(key)
        if feed is None or not feed.can_be_joined:
            feed = self._feeds[key] = _Feed(call, agent, Ledger(snapshot, self._max_bytes))
        inbox: Inbox = asyncio.Queue()
        feed.inboxes.add(inbox)
        try:
            yield [Event(TASK, tasks.detached(feed.ledger.task))]
            while (batch := await inbox.get()) is not None:
                inbox.task_done()
                if isinstance(batch, Exception):
                    raise batch
                yield batch
        finally:
            feed.leave(inbox)
            if not feed.inboxes and self._feeds.get(key) is feed:
                del self._feeds[key]
