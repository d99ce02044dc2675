"""Takes one route's calls, and sends each through the promises that it needs."""

from collections.abc import Awaitable
from contextlib import aclosing
from time import monotonic
from typing import Any

from a2a_bridge.agent import Link
from a2a_bridge.config import Route
from a2a_bridge.guarantees import sending
from a2a_bridge.guarantees.aliases import Aliases
from a2a_bridge.guarantees.capabilities import check_capabilities
from a2a_bridge.guarantees.listing import Listing
from a2a_bridge.guarantees.push import PushConfigs
from a2a_bridge.guarantees.reads import trimmed
from a2a_bridge.guarantees.streams import FinalLast, StreamRules, TaskFirst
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
from a2a_bridge.webhooks import Guard, Registration, Registry, RelayUrls


class Keeper:
    def __init__(
        self, route: Route, state: State, registry: Registry, urls: RelayUrls, guard: Guard
    ) -> None:
        self.push = PushConfigs(registry, urls, guard)
        self.aliases = Aliases(route, state.vault, self._answer, self._stream)
        self._listing = Listing(route, state.index, state.keys)
        self._subscriptions = Subscriptions(route.limits.body_bytes)
        self._route = route

    def answer(self, call: Call, agent: Link) -> Awaitable[Any]:
        """The hub result of a call that has one reply."""
        _check(call, agent)
        return (self.aliases.answer if _needs_alias(call, agent) else self._answer)(call, agent)

    def stream(self, call: Call, agent: Link) -> Batches:
        _check(call, agent)
        return (self.aliases.stream if _needs_alias(call, agent) else self._stream)(call, agent)

    def note(self, call: Call, agent: Link, task: Task, *, created: bool = False) -> None:
        if not agent.traits.lists_tasks:
            self._listing.note(call, task, created=created)

    async def _answer(self, call: Call, agent: Link) -> Any:
        operation = call.operation
        if operation is Operation.SEND:
            return await self._send(call, agent)
        if operation in (Operation.GET, Operation.CANCEL):
            return await self._one_task(call, agent)
        if operation in PUSH_CALLS:
            return await self.push.answer(call, agent)
        if operation is Operation.LIST and not agent.traits.lists_tasks:
            return await self._listing.page(call, agent)
        return await agent.ask(call)

    async def _one_task(self, call: Call, agent: Link) -> Task:
        history = call.params.get("historyLength")
        trims = call.traits.trims_history and not agent.traits.trims_history
        if trims and history is None and call.operation is Operation.GET:
            call.params["historyLength"] = ALL_HISTORY
        task: Task = await agent.ask(call)
        self.note(call, agent, task)
        return trimmed(task, history)

    async def _send(self, call: Call, agent: Link) -> Event:
        deadline = monotonic() + self._route.timeouts.reply
        configuration = call.params.get("configuration", {})
        if self._route.always_wait:
            configuration.pop("returnImmediately", None)
        expects_wait = call.traits.waits and not agent.traits.waits
        waits = self._route.always_wait or (
            expects_wait and not configuration.get("returnImmediately")
        )
        history, task_id = (
            configuration.get("historyLength"),
            call.params["message"].get("taskId", ""),
        )
        before = await sending.check_task(call, agent, history)
        registration = await self._register(call, agent, task_id)
        try:
            reply: Event = await agent.ask(call)
        except A2AError as error:
            await self._refused(call, agent, task_id, registration, error)
            if error.kind is not errors.AGENT_TIMEOUT or error.refused or not (waits and before):
                raise
            return Event(TASK, await sending.as_it_stands(call, agent, task_id, history, error))
        if registration:
            await self.push.confirm(registration, reply.task_id)
        if reply.kind != TASK:
            return reply
        self.note(call, agent, reply.value, created=not task_id or call.traits.callers_name_tasks)
        stale = before["status"] if before else None
        if waits and sending.is_unsettled(reply.value, stale):
            seconds = deadline - monotonic()
            reply.value = await sending.wait_for(call, agent, reply.value, history, stale, seconds)
            self.note(call, agent, reply.value)
        trimmed(reply.value, history)
        return reply

    async def _stream(self, call: Call, agent: Link) -> Batches:
        task_id, registration = "", None
        kind = TaskFirst if call.traits.sends_snapshot else FinalLast
        if call.operation is Operation.SUBSCRIBE:
            rules: StreamRules = kind(is_new=False)
            supplies = call.traits.sends_snapshot and not agent.traits.sends_snapshot
            batches = self._subscriptions.subscribe(call, agent) if supplies else agent.stream(call)
        else:
            history = call.params.get("configuration", {}).get("historyLength")
            task_id = call.params["message"].get("taskId", "")
            before = await sending.check_task(call, agent, history)
            rules = kind(is_new=not task_id, before=before, history=history)
            registration = await self._register(call, agent, task_id)
            batches = agent.stream(call)
        created, noted = call.operation is Operation.STREAM and not task_id, None
        try:
            async with aclosing(batches):
                async for events in batches:
                    events = rules.apply(events)
                    if registration:
                        await self.push.confirm(registration, events[0].task_id)
                        registration = None
                    if rules.task and rules.task["status"]["state"] != noted:
                        noted = rules.task["status"]["state"]
                        self.note(call, agent, rules.task, created=created)
                    yield events
                    if rules.ended:
                        return
        except A2AError as error:
            if not call.acted:
                await self._refused(call, agent, task_id, registration, error)
            raise
        if last := rules.finish():
            yield last

    async def _register(self, call: Call, agent: Link, task_id: str) -> Registration | None:
        config = call.params.get("configuration", {}).get("taskPushNotificationConfig")
        return await self.push.register(call, agent, config, task_id) if config else None

    async def _refused(
        self, call: Call, agent: Link, task_id: str, webhook: Registration | None, error: A2AError
    ) -> None:
        await self.push.withdraw(webhook, error)
        await sending.explain_refusal(call, agent, task_id, error)


def _check(call: Call, agent: Link) -> None:
    if call.traits.checks_capabilities and not agent.traits.checks_capabilities and agent.card:
        check_capabilities(call, agent.card)


def _needs_alias(call: Call, agent: Link) -> bool:
    return call.traits.callers_name_tasks and not agent.traits.callers_name_tasks
