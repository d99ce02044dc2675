"""Subscriptions that open with a snapshot. Those with the same credentials share one feed.

Sharing gives them the same updates, and gives a late one the feed's own fold as its snapshot:
by then the agent's stored task may hold doubled chunks.
"""

import asyncio
from collections.abc import Hashable
from contextlib import aclosing
from contextvars import Context

from multidict import CIMultiDict

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.guarantees.following import SETTLE_SECONDS, Follower
from a2a_bridge.guarantees.reads import get_task, pauses
from a2a_bridge.guarantees.sending import refuse_if_finished
from a2a_bridge.guarantees.sent import SentEvents
from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.hub import TASK, TERMINAL, Batches, Call, Event, Task
from a2a_bridge.protocol.vocabulary import ENUMS

# Any other header may be a credential, whatever the card says.
_NO_CREDENTIALS = {"accept", "content-type", "idempotency-key", "traceparent", "tracestate"}
_EXTENSION_HEADERS = {name.lower() for name in ENUMS.extension_headers.values()}


class _Inbox:
    """What one subscriber has yet to read. Batches wait as JSON, whose size is exact."""

    def __init__(self, call: Call, max_bytes: int) -> None:
        self.call = call
        # A batch, the error that ends the subscription, or None at the task's end.
        self.items: asyncio.Queue[bytes | Exception | None] = asyncio.Queue()
        self.bytes_left = max_bytes
        self.has_overflowed = False

    def put(self, batch: bytes) -> None:
        if self.has_overflowed:
            return
        if len(batch) > self.bytes_left and not self.items.empty():
            self.has_overflowed, self.items = True, asyncio.Queue()
            reason = "This subscriber fell more than limits.body_bytes behind. Subscribe again"
            self.items.put_nowait(errors.OVERLOADED(reason))
        else:
            self.bytes_left -= len(batch)
            self.items.put_nowait(batch)


class _Feed:
    def __init__(self, agent: AgentClient, sent: SentEvents) -> None:
        self.inboxes: list[_Inbox] = []
        self._sent = sent
        self._follower = Follower(self._newest, agent, sent)
        self._is_wanted = asyncio.Event()
        self._reader = asyncio.create_task(self._run(), context=Context())
        self.extensions = asyncio.create_task(self._activated_extensions())

    def snapshot(self) -> Task | None:
        """None if it can no longer be joined."""
        is_live = not self._reader.done() and self._sent.status["state"] not in TERMINAL
        return self._sent.snapshot() if is_live else None

    async def read(self, inbox: _Inbox) -> list[Event] | None:
        if inbox.items.empty():
            self._is_wanted.set()
        batch = await inbox.items.get()
        if isinstance(batch, Exception):
            raise batch
        if batch is None:
            return None
        inbox.bytes_left += len(batch)
        # Only the agent's own stream ends at `last`; this one goes on past a pause.
        return [Event(kind, value) for kind, value in jsontext.loads(batch)]

    def leave(self, inbox: _Inbox) -> None:
        self.inboxes.remove(inbox)
        if not self.inboxes:
            self._reader.cancel()
            self.extensions.cancel()

    def _newest(self) -> Call:
        return self.inboxes[-1].call

    async def _run(self) -> None:
        ending: Exception | None = None
        try:
            async with aclosing(self._follower.follow()) as batches:
                async for events in batches:
                    if events:
                        batch = jsontext.dumps([[event.kind, event.value] for event in events])
                        for inbox in self.inboxes:
                            inbox.put(batch)
                        self._is_wanted.clear()
                        await self._is_wanted.wait()  # the fastest reader sets the pace
        except Exception as error:
            ending = error
        for inbox in self.inboxes:
            inbox.items.put_nowait(ending)

    async def _activated_extensions(self) -> CIMultiDict[str]:
        """The wait is short, since an agent may hold its headers back until it has an event."""
        waited, backoff = 0.0, pauses(0.002)
        while True:
            call = self._follower.subscription
            headers = (call and call.reply_headers) or {}
            if headers or self._reader.done() or waited >= SETTLE_SECONDS:
                return CIMultiDict(
                    [pair for pair in headers.items() if pair[0].lower() in _EXTENSION_HEADERS]
                )
            await asyncio.sleep(pause := next(backoff))
            waited += pause


class Subscriptions:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._feeds: dict[Hashable, _Feed] = {}

    async def subscribe(self, call: Call, agent: AgentClient) -> Batches:
        key = _credentials(call), call.params["id"]
        # Each subscriber reads the task itself, so that the agent can refuse each one.
        snapshot = await get_task(call, agent, call.params["id"], None)
        refuse_if_finished(snapshot)
        call.is_accepted = True
        feed = self._feeds.get(key)
        if feed and (shared := feed.snapshot()):
            snapshot = shared
        else:
            feed = self._feeds[key] = _Feed(agent, SentEvents(snapshot, self._max_bytes))
        inbox = _Inbox(call, self._max_bytes)
        feed.inboxes.append(inbox)
        try:
            call.reply_headers = await asyncio.shield(feed.extensions)
            yield [Event(TASK, snapshot)]
            while (batch := await feed.read(inbox)) is not None:
                yield batch
        finally:
            feed.leave(inbox)
            if not feed.inboxes and self._feeds.get(key) is feed:
                del self._feeds[key]


def _credentials(call: Call) -> Hashable:
    """All that the agent could tell two callers apart by."""
    headers = sorted((name.lower(), text) for name, text in call.headers.items())
    shown = tuple(header for header in headers if header[0] not in _NO_CREDENTIALS)
    return call.identity, call.tenant, call.query, shown
