"""Sends each call through the promises that it needs."""

from collections.abc import Awaitable
from contextlib import aclosing
from dataclasses import dataclass
from time import monotonic
from typing import Any

from a2a_bridge.agent import Link
from a2a_bridge.config import RouteConfig
from a2a_bridge.guarantees import sending
from a2a_bridge.guarantees.listing import Listing
from a2a_bridge.guarantees.push import PushConfigs
from a2a_bridge.guarantees.reads import trimmed
from a2a_bridge.guarantees.streams import FinalLast, TaskFirst
from a2a_bridge.guarantees.subscribing import Subscriptions
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import (
    ALL_HISTORY,
    PUSH_CALLS,
    TASK,
    Batches,
    Call,
    Event,
    Operation,
    Task,
)
from a2a_bridge.store import State
from a2a_bridge.webhooks import Registration


@dataclass(slots=True)
class _Sent:
    """What has to be remembered of a message, since sending it uses up its params."""

    task_id: str = ""
    creates: bool = False
    history: int | None = None
    before: Task | None = None  # its task, if that was read first
    webhook: Registration | None = None


class Dispatcher:
    def __init__(self, route: RouteConfig, state: State, push: PushConfigs) -> None:
        self._push = push
        self._listing = Listing(route, state.index, state.keys)
        self._subscriptions = Subscriptions(route.limits.body_bytes)
        self._route = route

    async def note(self, call: Call, agent: Link, task: Task, *, created: bool = False) -> None:
        """A new task is in the index before its caller hears of it."""
        if agent.traits.lists_tasks:
            return
        if created:
            await self._listing.add(call, task)
        else:
            self._listing.note(call, task)

    def answer(self, call: Call, agent: Link) -> Awaitable[Any]:
        operation = call.operation
        if operation is Operation.SEND:
            return self._send(call, agent)
        if operation in (Operation.GET, Operation.CANCEL):
            return self._one_task(call, agent)
        if operation in PUSH_CALLS:
            return self._push.answer(call, agent)
        if operation is Operation.LIST and not agent.traits.lists_tasks:
            return self._listing.page(call, agent)
        return agent.ask(call)

    async def _one_task(self, call: Call, agent: Link) -> Task:
        history = call.params.get("historyLength")
        trims = call.traits.trims_history and not agent.traits.trims_history
        if trims and history is None and call.operation is Operation.GET:
            call.params["historyLength"] = ALL_HISTORY
        task: Task = await agent.ask(call)
        await self.note(call, agent, task)
        return trimmed(task, history)

    async def _send(self, call: Call, agent: Link) -> Event:
        deadline, waits = monotonic() + self._route.timeouts.reply, self._must_wait(call, agent)
        sent = await self._prepare(call, agent)
        try:
            reply: Event = await agent.ask(call)
        except A2AError as error:
            await self._refused(call, agent, sent, error)
            if (
                error.kind is not errors.AGENT_TIMEOUT
                or error.refused
                or not (waits and sent.before)
            ):
                raise
            return Event(
                TASK, await sending.as_it_stands(call, agent, sent.task_id, sent.history, error)
            )
        if sent.webhook:
            await self._push.confirm(sent.webhook, reply.task_id)
        if reply.kind == TASK:
            await self.note(call, agent, reply.value, created=sent.creates)
            stale = sent.before["status"] if sent.before else None
            if waits and sending.is_unsettled(reply.value, stale):
                left = deadline - monotonic()
                reply.value = await sending.wait_for(
                    call, agent, reply.value, sent.history, stale, left
                )
                await self.note(call, agent, reply.value)
            trimmed(reply.value, sent.history)
        return reply

    def _must_wait(self, call: Call, agent: Link) -> bool:
        configuration = call.params.get("configuration", {})
        if self._route.always_wait:
            configuration.pop("returnImmediately", None)
            return True
        is_owed = call.traits.waits and not agent.traits.waits
        return is_owed and not configuration.get("returnImmediately")

    async def stream(self, call: Call, agent: Link) -> Batches:
        is_send = call.operation is Operation.STREAM
        sent = await self._prepare(call, agent) if is_send else _Sent()
        kind = TaskFirst if call.traits.sends_snapshot else FinalLast
        rules = kind(is_new=is_send and not sent.task_id, before=sent.before, history=sent.history)
        noted = ""
        try:
            async with aclosing(self._events(call, agent)) as batches:
                async for events in batches:
                    events = rules.apply(events)
                    if sent.webhook:
                        await self._push.confirm(sent.webhook, events[0].task_id)
                        sent.webhook = None
                    if rules.state != noted and rules.task:
                        noted = rules.state
                        await self.note(call, agent, rules.task, created=sent.creates)
                        sent.creates = False
                    yield events
                    if rules.ended:
                        return
        except A2AError as error:
            if not call.acted:
                await self._refused(call, agent, sent, error)
            raise
        if last := rules.finish():
            yield last

    def _events(self, call: Call, agent: Link) -> Batches:
        owes_snapshot = call.traits.sends_snapshot and not agent.traits.sends_snapshot
        if owes_snapshot and call.operation is Operation.SUBSCRIBE:
            return self._subscriptions.subscribe(call, agent)
        return agent.stream(call)

    async def _prepare(self, call: Call, agent: Link) -> _Sent:
        """Checks a message against its task, and puts the relay in the place of its webhook."""
        configuration = call.params.get("configuration", {})
        task_id = call.params["message"].get("taskId", "")
        creates = not task_id or call.traits.callers_name_tasks
        sent = _Sent(task_id, creates, configuration.get("historyLength"))
        if task_id:
            sent.before = await sending.check_task(call, agent, sent.history)
        if config := configuration.get("taskPushNotificationConfig"):
            sent.webhook = await self._push.register(call, agent, config, task_id)
        return sent

    async def _refused(self, call: Call, agent: Link, sent: _Sent, error: A2AError) -> None:
        await self._push.withdraw(sent.webhook, error)
        await sending.explain_refusal(call, agent, sent.task_id, error)
