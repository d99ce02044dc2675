"""The tasks that are read on behalf of webhooks, on an agent that sends no notifications.

A task's watch is one encrypted record in the store's due queue, so any replica may make the next
read. It holds a follower for each webhook, and the credentials to read with until the task ends.
A follower moves on in the same commit that puts its events in the outbox. So whenever a process
dies, and however many read at once, each event is stored exactly once.
"""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from contextvars import Context
from copy import deepcopy
from dataclasses import asdict, replace
from math import inf
from traceback import format_exception
from typing import Any, TypedDict

import structlog
from multidict import CIMultiDict

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.instances import Instances, client_for_task
from a2a_bridge.config import RouteConfig
from a2a_bridge.guarantees.follower import Follower, TaskSnapshot
from a2a_bridge.guarantees.polling import Credentials
from a2a_bridge.guarantees.reads import DENIED, LONGEST_PAUSE, TaskReader
from a2a_bridge.protocol import errors, ids, jsontext, tasks
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.fields import PARKING_KEY
from a2a_bridge.protocol.hub import TASK, TERMINAL, WORKING, Call, Event, Json, Operation, Traits
from a2a_bridge.store import StoredRecord
from a2a_bridge.webhooks.outbox import Outbox, QueueFull, Revoked
from a2a_bridge.webhooks.registrations import Registration, Registrations

log = structlog.get_logger()

# A read that takes longer may be made twice, and only one of the two counts.
_LEASE_SECONDS = 5
_MAX_AT_ONCE = 100
_REFUSALS = (errors.TASK_NOT_FOUND, *DENIED, *errors.NOT_OFFERED)
_WATCH_TRAITS = Traits(webhook_dialect="", has_1_0_history_length=True)


class WatchedWebhook(TypedDict):
    registration: Json
    wants_task: bool  # Its version has whole tasks for notifications.
    follower: Json
    credentials: Json | None  # They are dropped when there is nothing more to read.
    refused_at: float | None


class Watch(TypedDict):
    task_id: str
    context_id: str
    content_digest: str  # It is that of the latest read.
    changed_at: float
    webhooks: dict[str, WatchedWebhook]  # The keys are the ids of their configs.


def watch_interval(quiet_seconds: float) -> float:
    """No caller is waiting on a connection, so a task that has long been at rest is read rarely."""
    return max(0.2, min(quiet_seconds / 4, LONGEST_PAUSE), min(quiet_seconds / 60, 30))


class Watches:
    def __init__(
        self,
        route: RouteConfig,
        retention: float,
        registrations: Registrations,
        agent: Agent | Instances,
        outbox: Outbox,
    ) -> None:
        self.encrypted = encrypted = registrations.queues.encrypted
        self.records = encrypted.records("watch", route.name)
        self._route = route
        self._registrations = registrations
        self._retention = retention
        self._agent = agent
        self._outbox = outbox
        self._is_due = asyncio.Event()
        self._reading = 0
        self._running: set[asyncio.Task[None]] = set()
        self._stop_looking = encrypted.notify_when_due(self.records, self._is_due)
        self._leasing = self.start(self._keep_leasing())

    def wake(self) -> None:
        self._is_due.set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Runs work that outlives the call which began it."""
        task = asyncio.create_task(work, context=Context())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def retire(self) -> None:
        """Leaves the reads to the route that a reload has put in its place."""
        self._stop_looking()
        self._leasing.cancel()

    async def close(self) -> None:
        self.retire()
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def notify(
        self, stored: StoredRecord, config_id: str, read: TaskSnapshot
    ) -> StoredRecord | None:
        """Stores what one webhook has not had. None if another writer has changed the watch."""
        watch: Watch = deepcopy(stored.value)
        webhook = watch["webhooks"][config_id]
        follower = Follower(**webhook["follower"])
        events = follower.catch_up(read)
        webhook["follower"], webhook["refused_at"] = asdict(follower), None
        if follower.state in TERMINAL:
            webhook["credentials"] = None
        if read.content_digest != watch["content_digest"]:
            watch["content_digest"], watch["changed_at"] = read.content_digest, time.time()
        watch["context_id"] = read.task["contextId"]
        if events and webhook["wants_task"]:
            events = [Event(TASK, read.task)]
        return await self._save(stored, watch, config_id, events)

    async def _keep_leasing(self) -> None:
        while await self._is_due.wait():
            self._is_due.clear()
            with suppress(A2AError):
                if (room := _MAX_AT_ONCE - self._reading) > 0:
                    for stored in await self.records.lease_due(room, _LEASE_SECONDS):
                        self._reading += 1
                        self.start(self._work(stored))

    async def _work(self, stored: StoredRecord) -> None:
        """After a fault the lease runs out, and the watch is taken up again."""
        try:
            if stored.value:
                await self._step(stored)
        except A2AError:
            pass
        except Exception as error:
            trace = "".join(format_exception(error))  # This form shows no local variables.
            log.error("a watch failed unexpectedly", route=self._route.name, exception=trace)
        if self._reading == _MAX_AT_ONCE:  # Others may be due, and have found no room.
            self.wake()
        self._reading -= 1

    async def _step(self, stored: StoredRecord) -> None:
        """Reads the task once for each set of credentials, and schedules the next read.

        It stops if another writer has changed the watch, since that one has scheduled it.
        """
        await self._renew_registrations(stored.value)
        outcomes: dict[bytes, TaskSnapshot | A2AError] = {}
        for config_id, webhook in stored.value["webhooks"].items():
            if credentials := webhook["credentials"]:
                if (key := jsontext.dumps(credentials)) not in outcomes:
                    outcomes[key] = await self._read(stored.value, Credentials(**credentials))
                if not (latest := await self._act_on(stored, config_id, outcomes[key])):
                    return
                stored = latest
        watch: Watch = stored.value
        is_live = any(webhook["credentials"] for webhook in watch["webhooks"].values())
        pause = watch_interval(time.time() - float(watch["changed_at"])) if is_live else inf
        if await self.encrypted.commit(stored.replace(watch, due_in=pause)) and is_live:
            # The margin is for the store's clock, which Redis keeps in whole milliseconds.
            asyncio.get_running_loop().call_later(pause + 0.005, self.wake)

    async def _renew_registrations(self, watch: Watch) -> None:
        """Reading them keeps them from expiring while their task is at rest."""
        found = (Registration(**one["registration"]) for one in watch["webhooks"].values())
        await self.encrypted.read(*(self._registrations.records_of(one)[0] for one in found))

    async def _read(self, watch: Watch, shown: Credentials) -> TaskSnapshot | A2AError:
        headers = CIMultiDict(shown.headers)
        call = Call(
            Operation.GET, {}, _WATCH_TRAITS, headers, shown.query, shown.identity, shown.tenant
        )
        try:
            if isinstance(self._agent, Agent):  # It may show its version only to a caller.
                client = await self._agent.client_for(None, call)
            else:
                client = await client_for_task(self._agent, call, watch["task_id"])
            reader = TaskReader(call, client, watch["task_id"])
            reader.context_id = watch["context_id"]
            task = await reader.poll()
            if reader.failure and reader.failure.kind is not errors.INVALID_PARAMS:
                return reader.failure
            return TaskSnapshot(task or await reader.read())
        except A2AError as error:
            return error.with_traceback(None)

    async def _act_on(
        self, stored: StoredRecord, config_id: str, outcome: TaskSnapshot | A2AError
    ) -> StoredRecord | None:
        now, watch = time.time(), stored.value
        is_news = (
            isinstance(outcome, TaskSnapshot) and outcome.content_digest != watch["content_digest"]
        )
        if not is_news and now - float(watch["changed_at"]) > self._retention:
            return await self._give_up(stored, config_id, "The task has not changed for too long")
        if isinstance(outcome, TaskSnapshot):
            return await self.notify(stored, config_id, outcome)
        if outcome.kind not in _REFUSALS:
            return stored
        webhook: WatchedWebhook = watch["webhooks"][config_id]
        # Another worker of the agent may know the task, and a refusal may be its issuer's outage.
        since = webhook["refused_at"] = float(webhook["refused_at"] or now)
        if now - since < self._route.timeouts.request:
            return stored
        reason = f"The agent refuses to show the task ({outcome.kind.name})"
        return await self._give_up(stored, config_id, reason)

    async def _give_up(
        self, stored: StoredRecord, config_id: str, reason: str
    ) -> StoredRecord | None:
        """The webhook is told, or its owner would wait for ever."""
        watch: Watch = deepcopy(stored.value)
        webhook, task_id = watch["webhooks"][config_id], watch["task_id"]
        task = tasks.blank(task_id, watch["context_id"] or ids.context_of(task_id))
        event = tasks.status_update(task, {"state": webhook["follower"]["state"] or WORKING})
        event.value["metadata"] = {PARKING_KEY: {"unreadable": reason}}
        follower = Follower(**webhook["follower"])
        follower.note(event)
        webhook["follower"], webhook["credentials"] = asdict(follower), None
        log.warning("a watch has ended", route=self._route.name, task_id=task_id, cause=reason)
        return await self._save(stored, watch, config_id, [event])

    async def _save(
        self, stored: StoredRecord, watch: Watch, config_id: str, events: list[Event]
    ) -> StoredRecord | None:
        """With no events, the watch is changed only in memory, until the step's last commit."""
        registration = Registration(**watch["webhooks"][config_id]["registration"])
        try:
            if events:
                write = stored.replace(watch)
                is_done = await self._outbox.enqueue(registration, events, [write])
                return self.records.as_written_by(write) if is_done else None
        except QueueFull:  # Its follower stays where it is, and catches up when there is room.
            return stored
        except Revoked:
            del watch["webhooks"][config_id]
        unsaved = replace(stored)
        unsaved.value = watch
        return unsaved
