"""Stores notifications, so that they are delivered whatever then happens to this process."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from hashlib import sha256
from time import monotonic
from typing import Any, Self

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Event, Json
from a2a_bridge.store import Name, Write, attempts
from a2a_bridge.webhooks.queues import Head, Notification, Queue, depth, notification_of
from a2a_bridge.webhooks.registrations import Registration, Registrations, Revoked
from a2a_bridge.webhooks.workers import Workers

MAX_DEPTH = 10_000
QUEUE_BYTES_FACTOR = 4  # A queue's bytes are limited to this many times `limits.body_bytes`.
_POLL_SECONDS = 0.02
# The JavaScript 0.3 SDK gives a post up after five seconds, so both waits must fit in that.
_ROOM_SECONDS = 3
_ANSWER_SECONDS = 1
_REPEAT_SECONDS = 600


__all__ = ["Outbox", "Post", "QueueFull", "Revoked"]


class QueueFull(A2AError):
    def __init__(self) -> None:
        super().__init__(errors.OVERLOADED, "Too many notifications already wait for this webhook")


@dataclass
class Post:
    """A notification from the agent, which may post it again if it hears no answer."""

    notification: Notification
    digest: str  # Equal posts have the same one.
    # Until this write is made, an equal post is taken for the agent's retry of this one.
    unanswered_mark_removal: Write | None = None

    @classmethod
    def of(cls, notification: Notification) -> Self:
        return cls(notification, sha256(notification.text.encode()).hexdigest())


class Outbox:
    def __init__(
        self, route: str, registrations: Registrations, workers: Workers, body_bytes: int
    ) -> None:
        self._workers = workers
        self._registrations = registrations
        self._queues = registrations.queues
        self._unanswered = self._queues.encrypted.records("outbox-post", route, _REPEAT_SECONDS)
        self._max_bytes = QUEUE_BYTES_FACTOR * body_bytes
        self._noting: set[asyncio.Task[Any]] = set()

    async def enqueue(
        self, registration: Registration, events: Sequence[Event], also: Sequence[Write] = ()
    ) -> bool:
        """Stores events of the bridge's own making, in one commit with the writes in `also`.

        Returns False, with nothing stored, if a record that `also` replaces has changed. Raises
        `Revoked`, `QueueFull`, or the store's error. A webhook that expects whole tasks gets a
        Task event as it is, and for any other event the bridge reads the task from the agent.
        """
        new = [notification_of(event) for event in events]
        queue, seen = self._queues.named(registration.queue_name), None
        async with queue.lock:
            for _ in attempts():
                own = (await queue.read(*self._registrations.records_of(registration)))[:2]
                before, seen = seen, [one.ciphertext for one in (queue.stored, *own)]
                if seen == before:  # These have not changed, so the conflict lies in another write.
                    break
                if not self._has_room(queue.head, new):
                    raise QueueFull
                if await self._append(
                    queue, registration.fields, new, *registration.unless_revoked(*own), *also
                ):
                    return True
        return False

    async def accept(self, registration: Registration, post: Post) -> None:
        await self._accept(registration.queue_name, registration.fields, post, registration)

    async def hold(self, name: Name, post: Post) -> None:
        """Stores a post whose registration is not known yet."""
        await self._accept(name, {"is_held": True}, post, None)

    def note_answered(self, post: Post) -> None:
        """Call it as the answer leaves. From then on, an equal post is a new notification."""
        if post.unanswered_mark_removal:
            task = asyncio.create_task(self._note(post.unanswered_mark_removal), context=Context())
            self._noting.add(task)
            task.add_done_callback(self._noting.discard)

    async def close(self) -> None:
        await asyncio.gather(*self._noting)

    async def _accept(
        self, name: Name, recipient: Json, post: Post, registration: Registration | None
    ) -> None:
        queue, new, started = self._queues.named(name), [post.notification], monotonic()
        # Reading a registration's other records keeps them from expiring.
        wanted = self._registrations.records_of(registration) if registration else []
        equal, equal_since = b"", started
        while True:
            async with queue.lock:
                for _ in attempts():
                    last, *own = await queue.read((self._unanswered, name), *wanted)
                    conditions = registration.unless_revoked(*own[:2]) if registration else []
                    if last.value == post.digest or not self._has_room(queue.head, new):
                        break
                    mark = self._unanswered.write(name, post.digest)
                    if await self._append(queue, recipient, new, mark, *conditions):
                        post.unanswered_mark_removal = self._unanswered.as_written_by(mark).replace(
                            None
                        )
                        return
            if last.value != post.digest:
                # A webhook that is only slow holds the agent back, as it would with no bridge.
                if monotonic() - started > _ROOM_SECONDS or (queue.head and queue.head["tries"]):
                    raise QueueFull
            elif last.ciphertext != equal:  # The answer to an equal post may be just leaving.
                equal, equal_since = last.ciphertext, monotonic()
            elif monotonic() - equal_since > _ANSWER_SECONDS:  # It never left, so this is a repeat.
                post.unanswered_mark_removal = last.replace(None)
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def _append(
        self, queue: Queue, recipient: Json, new: Sequence[Notification], *others: Write
    ) -> bool:
        holder = "" if queue.head else self._workers.new_holder()
        if (is_done := await queue.append(recipient, new, holder, *others)) and holder:
            self._workers.start(queue, holder)
        return is_done

    def _has_room(self, head: Head | None, new: Sequence[Notification]) -> bool:
        size = sum(len(notification.text) for notification in new)
        return not head or (depth(head) < MAX_DEPTH and head["size"] + size <= self._max_bytes)

    async def _note(self, write: Write) -> None:
        with suppress(A2AError):
            await self._queues.encrypted.commit(write)
