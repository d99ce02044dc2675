"""The outbox's queues, as records in the store. Each change is one compare-and-set.

A queue is a record for each notification, and a head record that says which are waiting and who
is delivering them. The head is in the store's due queue, and exists only while something waits.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict
from uuid import uuid4
from weakref import WeakValueDictionary

from a2a_bridge.protocol import ids, jsontext
from a2a_bridge.protocol.hub import Event, Json
from a2a_bridge.store import EncryptedStore, Name, Records, StoredRecord, Write, attempts

MAX_AGE_SECONDS = 24 * 3600
LEASE_SECONDS = 3
# A notification outlives its last try, so that giving it up can be reported.
_LIFETIME_SECONDS = MAX_AGE_SECONDS + 3600
_DISCARDED_AT_ONCE = 500


class Notification(NamedTuple):
    id: str  # Every try has it as its `webhook-id`.
    accepted_at: float  # The store gives it back as a Decimal.
    traceparent: str
    kind: str
    text: str  # The event stays text, or nesting it here could take it past JSON's limits.

    @property
    def age(self) -> float:
        return time.time() - float(self.accepted_at)

    @property
    def event(self) -> Event:
        return Event(self.kind, jsontext.loads_unlimited(self.text.encode()))


class Head(TypedDict):
    name: list[str]
    id: str  # It tells this queue's notifications from those of an earlier one of the same name.
    recipient: Json | None  # None once the webhook is deleted.
    first: int
    end: int
    size: int
    tries: int  # These are the failed tries at the first notification.
    deferrals: int  # This is how often that notification was put off untried.
    holder: str  # This names the lease, and is blank between tries.


class Pause(NamedTuple):
    """The wait before a queue's first notification is taken up again."""

    seconds: float
    follows_failure: bool  # Otherwise the bridge has put it off, and the webhook is not to blame.


class Backlog(NamedTuple):
    """A route's undelivered notifications, on all replicas."""

    depth: int
    oldest_seconds: float


class LeaseLost(Exception):
    """Another replica has taken the queue over, or its webhook was deleted."""


class Queues:
    def __init__(self, encrypted: EncryptedStore, route: str) -> None:
        self.encrypted = encrypted
        self.heads = encrypted.records("outbox-head", route, _LIFETIME_SECONDS)
        self.entries = encrypted.records("outbox", route, _LIFETIME_SECONDS)
        self._in_use: WeakValueDictionary[Name, Queue] = WeakValueDictionary()

    def named(self, name: Name) -> "Queue":
        if (queue := self._in_use.get(name)) is None:
            queue = self._in_use[name] = Queue(self, name)
        return queue

    async def backlog(self) -> Backlog:
        depth, expires_in = await self.entries.bucket_stats()
        return Backlog(depth, max(0.0, _LIFETIME_SECONDS - expires_in) if depth else 0.0)


class Queue:
    """Its users in one process take turns, so that only replicas conflict with each other."""

    stored: StoredRecord  # This is the head as the process last saw it.

    def __init__(self, queues: Queues, name: Name) -> None:
        self.queues = queues
        self.name = name
        self.lock = asyncio.Lock()

    @property
    def head(self) -> Head | None:
        head: Head | None = self.stored.value
        return head

    async def read(self, *others: tuple[Records, Name]) -> list[StoredRecord]:
        """Reads the head, and other records in the same round trip."""
        self.stored, *found = await self.queues.encrypted.read(
            (self.queues.heads, self.name), *others
        )
        return found

    async def commit(self, head: Head | None, due_in: float | None, *others: Write) -> bool:
        write = self.stored.replace(head, due_in=due_in)
        if is_done := await self.queues.encrypted.commit(write, *others):
            self.stored = self.queues.heads.as_written_by(write)
        return is_done

    async def append(
        self, recipient: Json, new: Sequence[Notification], holder: str, *others: Write
    ) -> bool:
        """A queue that was empty starts out leased to `holder`, or due if that is blank."""
        due_in = None if self.head else LEASE_SECONDS if holder else 0
        head = self.head.copy() if self.head else _new_head(self.name, holder)
        entries = [
            self.queues.entries.write(_entry(head, head["end"] + offset), list(notification))
            for offset, notification in enumerate(new)
        ]
        head["recipient"] = recipient
        head["end"] += len(new)
        head["size"] += sum(len(notification.text) for notification in new)
        return await self.commit(head, due_in, *entries, *others)


class Lease:
    """The sole right to take notifications from a queue. It runs out unless it is renewed."""

    def __init__(self, queue: Queue, holder: str) -> None:
        self.queue = queue
        self.holder = holder

    @property
    def head(self) -> Head:
        head = self.queue.head
        if head is None or head["holder"] != self.holder:
            raise LeaseLost
        return head

    async def take_over(self, due: StoredRecord, holder: str) -> None:
        """Turns the lease that the store has just given into one that others can see."""
        async with self.queue.lock:
            self.queue.stored = due
        await self._change(lambda head: head | {"holder": holder}, LEASE_SECONDS)
        self.holder = holder

    async def first(
        self, *others: tuple[Records, Name]
    ) -> tuple[Notification | None, list[StoredRecord]]:
        """Also reads the other records. A notification is None if the store has let it expire."""
        head, entries = self.head, self.queue.queues.entries
        async with self.queue.lock:
            entry, *found = await self.queue.read((entries, _entry(head, head["first"])), *others)
        if self.head["first"] != head["first"]:
            raise LeaseLost
        return entry.value and Notification(*entry.value), found

    async def renew(self, *others: Write, after: float = 0) -> None:
        """`after` is the time until the next renewal."""
        await self._change(lambda head: head, after + LEASE_SECONDS, *others)

    async def release(self, pause: Pause) -> None:
        """Gives the lease up, and counts the try or the deferral."""

        def released(head: Head) -> Head:
            if pause.follows_failure:
                return head | {"holder": "", "tries": head["tries"] + 1}
            return head | {"holder": "", "deferrals": head["deferrals"] + 1}

        await self._change(released, pause.seconds)

    async def remove_first(self, notification: Notification | None, *others: Write) -> None:
        await self._remove(1, len(notification.text) if notification else 0, *others)

    async def discard(self) -> None:
        """Removes some of what waits for a deleted webhook."""
        await self._remove(min(_DISCARDED_AT_ONCE, depth(self.head)), 0)

    async def _remove(self, count: int, size: int, *others: Write) -> None:
        def shortened(head: Head) -> Head | None:
            rest = head | {"first": head["first"] + count, "size": head["size"] - size}
            return rest | {"tries": 0, "deferrals": 0} if depth(rest) else None

        head, entries = self.head, self.queue.queues.entries
        removals = [entries.write(_entry(head, head["first"] + n), None) for n in range(count)]
        await self._change(shortened, LEASE_SECONDS, *removals, *others)

    async def _change(
        self, change: Callable[[Head], Head | None], due_in: float, *others: Write
    ) -> None:
        async with self.queue.lock:
            first = self.head["first"]
            for _ in attempts():
                if await self.queue.commit(change(self.head), due_in, *others):
                    return
                await self.queue.read()
                if self.head["first"] != first:  # The commit was made, and its answer was lost.
                    return


def notification_of(event: Event, traceparent: str = "") -> Notification:
    text = jsontext.dumps(event.value).decode()
    return Notification(str(uuid4()), time.time(), traceparent, event.kind, text)


def depth(head: Head) -> int:
    return head["end"] - head["first"]


def readdressed(stored: StoredRecord, recipient: Json | None) -> list[Write]:
    """The writes that send what waits to a config's replacement, or to nobody.

    The new recipient is tried at once, but not while a try at the old one is under way.
    """
    if (head := stored.value) is None:
        # A post that starts the queue meanwhile must not be missed.
        return [stored.require_unchanged()]
    holder = head["holder"] if recipient else ""
    changed = head | {"recipient": recipient, "holder": holder, "tries": 0}
    return [stored.replace(changed, due_in=None if holder else 0)]


def _new_head(name: Name, holder: str) -> Head:
    return Head(
        name=list(name),
        id=ids.fresh(),
        recipient=None,
        first=0,
        end=0,
        size=0,
        tries=0,
        deferrals=0,
        holder=holder,
    )


def _entry(head: Head, position: int) -> Name:
    return head["id"], str(position)
