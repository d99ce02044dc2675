"""One try at the first notification in a webhook's queue.

The folded task is stored in the commit that removes the notification. So however often a try is
repeated, and on whichever replica, each notification is folded once.
"""

import asyncio
import time
from collections import Counter
from contextlib import suppress

from yarl import URL

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.buffers import BUFFERS, SMALL_BYTES
from a2a_bridge.agent.instances import Instances, client_for_task
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import ids, jsontext, registry, tasks
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import TASK, Call, Event, Operation, Task
from a2a_bridge.protocol.losses import count_loss
from a2a_bridge.store import StoredRecord, Write
from a2a_bridge.telemetry.deliveries import DeliveryReader, DeliveryRecord, Outcome
from a2a_bridge.webhooks import folding, progress
from a2a_bridge.webhooks.queues import MAX_AGE_SECONDS, Lease, Notification, Pause, depth
from a2a_bridge.webhooks.registrations import Registration, Registrations
from a2a_bridge.webhooks.sender import WebhookSender
from a2a_bridge.webhooks.urls import conceal
from a2a_bridge.webhooks.workers import deferral, retry_delay

# One URL that hangs, with many tasks behind it, must not take every worker and socket.
MAX_TRIES_AT_ONE_URL = 200
_FETCH_SECONDS = 1.5
_FIRST_RENEWAL_SECONDS = 0.5
_LONGEST_RENEWAL_SECONDS = 4


class Deliveries:
    def __init__(
        self,
        settings: RouteConfig,
        agent: Agent | Instances,
        registrations: Registrations,
        sender: WebhookSender,
        record_delivery: DeliveryReader,
    ) -> None:
        self._route = settings.name
        self._body_bytes = settings.limits.body_bytes
        self._agent = agent
        self._registrations = registrations
        self._sender = sender
        self._record_delivery = record_delivery
        self._under_way: Counter[str] = Counter()  # The keys are the webhooks' URLs.

    async def step(self, lease: Lease) -> Pause | None:
        """Returns the pause before the next try, or None if the notification is done with."""
        webhook = Registration(**lease.head["recipient"] or {})
        url = webhook.config["url"]
        if self._under_way[url] >= MAX_TRIES_AT_ONE_URL:
            return deferral(lease)
        self._under_way[url] += 1
        try:
            return await self._try(lease, webhook)
        finally:
            self._under_way[url] -= 1
            if not self._under_way[url]:
                del self._under_way[url]

    async def _try(self, lease: Lease, webhook: Registration) -> Pause | None:
        name, records, started = webhook.queue_name, self._registrations, time.time()
        notification, (folded_record, fetched_record) = await lease.first(
            (records.folded, name), (records.fetched, name)
        )
        record = self._new_record(lease, webhook, notification)
        writes: list[Write] = []
        if notification:
            stored_size = len(folded_record.ciphertext) + len(fetched_record.ciphertext)
            size = len(notification.text) + stored_size
            size = size if size > SMALL_BYTES else 0
            # It can wait in the store, where it takes none of `limits.buffered_bytes`.
            if size and BUFFERS.used and 0 < BUFFERS.limit < BUFFERS.used + size:
                return deferral(lease)
            with BUFFERS.holding(size):
                event, writes = await self._event_for(
                    lease, webhook, notification, folded_record, fetched_record
                )
                if event is None:
                    record.outcome = "late"
                elif notification.age < MAX_AGE_SECONDS:
                    result = await self._post(lease, webhook, notification, event)
                    record.outcome, record.cause = result
        record.ended_at = time.time()
        record.seconds = record.ended_at - started
        self._record_delivery(record)
        if record.outcome == "failed":
            return Pause(retry_delay(lease.head["tries"]), follows_failure=True)
        await lease.remove_first(notification, *writes)
        return None

    async def _event_for(
        self,
        lease: Lease,
        webhook: Registration,
        notification: Notification,
        folded_record: StoredRecord,
        fetched_record: StoredRecord,
    ) -> tuple[Event | None, list[Write]]:
        """Returns what to post, unless it is late and adds nothing, and what to store after it."""
        event = notification.event
        wants_task = registry.DIALECTS[webhook.dialect].traits.notifies_whole_tasks
        if not webhook.task_id:
            return Event(TASK, tasks.from_message(event.value)) if wants_task else event, []
        before = _task_in(folded_record, webhook.task_id)
        is_late = before is not None and progress.is_late(event, before)
        task = folding.folded(before, event, webhook.task_id)
        if is_late and task == before:
            return None, []
        to_keep = folding.within_limits(task, self._body_bytes)
        writes = [self._registrations.folded.write(webhook.queue_name, to_keep)]
        if wants_task or is_late or event.kind == TASK:
            task = await self._whole_task(
                lease, webhook, notification.id, event, task, fetched_record
            )
            if folding.is_truncated(task):
                count_loss("webhook.task")
            event = Event(TASK, task)
        return event, writes

    async def _whole_task(
        self,
        lease: Lease,
        webhook: Registration,
        notification_id: str,
        event: Event,
        folded: Task,
        fetched_record: StoredRecord,
    ) -> Task:
        shown_with, shown = fetched_record.value or ("", "")
        earlier: Task | None = jsontext.loads_unlimited(shown.encode()) if shown else None
        if earlier and shown_with == notification_id:
            return earlier
        known = progress.merged_with_seen(folded, earlier) if earlier else folded
        # A read shows only the task's present state, so a backlog is served from the folded task,
        # which has each status in turn. A read is still needed if that may lack an early chunk.
        must_read = depth(lease.head) == 1 or folding.is_truncated(folded)
        may_lack = (
            not progress.artifacts_are_consistent(folded, earlier)
            if earlier
            else "artifacts" in folded
        )
        if event.kind == TASK or not (must_read or may_lack):
            return known
        fetched = await self._fetch(webhook)
        if not fetched or (not must_read and progress.artifacts_are_consistent(known, fetched)):
            return known
        task = folding.merge_fetched_and_folded(fetched, folded, event)
        if earlier and progress.is_behind(task["status"], earlier["status"]):
            task = progress.caught_up(task, earlier)
        # The webhook may get it though this process dies, and must then get nothing older.
        text = jsontext.dumps(folding.within_limits(task, self._body_bytes)).decode()
        await lease.renew(
            self._registrations.fetched.write(webhook.queue_name, [notification_id, text])
        )
        return task

    async def _fetch(self, webhook: Registration) -> Task | None:
        params = {"id": webhook.task_id}
        with suppress(A2AError, TimeoutError):
            async with asyncio.timeout(_FETCH_SECONDS):
                client = await self._agent.client_for(None, None)
                call = Call(Operation.GET, params, client.traits, tenant=webhook.tenant)
                client = await client_for_task(self._agent, call, webhook.task_id)
                task: Task = await client.ask(call)
                return task
        return None

    async def _post(
        self, lease: Lease, webhook: Registration, notification: Notification, event: Event
    ) -> tuple[Outcome, str]:
        """Keeps the lease meanwhile. If that is lost, the post is broken off."""
        dialect = registry.DIALECTS[webhook.dialect]
        if event.kind == TASK:
            event.value["id"] = webhook.alias or event.value["id"]
        body = conceal(jsontext.dumps(dialect.write_event(event)))
        headers = {"Content-Type": dialect.webhook_content_type, "webhook-id": notification.id}
        post = asyncio.create_task(self._sender.post(webhook.config, body, headers))
        try:
            pause = _FIRST_RENEWAL_SECONDS
            while not (await asyncio.wait([post], timeout=pause))[0]:
                # Renewals grow rarer, so that many webhooks that hang cost the store little.
                pause = min(2 * pause, _LONGEST_RENEWAL_SECONDS)
                with suppress(A2AError):
                    await lease.renew(after=pause)
            return post.result()
        finally:
            post.cancel()

    def _new_record(
        self, lease: Lease, webhook: Registration, notification: Notification | None
    ) -> DeliveryRecord:
        """It says `expired` until a try is made."""
        return DeliveryRecord(
            self._route,
            "expired",
            ended_at=0,
            task_id=webhook.task_id,
            version=registry.DIALECTS[webhook.dialect].version,
            host=URL(webhook.config["url"]).host or "",
            webhook_id=notification.id if notification else "",
            attempt=lease.head["tries"] + 1,
            traceparent=notification.traceparent if notification else "",
        )


def _task_in(folded_record: StoredRecord, task_id: str) -> Task | None:
    try:
        task: Task | None = folded_record.value
    except Malformed:  # Folding has nested a part past JSON's limit.
        return folding.truncated(tasks.blank(task_id, ids.context_of(task_id)))
    return task if task and task["id"] == task_id else None
