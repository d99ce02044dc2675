"""Push configs for an agent that has none. The bridge keeps them, and `watches` serves them.

The agent still decides who may see or change a task's configs: each call first reads the task with
its caller's credentials.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from typing import Any

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.guarantees.follower import Follower, TaskSnapshot
from a2a_bridge.guarantees.polling import Credentials
from a2a_bridge.guarantees.push import chosen_config, new_registration, page_of, page_start
from a2a_bridge.guarantees.reads import TaskReader, get_task, pauses, with_history
from a2a_bridge.guarantees.watches import Watch, WatchedWebhook, Watches
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import TERMINAL, Call, Json, Operation, Task
from a2a_bridge.store import StoredRecord, attempts
from a2a_bridge.webhooks.registrations import Registration, Registrations

MAX_WEBHOOKS = 32  # This is for one task.
_STORE_TRIES = 300  # They take ten minutes.


class EmulatedPush:
    def __init__(
        self,
        watches: Watches,
        registrations: Registrations,
        check_webhook: Callable[[Json], Awaitable[None]],
    ) -> None:
        self._watches = watches
        self._records = watches.records
        self._registrations = registrations
        self._check_webhook = check_webhook

    async def answer(self, call: Call, agent: AgentClient) -> Any:
        task_id = call.params["taskId"]
        if call.operation is Operation.SET_PUSH:
            registration = await new_registration(call, call.params, task_id, self._check_webhook)
            await self._add(registration, *await _read(call, agent, task_id))
            return registration.as_seen_by(call.identity)
        start = page_start(call) if call.operation is Operation.LIST_PUSH else 0
        await get_task(call, agent, task_id)
        if call.operation is Operation.DELETE_PUSH:
            return await self._remove(call.tenant, task_id, call.params["id"])
        watch: Watch | None = await self._records.get((call.tenant, task_id))
        configs = [
            Registration(**webhook["registration"]).as_seen_by(call.identity)
            for webhook in (watch["webhooks"].values() if watch else ())
        ]
        if call.operation is Operation.LIST_PUSH:
            return page_of(call, configs, start)
        return chosen_config(call, configs)

    async def take_webhook(self, call: Call, agent: AgentClient, task_id: str) -> "PendingWebhook":
        """Takes the webhook out of a message. It is watched at once if its task can be read."""
        config = call.params["configuration"].pop("taskPushNotificationConfig")
        offer = PendingWebhook(
            self, call, await new_registration(call, config, task_id, self._check_webhook)
        )
        known = None
        with suppress(A2AError):  # The send will say what is wrong.
            known = await _read(call, agent, task_id) if task_id else None
        if known:
            offer.is_stored, offer.must_remove_if_refused = (
                True,
                await self._add(offer.registration, *known),
            )
        else:  # A store that is down must refuse the message before the agent has acted on it.
            await self._records.read((call.tenant, task_id))
        return offer

    async def poll_soon(self, call: Call, task_id: str) -> None:
        """For a task that is about to move. Its caller's credentials may be newer, too."""
        with suppress(A2AError):
            for _ in attempts():
                stored = await self._records.read((call.tenant, task_id))
                if not (watch := stored.value):
                    return None
                watch["changed_at"] = time.time()
                for webhook in watch["webhooks"].values():
                    is_own = call.identity and webhook["registration"]["owner"] == call.identity
                    if is_own and webhook["follower"]["state"] not in TERMINAL:
                        webhook["credentials"] = asdict(Credentials.of(call))
                        webhook["refused_at"] = None
                if await self._watches.encrypted.commit(stored.replace(watch, due_in=0)):
                    return self._watches.wake()
        return None

    async def add_after_reply(
        self, registration: Registration, call: Call, reply: Task | None
    ) -> None:
        """For a message that the agent has accepted, so a store that fails must not fail it."""
        read = TaskSnapshot(reply) if reply and reply["status"]["state"] in TERMINAL else None
        try:
            await asyncio.shield(self._watches.start(self._add_new(registration, call, read)))
        except A2AError:
            self._watches.start(self._keep_adding(registration, call))

    async def withdraw(self, registration: Registration) -> None:
        with suppress(A2AError):
            await self._remove(*registration.config_key)

    async def _add_new(
        self, registration: Registration, call: Call, ended: TaskSnapshot | None
    ) -> None:
        """An agent that answers with a finished task need not keep it to be read."""
        await self._add(registration, call, None)
        for _ in attempts() if ended else ():
            stored = await self._records.read(registration.config_key[:2])
            if not (ended and stored.value and registration.config_id in stored.value["webhooks"]):
                return
            if await self._watches.notify(stored, registration.config_id, ended):
                return

    async def _keep_adding(self, registration: Registration, call: Call) -> None:
        for pause in islice(pauses(), _STORE_TRIES):
            await asyncio.sleep(pause)
            with suppress(A2AError):
                await self._add(registration, call, None)
                return

    async def _add(
        self, registration: Registration, call: Call, known: TaskSnapshot | None
    ) -> bool:
        """The webhook hears of what follows `known`. Returns False if it has replaced another."""
        follower = Follower()
        if known:
            follower.note_snapshot(known)
        for _ in attempts():
            stored = await self._records.read(registration.config_key[:2])
            watch = _with_room_for(registration, stored)
            earlier, writes = watch["webhooks"].get(registration.config_id), []
            if earlier:  # A replacement goes on where that one is, with what waits for it.
                replaced = Registration(**earlier["registration"])
                registration.queue = replaced.queue_name[0]
                if replaced.token != registration.token:
                    writes = await self._registrations.revocation(replaced.token, registration)
            told = earlier["follower"] if earlier else asdict(follower)
            watch["webhooks"][registration.config_id] = WatchedWebhook(
                registration=registration.fields,
                wants_task=call.traits.notifies_whole_tasks,
                follower=told,
                credentials=None if told["state"] in TERMINAL else asdict(Credentials.of(call)),
                refused_at=None,
            )
            writes += [self._registrations.write(registration), stored.replace(watch, due_in=0)]
            if await self._watches.encrypted.commit(*writes):
                break
        self._watches.wake()
        return earlier is None

    async def _remove(self, tenant: str, task_id: str, config_id: str) -> None:
        for _ in attempts():
            stored = await self._records.read((tenant, task_id))
            watch: Watch | None = stored.value
            if not (watch and (webhook := watch["webhooks"].pop(config_id, None))):
                return
            writes = await self._registrations.revocation(webhook["registration"]["token"])
            rest = stored.replace(watch, due_in=0) if watch["webhooks"] else stored.replace(None)
            if await self._watches.encrypted.commit(*writes, rest):
                return


class PendingWebhook:
    """A webhook that came with a message, until the agent has answered."""

    def __init__(self, push: EmulatedPush, call: Call, registration: Registration) -> None:
        self.registration = registration
        self.is_stored = False
        self.must_remove_if_refused = False
        self._push = push
        self._call = call

    def ask_for_early_reply(self, agent: AgentClient) -> bool:
        """Asks for a first message's task at once, so that its webhook outlasts the caller.

        Returns whether the bridge must now do the waiting.
        """
        configuration = self._call.params["configuration"]
        if self.registration.task_id or configuration.get("returnImmediately"):
            return False
        if agent.traits.can_block:
            configuration["returnImmediately"] = True
        return agent.traits.can_block

    async def confirm(self, task_id: str, reply: Task | None = None) -> None:
        if not self.is_stored:
            self.registration.task_id, self.is_stored = task_id, True
            await self._push.add_after_reply(self.registration, self._call, reply)

    async def withdraw(self, error: A2AError) -> None:
        if self.must_remove_if_refused and error.had_no_effect:
            await self._push.withdraw(self.registration)


async def _read(call: Call, agent: AgentClient, task_id: str) -> tuple[Call, TaskSnapshot]:
    """The task, and a call that has the session which the agent gave with it."""
    reader = TaskReader(with_history(call), agent, task_id)
    read = TaskSnapshot(await reader.read())
    return reader.call, read


def _with_room_for(registration: Registration, stored: StoredRecord) -> Watch:
    watch: Watch = stored.value or Watch(
        task_id=registration.task_id, context_id="", content_digest="", changed_at=0, webhooks={}
    )
    if len(watch["webhooks"].keys() | {registration.config_id}) > MAX_WEBHOOKS:
        problem = f"is past the limit of {MAX_WEBHOOKS} for one task"
        raise Malformed("pushNotificationConfig", problem).blame_caller()
    watch["changed_at"] = time.time()
    return watch
