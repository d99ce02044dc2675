"""The webhooks that one route relays, kept in the store.

One relay URL serves every task for which one caller gives one webhook. Each config on each of
those tasks is a registration with a token of its own, which most agents send back when they post.
For those that do not, a URL has a list of registrations for each task, and one of first sends.
"""

import time
from dataclasses import asdict, dataclass, field
from typing import NamedTuple, TypedDict

from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.fields import PARKING_KEY
from a2a_bridge.protocol.hub import Json, Task
from a2a_bridge.store import EncryptedStore, Keys
from a2a_bridge.webhooks.locks import Locks
from a2a_bridge.webhooks.urls import derived_token, new_token

MAX_KEPT_BYTES = 1024 * 1024
TRUNCATED = {"truncated": True}
# A send whose caller left is never told its task, and the agent may notify much later.
_FIRST_SEND_SECONDS = 24 * 3600
_MAX_FIRST_SENDS = 1000
_MAX_COUNTED = 200


@dataclass
class Registration:
    config: Json  # as the caller gave it; with no id, it is the task's default one
    agent_id: str  # the id under which the agent holds it
    dialect: str
    tenant: str
    task_id: str  # blank until the agent has named the task of a first send
    alias: str
    owner: str  # the caller's identity
    token: str = field(default_factory=new_token)
    relay: str = ""  # the token in its relay URL; blank where that is its own, as in format 1

    @property
    def config_id(self) -> str:
        return self.config.get("id") or self.task_id

    def as_seen_by(self, identity: str) -> Json:
        """A copy of the config. Only its own caller sees its secrets."""
        copy: Json = jsontext.loads(jsontext.dumps(self.config))
        if identity != self.owner:
            copy.pop("token", None)
            copy.get("authentication", {}).pop("credentials", None)
        return copy | {"id": self.config_id, "taskId": self.alias or self.task_id}


class FirstSend(NamedTuple):
    """A message with a webhook, whose task the agent has not named yet."""

    token: str
    message_id: str  # a digest of it
    at: float


class LastDelivery(TypedDict, total=False):
    task: Task  # as the webhook saw it, where that was more than the updates gave
    unheard: str  # the digest of a post that the agent was not told had succeeded


class Registrations:
    def __init__(self, encrypted: EncryptedStore, keys: Keys, route: str) -> None:
        self.locks = Locks(encrypted, route)
        self._route = route
        self._keys = keys
        self._registrations = encrypted.records("relay", route)
        self._tokens = encrypted.records("relay-name", route)
        self._learned = encrypted.records("relay-task-id", route)
        self._tasks = encrypted.records("relay-task", route)
        self._deliveries = encrypted.records("relay-delivery", route)
        self._first_sends = encrypted.records("relay-first-sends", route)
        self._lists = encrypted.records("relay-list", route)
        self._copies = encrypted.records("relay-copies", route)

    def relay_for(self, owner: str, tenant: str, url: str) -> str:
        """It is derived from the secret, so that it outlasts `retention` and the store itself."""
        return derived_token(self._keys, self._route, owner, tenant, url)

    async def add(self, registration: Registration, message_id: str) -> None:
        await self.save(registration)
        if registration.task_id:
            await self._add_to_task(registration)
        else:
            send = FirstSend(registration.token, message_id, time.time())
            await self._replace_first_send(registration, send)

    async def save(self, registration: Registration) -> None:
        await self._registrations.put((registration.token,), asdict(registration))

    async def knows(self, relay: str) -> bool:
        is_shared = await self._first_sends.get((relay,)) is not None
        return is_shared or await self.by_token(relay) is not None

    async def by_token(self, token: str) -> Registration | None:
        if not (fields := await self._registrations.get((token,))):
            return None
        registration = Registration(**fields)
        registration.task_id = registration.task_id or await self._learned.get((token,)) or ""
        return registration

    async def by_name(self, tenant: str, task_id: str, config_id: str) -> Registration | None:
        token = await self._tokens.get((tenant, task_id, config_id))
        return await self.by_token(token) if token else None

    async def by_task(self, relay: str, task_id: str) -> list[Registration] | None:
        """One for each config, and None for a task that never had any at this URL.

        Those that the agent has accepted come first, and of those the newest.
        """
        if (tokens := await self._lists.get((relay, task_id))) is None:
            return None
        accepted, offered = {}, {}
        for one in await self._live(tokens[::-1], task_id):
            if await self._tokens.get(_name(one)) == one.token:
                accepted[one.config_id] = one
            else:
                offered[one.config_id] = one
        return [*accepted.values(), *(one for name, one in offered.items() if name not in accepted)]

    async def first_sends(self, relay: str) -> list[FirstSend]:
        sends = map(FirstSend._make, await self._first_sends.get((relay,)) or ())
        return [send for send in sends if send.at > time.time() - _FIRST_SEND_SECONDS]

    async def next_copy_index(self, relay: str, task_id: str, digest: str, configs: int) -> int:
        """An agent posts a notification once for each config, so equal posts take turns."""
        counts: dict[str, int] = await self._copies.get((relay, task_id)) or {}
        turn = counts.pop(digest, 0) % configs
        if turn + 1 < configs:
            counts[digest] = turn + 1
        await self._copies.put((relay, task_id), dict(list(counts.items())[-_MAX_COUNTED:]))
        return turn

    async def confirm(self, registration: Registration, task_id: str) -> None:
        """Ties it to its task, and revokes the one that it replaces."""
        if not registration.task_id:
            if await self._registrations.get((registration.token,)) is None:
                return  # a post named its task early, and it has been replaced or deleted since
            registration.task_id = task_id
            await self._learned.put((registration.token,), task_id)
            if registration.relay:
                await self._add_to_task(registration)
                await self._replace_first_send(registration)
        earlier = await self._tokens.claim(_name(registration), registration.token)
        if earlier != registration.token:
            await self._tokens.put(_name(registration), registration.token)
            await self._remove(earlier)

    async def keep_alive(self, registration: Registration) -> None:
        await self._tokens.get(_name(registration))
        await self._first_sends.get((registration.relay,))

    async def withdraw(self, registration: Registration) -> None:
        """For one that the agent did not accept, and that therefore replaced nothing."""
        await self._remove(registration.token)
        if not registration.task_id:
            await self._replace_first_send(registration)

    async def revoke(self, tenant: str, task_id: str, config_id: str) -> None:
        if token := await self._tokens.get((tenant, task_id, config_id)):
            await self._remove(token)
            await self._tokens.delete((tenant, task_id, config_id))

    async def count(self) -> int:
        return await self._registrations.count()

    async def kept_task(self, registration: Registration) -> Task | None:
        task: Task | None = await self._tasks.get((registration.token,))
        return task if task and task["id"] == registration.task_id else None

    async def keep_task(self, registration: Registration, task: Task) -> None:
        await self._tasks.put((registration.token,), capped(task))

    async def last_delivery(self, registration: Registration) -> LastDelivery:
        last: LastDelivery | None = await self._deliveries.get((registration.token,))
        return last or {}

    async def keep_delivery(self, registration: Registration, last: LastDelivery) -> None:
        await self._deliveries.put((registration.token,), last)

    async def _add_to_task(self, registration: Registration) -> None:
        relay, task_id = name = registration.relay, registration.task_id
        await self._first_sends.claim((relay,), [])  # the record also says that the URL exists
        async with self.locks.holding("list", *name):
            live = await self._live(await self._lists.get(name) or [], task_id)
            others = [one.token for one in live if one.token != registration.token]
            await self._lists.put(name, [*others, registration.token])

    async def _replace_first_send(self, registration: Registration, *new: FirstSend) -> None:
        relay, token = registration.relay, registration.token
        async with self.locks.holding("first sends", relay):
            sends = [*(one for one in await self.first_sends(relay) if one.token != token), *new]
            await self._first_sends.put((relay,), [list(one) for one in sends[-_MAX_FIRST_SENDS:]])

    async def _live(self, tokens: list[str], task_id: str) -> list[Registration]:
        found = [await self.by_token(token) for token in tokens]
        return [one for one in found if one and one.task_id == task_id]

    async def _remove(self, token: str) -> None:
        for records in (self._registrations, self._learned, self._tasks, self._deliveries):
            await records.delete((token,))


def capped(task: Task) -> Task:
    """Past the cap only the state and its time are kept, and the task says so in its metadata."""
    if len(jsontext.dumps(task)) <= MAX_KEPT_BYTES:
        return task
    status = task["status"].copy()
    status.pop("message", None)
    metadata = {PARKING_KEY: TRUNCATED}
    return {
        "id": task["id"],
        "contextId": task["contextId"],
        "status": status,
        "metadata": metadata,
    }


def _name(registration: Registration) -> tuple[str, str, str]:
    return registration.tenant, registration.task_id, registration.config_id
