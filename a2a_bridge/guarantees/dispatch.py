"""Sends each call through the promises that it needs."""

from collections.abc import Awaitable
from contextlib import aclosing
from dataclasses import dataclass
from time import monotonic
from typing import Any

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.instances import Instances
from a2a_bridge.config import RouteConfig
from a2a_bridge.guarantees import sending
from a2a_bridge.guarantees.aliases import Aliases
from a2a_bridge.guarantees.capabilities import check_capabilities, emulates
from a2a_bridge.guarantees.emulated_push import EmulatedPush, PendingWebhook
from a2a_bridge.guarantees.emulated_streams import EmulatedStream
from a2a_bridge.guarantees.listing import Listing
from a2a_bridge.guarantees.polling import Polls
from a2a_bridge.guarantees.push import PushConfigs
from a2a_bridge.guarantees.reads import trimmed
from a2a_bridge.guarantees.streams import FinalLast, StreamRules, TaskFirst
from a2a_bridge.guarantees.subscribing import Subscription
from a2a_bridge.guarantees.timed_reader import TimedReader
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import (
    ACTIVE,
    PUSH_CALLS,
    TASK,
    Batches,
    Call,
    Event,
    Operation,
    Status,
    Task,
)
from a2a_bridge.store import RouteIndex, Storage
from a2a_bridge.webhooks.registrations import Registration

_OUT_OF_TIME = (errors.AGENT_TIMEOUT, errors.SHUTTING_DOWN)


@dataclass(slots=True)
class _SendState:
    """What has to be remembered of a message, since sending it uses up its params."""

    task_id: str = ""
    may_create_task: bool = False
    history: int | None = None
    before: Task | None = None  # This is its task, if that was read first.
    relayed_webhook: Registration | None = None
    emulated_webhook: PendingWebhook | None = None  # This is its webhook, where push is emulated.
    status: Status | None = None  # This is the latest that its stream has shown.


class Guarantees:
    """`answer` and `stream` have the shape of an `AgentClient`'s calls, with promises kept."""

    def __init__(
        self,
        route: RouteConfig,
        storage: Storage,
        route_index: RouteIndex,
        push: PushConfigs,
        instances: Instances | None = None,
        emulated_push: EmulatedPush | None = None,
    ) -> None:
        self.push = push
        self._emulated_push = emulated_push
        self.aliases = Aliases(route, storage.encrypted, self._answer, self._stream)
        self.route_index = route_index
        self._listing = Listing(route, storage, self.route_index, instances)
        self._instances = instances
        self._lists_from_index = route.lists_from_index
        self._polls = Polls(route)
        self._route = route

    def answer(self, call: Call, agent: AgentClient) -> Awaitable[Any]:
        """The hub result of a call that has one reply."""
        check_capabilities(call, agent, self._route)
        return (self.aliases.answer if _needs_alias(call, agent) else self._answer)(call, agent)

    def stream(self, call: Call, agent: AgentClient) -> Batches:
        check_capabilities(call, agent, self._route)
        return (self.aliases.stream if _needs_alias(call, agent) else self._stream)(call, agent)

    def keeps_index_for(self, agent: AgentClient) -> bool:
        return self._lists_from_index or self._route.mend or not agent.traits.lists_tasks

    async def index(
        self, call: Call, agent: AgentClient, task: Task, *, created: bool = False
    ) -> None:
        """A new task is in the index before its caller hears of it."""
        if not self.keeps_index_for(agent):
            return
        if created or self.route_index.is_new(call, task["id"]):
            await self.route_index.add(call, task, agent.upstream)
        else:
            self.route_index.note(call, task)

    async def index_ids(self, call: Call, agent: AgentClient, events: list[Event]) -> None:
        """Stores the other ids in a send's answer before its caller sees them, if need be."""
        if self.route_index.stores_ids_first:
            await self.route_index.add_ids(call, events, agent.upstream)

    async def expect_change(self, call: Call, task_id: str) -> None:
        """Those who follow a task read it quickly again once it is sent a message or canceled."""
        self._polls.poll_soon(task_id)
        if self._emulated_push:
            await self._emulated_push.poll_soon(call, task_id)

    def _answer(self, call: Call, agent: AgentClient) -> Awaitable[Any]:
        operation = call.operation
        if operation is Operation.SEND:
            return self._send(call, agent)
        if operation in (Operation.GET, Operation.CANCEL):
            return self._one_task(call, agent)
        if operation in PUSH_CALLS:
            return (self._emulated_push_for(agent) or self.push).answer(call, agent)
        if operation is Operation.LIST and (self._lists_from_index or not agent.traits.lists_tasks):
            return self._listing.page(call, agent)
        if operation is Operation.LIST and self._route.mend:
            return self._list_or_use_index(call, agent)
        if operation is Operation.EXTENDED_CARD and self._instances:
            return self._instances.extended_card(call, agent)
        return agent.ask(call)

    def _emulated_push_for(self, agent: AgentClient) -> EmulatedPush | None:
        return self._emulated_push if emulates(self._route, agent, "push") else None

    async def _list_or_use_index(self, call: Call, agent: AgentClient) -> Any:
        """The agent's own list is the fuller one, if it has what its version promises."""
        params = dict(call.params)
        try:
            return await agent.ask(call)
        except A2AError as error:
            if error.kind not in errors.NOT_OFFERED:
                raise
            agent.learn(lists_tasks=False)
        call.params = params
        return await self._listing.page(call, agent)

    async def _one_task(self, call: Call, agent: AgentClient) -> Task:
        history = call.params.get("historyLength")
        task: Task = await agent.ask(call)
        if call.operation is Operation.CANCEL:
            await self.expect_change(call, task["id"])
        await self.index(call, agent, task)
        return trimmed(task, history)

    async def _send(self, call: Call, agent: AgentClient) -> Event:
        deadline, waits = monotonic() + self._route.timeouts.reply, self._must_wait(call, agent)
        sent = await self._prepare(call, agent)
        if sent.emulated_webhook and sent.emulated_webhook.ask_for_early_reply(agent):
            waits = True
        is_known = waits and sent.before is not None
        try:
            reply: Event = await (
                sending.send_to_task(call, agent) if is_known else agent.ask(call)
            )
        except A2AError as error:
            await self._handle_send_failure(call, agent, sent, error)
            if error.kind not in _OUT_OF_TIME or error.had_no_effect or not is_known:
                raise
            return Event(
                TASK,
                await sending.read_after_timeout(call, agent, sent.task_id, sent.history, error),
            )
        if sent.relayed_webhook:
            await self.push.confirm(sent.relayed_webhook, reply.task_id)
        if reply.kind == TASK:
            await self.index(call, agent, reply.value, created=sent.may_create_task)
            if sent.emulated_webhook:
                await sent.emulated_webhook.confirm(reply.task_id, reply.value)
            stale = sent.before["status"] if sent.before else None
            if waits and (stale or reply.value["status"]["state"] in ACTIVE):
                left = deadline - monotonic()
                reply.value = await sending.wait_for(
                    call, agent, reply.value, sent.history, stale, left
                )
                await self.index(call, agent, reply.value)
            if sent.history is not None:
                trimmed(reply.value, sent.history)
        else:
            await self.index_ids(call, agent, [reply])
        return reply

    def _must_wait(self, call: Call, agent: AgentClient) -> bool:
        configuration = call.params.get("configuration", {})
        if self._route.always_wait:
            configuration.pop("returnImmediately", None)
            return True
        is_owed = self._route.mend or (
            call.traits.blocks_by_default and not agent.traits.blocks_by_default
        )
        return is_owed and not configuration.get("returnImmediately")

    async def _stream(self, call: Call, agent: AgentClient) -> Batches:
        is_send = call.operation is Operation.STREAM
        sent = await self._prepare(call, agent) if is_send else _SendState()
        kind = TaskFirst if call.traits.stream_opens_with_task else FinalLast
        rules = kind(is_new=is_send and not sent.task_id, before=sent.before, history=sent.history)
        reader, failure = TimedReader(self._events(call, agent), rules), None
        stores_ids_first = is_send and self.route_index.stores_ids_first
        async with aclosing(reader):
            while not rules.has_ended:
                try:
                    events = rules.apply(await reader.next_batch())
                except StopAsyncIteration:
                    events = rules.on_end()
                except TimeoutError:
                    events = rules.on_silence()
                except A2AError as error:
                    if not call.is_accepted:
                        await self._handle_send_failure(call, agent, sent, error)
                    is_whole = error.is_between_events and rules.is_complete
                    events = rules.on_end() if is_whole else rules.flush_held()
                    failure = None if is_whole else error
                if sent.relayed_webhook or (rules.task and rules.task["status"] is not sent.status):
                    await self._note_progress(call, agent, sent, rules, events)
                if stores_ids_first:
                    await self.index_ids(call, agent, events)
                if events:
                    yield events
                if failure:
                    raise failure

    async def _note_progress(
        self,
        call: Call,
        agent: AgentClient,
        sent: _SendState,
        rules: StreamRules,
        events: list[Event],
    ) -> None:
        task = None if rules.is_synthetic_task else rules.task
        if sent.relayed_webhook and (task or events):
            await self.push.confirm(sent.relayed_webhook, task["id"] if task else events[0].task_id)
            sent.relayed_webhook = None
        if task and not (sent.status and sent.status["state"] == task["status"]["state"]):
            await self.index(call, agent, task, created=sent.may_create_task and not sent.status)
        if task and sent.emulated_webhook:
            await sent.emulated_webhook.confirm(task["id"])
        sent.status = task["status"] if task else None

    def _events(self, call: Call, agent: AgentClient) -> Batches:
        is_emulated = emulates(self._route, agent, "streaming")
        if call.operation is Operation.SUBSCRIBE and (is_emulated or _lacks_snapshot(agent)):
            return Subscription(call, agent, self._polls, is_emulated=is_emulated).events()
        if is_emulated:
            return EmulatedStream(call, agent, self._polls).events()
        return agent.stream(call)

    async def _prepare(self, call: Call, agent: AgentClient) -> _SendState:
        """Checks a message against its task, and puts the relay in the place of its webhook."""
        configuration = call.params.get("configuration", {})
        task_id = call.params["message"].get("taskId", "")
        may_create_task = not task_id or call.traits.callers_name_tasks
        sent = _SendState(task_id, may_create_task, configuration.get("historyLength"))
        if task_id:
            sent.before = await sending.check_task(call, agent, sent.history)
            await self.expect_change(call, task_id)
        if config := configuration.get("taskPushNotificationConfig"):
            if emulated := self._emulated_push_for(agent):
                sent.emulated_webhook = await emulated.take_webhook(call, agent, task_id)
            else:
                sent.relayed_webhook = await self.push.register(call, agent, config, task_id)
        return sent

    async def _handle_send_failure(
        self, call: Call, agent: AgentClient, sent: _SendState, error: A2AError
    ) -> None:
        await self.push.withdraw(sent.relayed_webhook, error)
        if sent.emulated_webhook:
            await sent.emulated_webhook.withdraw(error)
        await sending.explain_refusal(call, agent, sent.task_id, error)


def _lacks_snapshot(agent: AgentClient) -> bool:
    """An agent that does not stream is polled only if the route says `emulate`."""
    return not agent.traits.stream_opens_with_task and (
        not agent.card or agent.card.can("streaming")
    )


def _needs_alias(call: Call, agent: AgentClient) -> bool:
    return call.traits.callers_name_tasks and not agent.traits.callers_name_tasks
