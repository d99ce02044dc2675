"""Turns what an agent posts to a relay URL into a delivery in the caller's version."""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from traceback import format_exception

import structlog

from a2a_bridge.agent import Agent
from a2a_bridge.protocol import dialects, errors, ids, jsontext, tasks
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import (
    ALL_HISTORY,
    TASK,
    TERMINAL,
    Call,
    Event,
    Operation,
    Task,
)
from a2a_bridge.protocol.notifications import read_notification
from a2a_bridge.webhooks.courier import Courier
from a2a_bridge.webhooks.registry import MAX_KEPT_BYTES, Registration, Registry
from a2a_bridge.webhooks.urls import conceal

log = structlog.get_logger()

_FETCH_SECONDS = 1.5
_MAX_QUEUED = 100
_MAX_REMEMBERED = 50


@dataclass
class _Delivery:
    """One that the agent was not told had succeeded, and may therefore post again."""

    digest: int  # of what the agent posted
    payload: bytes


class Relay:
    def __init__(
        self, route: str, agent: Agent, registry: Registry, courier: Courier, outcomes: Counter[str]
    ) -> None:
        self.deliveries: set[asyncio.Task[None]] = set()
        self._route = route
        self._agent = agent
        self._registry = registry
        self._courier = courier
        self._outcomes = outcomes
        self._turns: dict[str, asyncio.Lock] = {}
        self._queued: Counter[str] = Counter()
        self._unheard: dict[str, _Delivery] = {}

    def accept(self, token: str, body: bytes, patience: float) -> asyncio.Task[None]:
        """Starts a delivery, which goes on after the seconds for which the agent waits."""
        if self._queued[token] >= _MAX_QUEUED:
            raise errors.OVERLOADED(f"{_MAX_QUEUED} notifications already wait for this webhook")
        self._queued[token] += 1
        delivery = asyncio.create_task(self._in_turn(token, body, monotonic() + patience))
        self.deliveries.add(delivery)
        delivery.add_done_callback(self._finished)
        return delivery

    def _finished(self, delivery: asyncio.Task[None]) -> None:
        self.deliveries.discard(delivery)
        error = None if delivery.cancelled() else delivery.exception()
        if error and not isinstance(error, A2AError):
            trace = "".join(format_exception(error))  # with no local variables
            log.error("a delivery failed unexpectedly", route=self._route, exception=trace)

    async def _in_turn(self, token: str, body: bytes, answer_by: float) -> None:
        """A webhook gets its notifications in the order in which they came."""
        try:
            async with self._turns.setdefault(token, asyncio.Lock()):
                await self._deliver(token, body, answer_by)
        finally:
            self._queued[token] -= 1
            if not self._queued[token]:
                del self._queued[token], self._turns[token]

    async def _deliver(self, token: str, body: bytes, answer_by: float) -> None:
        registration, event = await self._admit(token, body)
        dialect, latest = dialects.BY_NAME[registration.dialect], self._unheard.pop(token, None)
        if latest and latest.digest == hash(body):
            payload = latest.payload  # folding it again would double a chunk
        else:
            if dialect.traits.notifies_whole_tasks:
                event = Event(TASK, await self._whole_task(registration, event))
                event.value["id"] = registration.alias or event.value["id"]
            payload = conceal(jsontext.dumps(dialect.write_event(event)))
        outcome = await self._courier.deliver(
            registration.config, payload, dialect.webhook_content_type
        )
        if outcome != "delivered" or monotonic() > answer_by:
            self._remember(token, _Delivery(hash(body), payload))
        self._outcomes[outcome] += 1
        log.info("webhook", route=self._route, version=dialect.version, outcome=outcome)
        if outcome != "delivered":
            raise errors.AGENT_FAILED(f"The webhook was not reached: {outcome}")

    def _remember(self, token: str, delivery: _Delivery) -> None:
        if len(delivery.payload) <= MAX_KEPT_BYTES:
            self._unheard[token] = delivery
        if len(self._unheard) > _MAX_REMEMBERED:
            del self._unheard[next(iter(self._unheard))]

    async def _admit(self, token: str, body: bytes) -> tuple[Registration, Event]:
        """An unknown URL and another task's notification get the same answer."""
        not_here = errors.NO_SUCH_PATH("There is no such webhook for this task")
        registration = await self._registry.by_token(token)
        if registration is None:
            raise not_here
        event = read_notification(body, registration.task_id)
        if event.task_id and not registration.task_id:
            await self._registry.confirm(registration, event.task_id)
        if event.task_id not in ("", registration.task_id):
            raise not_here
        await self._registry.keep_alive(registration)
        return registration, event

    async def _whole_task(self, registration: Registration, event: Event) -> Task:
        """The agent's own task where it can be had; the updates are folded in case it cannot."""
        if not registration.task_id:
            return tasks.from_message(event.value)
        context_id = event.value.get("contextId") or ids.context_of(registration.task_id)
        folded = await self._registry.kept_task(registration)
        folded = folded or tasks.blank(registration.task_id, context_id)
        tasks.apply(folded, event)
        if folded["status"]["state"] in TERMINAL:
            await self._registry.drop_task(registration)
        else:
            await self._registry.keep_task(registration, folded)
        fetched = None if event.kind == TASK else await self._fetch(registration)
        if fetched and "status" in event.value and _lags(fetched, folded):
            fetched["status"] = folded["status"]
        return fetched or folded

    async def _fetch(self, registration: Registration) -> Task | None:
        params = {"id": registration.task_id, "historyLength": ALL_HISTORY}
        with suppress(A2AError, TimeoutError):
            async with asyncio.timeout(_FETCH_SECONDS):
                link = await self._agent.link()
                call = Call(Operation.GET, params, link.traits, tenant=registration.tenant)
                task: Task = await link.ask(call)
                return task
        return None


def _lags(fetched: Task, notified: Task) -> bool:
    """An agent may notify before it has saved."""
    is_ahead = tasks.is_older(notified["status"], fetched["status"])
    return not is_ahead and fetched["status"]["state"] not in TERMINAL
