"""Takes what an agent posts to a relay URL, and puts it in the outbox for the right webhook."""

import asyncio
import re
import time
from contextlib import suppress

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.buffers import BUFFERS
from a2a_bridge.agent.instances import Instances
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Event
from a2a_bridge.protocol.notifications import read_notification
from a2a_bridge.store import RouteIndex
from a2a_bridge.telemetry.deliveries import DeliveryReader, DeliveryRecord
from a2a_bridge.webhooks import matching
from a2a_bridge.webhooks.delivery import Deliveries
from a2a_bridge.webhooks.guard import Guard
from a2a_bridge.webhooks.outbox import Outbox, Post, QueueFull, Revoked
from a2a_bridge.webhooks.queues import MAX_AGE_SECONDS, Lease, Pause, notification_of
from a2a_bridge.webhooks.registrations import Registration, Registrations
from a2a_bridge.webhooks.sender import WebhookSender
from a2a_bridge.webhooks.urls import is_token
from a2a_bridge.webhooks.workers import Workers, retry_delay

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_DRAIN_SECONDS = 2
_LAST_POST_SECONDS = 0.25
_POLL_SECONDS = 0.05
_HELD = "held"


class Relay:
    def __init__(
        self,
        settings: RouteConfig,
        agent: Agent | Instances,
        registrations: Registrations,
        guard: Guard,
        record_delivery: DeliveryReader,
        index: RouteIndex,
    ) -> None:
        name, limits = settings.name, settings.limits
        self.registrations = registrations
        self._route = name
        self._record_delivery = record_delivery
        self._index = index
        self._sender = WebhookSender(guard, settings.timeouts)
        self._deliveries = Deliveries(settings, agent, registrations, self._sender, record_delivery)
        self._posts: set[asyncio.Task[Post]] = set()
        self._has_had_posts = False
        self._workers = Workers(name, registrations.queues, self._step, limits.concurrent_calls)
        self.outbox = Outbox(name, registrations, self._workers, limits.body_bytes)

    async def accept(self, url_token: str, token: str, body: bytes, traceparent: str) -> None:
        """Returns once the notification is stored, and the agent must then be answered at once.

        It is stored even if the agent stops waiting, since the SDKs do not post again.
        """
        task = asyncio.create_task(self._store(url_token, token, body, traceparent))
        BUFFERS.hand_over(task)
        self._has_had_posts = True
        self._posts.add(task)
        task.add_done_callback(self._posts.discard)
        self.outbox.note_answered(await asyncio.shield(task))

    def retire(self) -> None:
        """Leaves the deliveries to the relay that a reload has put in its place."""
        self._workers.stop()

    async def drain(self) -> None:
        """Gives the deliveries under way a moment. What is left stays in the store."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                if self._has_had_posts:  # The JavaScript SDK may post just after it has replied.
                    await asyncio.sleep(_LAST_POST_SECONDS)
                while self._posts or self._workers.running:  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        await asyncio.gather(*self._posts, return_exceptions=True)
        await self._workers.close()
        await self.outbox.close()
        await self._sender.close()

    async def _store(self, url_token: str, token: str, body: bytes, traceparent: str) -> Post:
        token = token if is_token(token) else ""
        own = await self.registrations.by_token(token or url_token)
        if own and url_token not in (own.url_token, own.token):
            own = None
        if not own and (token or not await self.registrations.knows(url_token)):
            raise record_unknown_webhook(self._route, self._record_delivery)
        event = read_notification(body, own.task_id if own else "")
        traceparent = traceparent if _TRACEPARENT.fullmatch(traceparent) else ""
        post = Post.of(notification_of(event, traceparent))
        try:
            if own and not own.task_id:
                await self._index.add_notified(own.tenant, own.owner, event)
            if own is None:
                await self._store_without_token(url_token, event, post)
            elif await matching.bind_to_task(self.registrations, own, event.task_id):
                await self.outbox.accept(own, post)
            else:
                raise Revoked
        except Revoked:
            raise record_unknown_webhook(self._route, self._record_delivery) from None
        except QueueFull:
            record = DeliveryRecord(self._route, "full", time.time(), traceparent=traceparent)
            record.task_id = own.task_id if own else ""
            self._record_delivery(record)
            raise
        self._index.note_notified(event)
        return post

    async def _store_without_token(self, url_token: str, event: Event, post: Post) -> None:
        """The agent may not name a new task until its post is answered, so the post is held."""
        held = (_HELD, url_token, event.task_id)
        # A post must not overtake those that are held already.
        is_behind = await self.registrations.queues.heads.get(held) is not None
        if is_behind or (webhook := await self._match(url_token, event, post.digest, 0)) is None:
            await self.outbox.hold(held, post)
        else:
            await self.outbox.accept(webhook, post)

    async def _match(
        self, url_token: str, event: Event, digest: str, age: float
    ) -> Registration | None:
        found = await matching.match_tokenless_post(self.registrations, url_token, event, age)
        if found is None:
            return None
        if not found:
            raise Revoked
        await self._index.add_notified(found[0].tenant, found[0].owner, event)
        if len(found) == 1:
            return found[0]
        return found[
            await self.registrations.next_copy_index(url_token, event.task_id, digest, len(found))
        ]

    async def _step(self, lease: Lease) -> Pause | None:
        if lease.queue.name[0] == _HELD:
            return await self._pass_on_held(lease)
        return await self._deliveries.step(lease)

    async def _pass_on_held(self, lease: Lease) -> Pause | None:
        notification, _ = await lease.first()
        try:
            if not notification or (age := notification.age) > MAX_AGE_SECONDS:
                raise Revoked
            digest, url_token = Post.of(notification).digest, lease.queue.name[1]
            if (webhook := await self._match(url_token, notification.event, digest, age)) is None:
                return Pause(min(30, max(0.1, age / 20)), follows_failure=False)
            # Its id serves as the digest, so a second hand-over after a crash is a repeat.
            await self.outbox.accept(webhook, Post(notification, notification.id))
        except QueueFull:
            return Pause(retry_delay(lease.head["tries"]), follows_failure=True)
        except Revoked:
            record_unknown_webhook(self._route, self._record_delivery)
        await lease.remove_first(notification)
        return None


def record_unknown_webhook(route: str, record_delivery: DeliveryReader) -> A2AError:
    """Returns the error for the post, the same for an unknown URL as for another task's."""
    record_delivery(DeliveryRecord(route, "unknown", time.time()))
    return errors.NO_SUCH_PATH("There is no such webhook for this task")
