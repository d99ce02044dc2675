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
from a2a_bridge.protocol.hub import TASK, TERMINAL, Batches, Call, Event, Task

# A batch, the error that broke the feed, or None at its end.
Inbox = asyncio.Queue[list[Event] | Exception | None]


class _Feed:
    def __init__(self, agent: Link, ledger: Ledger) -> None:
        self.inboxes: dict[Inbox, Call] = {}
        self._ledger = ledger
        self._pump = asyncio.create_task(self._run(Follower(self._newest, agent, ledger).follow()))

    def snapshot(self) -> Task | None:
        """None if it can no longer be joined."""
        is_live = not self._pump.done() and self._ledger.status["state"] not in TERMINAL
        return self._ledger.snapshot() if is_live else None

    def leave(self, inbox: Inbox) -> None:
        del self.inboxes[inbox]
        while not inbox.empty():
            inbox.get_nowait()
            inbox.task_done()
        if not self.inboxes:
            self._pump.cancel()

    def _newest(self) -> Call:
        """Its credentials are the least likely to have expired."""
        return next(reversed(self.inboxes.values()))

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
        if feed and (shared := feed.snapshot()):
            snapshot = shared
        else:
            feed = self._feeds[key] = _Feed(agent, Ledger(snapshot, self._max_bytes))
        inbox: Inbox = asyncio.Queue()
        feed.inboxes[inbox] = call
        try:
            yield [Event(TASK, snapshot)]
            while (batch := await inbox.get()) is not None:
                inbox.task_done()
                if isinstance(batch, Exception):
                    raise batch
                yield batch
        finally:
            feed.leave(inbox)
            if not feed.inboxes and self._feeds.get(key) is feed:
                del self._feeds[key]
