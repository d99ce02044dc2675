"""The webhooks that one route relays, kept in the store.

One relay URL serves every task for which one caller gives one webhook. Each config on each of
those tasks is a registration with a token of its own, which most agents send back when they post.
For those that do not, a URL has a list of registrations for each task, and one of first sends.
"""

import asyncio
import time
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakValueDictionary

from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.hub import Json, Task
from a2a_bridge.store import EncryptedStore, Keys, Name, Records, StoredRecord, Write, attempts
from a2a_bridge.webhooks.queues import Queues, readdressed
from a2a_bridge.webhooks.urls import derived_token, new_token

# A send whose caller left is never told its task, and the agent may notify much later.
_FIRST_SEND_SECONDS = 24 * 3600
_MAX_LISTED = 1000
_MAX_COUNTED = 200


class Revoked(Exception):
    """The registration has been deleted or replaced."""


@dataclass
class Registration:
    """One webhook config of one task. The names of its fields are the stored format."""

    config: Json  # This is as the caller gave it. With no id, it is the task's default one.
    agent_id: str  # This is the config's id at the agent.
    dialect: str
    tenant: str
    task_id: str  # It is blank until the agent has named the task of a first send.
    alias: str
    owner: str  # This is the caller's identity.
    token: str = field(default_factory=new_token)
    url_token: str = ""  # This ends its relay URL. If it is blank, `token` does.
    queue: str = ""  # A replacement goes on with the queue and folded task of the first.

    @property
    def config_id(self) -> str:
        return self.config.get("id") or self.task_id

    @property
    def config_key(self) -> Name:
        return self.tenant, self.task_id, self.config_id

    @property
    def queue_name(self) -> Name:
        return (self.queue or self.token,)

    @property
    def fields(self) -> Json:
        return vars(self).copy()

    def unless_revoked(self, own: StoredRecord, by_config: StoredRecord) -> list[Write]:
        """The writes that make a commit fail if it is revoked meanwhile.

        An agent that uses it has accepted it, so a delete must find it even if no reply said so.
        """
        if not own.ciphertext:
            raise Revoked
        writes = [own.require_unchanged()]
        if self.task_id and not by_config.ciphertext:
            writes.append(by_config.replace(self.token))
        return writes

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
    message_id_digest: str  # This is a digest of the id.
    at: float


class Registrations:
    def __init__(self, encrypted: EncryptedStore, keys: Keys, route: str) -> None:
        self.queues = Queues(encrypted, route)
        # By queue name, these hold the task built from notifications, and the task last fetched.
        self.folded = encrypted.records("relay-task", route)
        self.fetched = encrypted.records("relay-fetched", route)
        self._route = route
        self._keys = keys
        self._encrypted = encrypted
        self._registrations = encrypted.records("relay", route)
        self._token_by_config = encrypted.records("relay-name", route)
        self._first_sends = encrypted.records("relay-first-sends", route)
        self._tokens_by_task = encrypted.records("relay-list", route)
        self._duplicate_counts = encrypted.records("relay-copies", route)
        # Stores of the first release keep a first send's task id apart from its registration.
        self._task_ids = encrypted.records("relay-task-id", route)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def url_token_for(self, owner: str, tenant: str, url: str) -> str:
        """It is derived from the secret, so that it outlasts `retention` and the store itself."""
        return derived_token(self._keys, self._route, owner, tenant, url)

    def records_of(self, registration: Registration) -> list[tuple[Records, Name]]:
        """Its own record, and those by which it is found."""
        return [
            (self._registrations, (registration.token,)),
            (self._token_by_config, registration.config_key),
            (self._first_sends, (registration.url_token,)),
            (self._tokens_by_task, (registration.url_token, registration.task_id)),
        ]

    async def add(self, registration: Registration, message_id_digest: str) -> None:
        """Stores one that is about to be offered to the agent."""
        token, own = registration.token, self.write(registration)
        async with self._lock(registration):
            for _ in attempts():
                sends, listed = await self._encrypted.read(*self.records_of(registration)[2:])
                if registration.task_id:
                    # A list of first sends, even if empty, says that the relay URL exists.
                    writes = [
                        _with_token(listed, token),
                        *([] if sends.ciphertext else [sends.replace([])]),
                    ]
                else:
                    new = [*_live_sends(sends), FirstSend(token, message_id_digest, time.time())]
                    writes = [sends.replace([list(one) for one in new[-_MAX_LISTED:]])]
                if await self._encrypted.commit(own, *writes):
                    return

    async def confirm(self, registration: Registration, task_id: str) -> None:
        """Ties it to its task, and revokes the one that it replaces."""
        is_first_send = not registration.task_id
        registration.task_id = registration.task_id or task_id
        async with self._lock(registration):
            for _ in attempts():
                own, by_config, sends, listed = await self._encrypted.read(
                    *self.records_of(registration)
                )
                if not own.ciphertext:
                    return  # A post named its task early, and it has been revoked since.
                writes = [own.replace(registration.fields), by_config.replace(registration.token)]
                if is_first_send and registration.url_token:
                    writes.append(_without_send(sends, registration.token))
                if registration.url_token:
                    writes.append(_with_token(listed, registration.token, without=by_config.value))
                if by_config.value not in (None, registration.token):
                    writes += await self.revocation(by_config.value, successor=registration)
                if await self._encrypted.commit(*writes):
                    return

    async def withdraw(self, registration: Registration) -> None:
        """Removes one that the agent did not accept, and that therefore replaced nothing."""
        writes = [self._registrations.write((registration.token,), None)]
        if not registration.queue:
            writes.append(self.folded.write(registration.queue_name, None))
        async with self._lock(registration):
            for _ in attempts():
                sends = await self._first_sends.read((registration.url_token,))
                if await self._encrypted.commit(*writes, _without_send(sends, registration.token)):
                    return

    async def revoke(self, tenant: str, task_id: str, config_id: str) -> None:
        """Removes a deleted config, and in the same commit stops its deliveries."""
        for _ in attempts():
            by_config = await self._token_by_config.read((tenant, task_id, config_id))
            if not by_config.value:
                return
            if await self._encrypted.commit(
                by_config.replace(None), *await self.revocation(by_config.value)
            ):
                return

    async def knows(self, url_token: str) -> bool:
        wanted = (self._first_sends, (url_token,)), (self._registrations, (url_token,))
        return any(stored.ciphertext for stored in await self._encrypted.read(*wanted))

    async def by_token(self, token: str) -> Registration | None:
        if not (fields := await self._registrations.get((token,))):
            return None
        registration = Registration(**fields)
        if not (registration.task_id or registration.url_token):
            registration.task_id = await self._task_ids.get((token,)) or ""
        return registration

    async def by_config_key(self, tenant: str, task_id: str, config_id: str) -> Registration | None:
        token = await self._token_by_config.get((tenant, task_id, config_id))
        return await self.by_token(token) if token else None

    async def by_task(self, url_token: str, task_id: str) -> list[Registration] | None:
        """One for each config, and None for a task that never had any at this URL.

        Those that the agent has accepted come first, and of those the newest.
        """
        if (tokens := await self._tokens_by_task.get((url_token, task_id))) is None:
            return None
        found = await self._encrypted.read(*((self._registrations, (one,)) for one in tokens[::-1]))
        live = [Registration(**stored.value) for stored in found if stored.value]
        accepted, offered = {}, {}
        for one in live:
            if len(live) == 1 or await self._token_by_config.get(one.config_key) == one.token:
                accepted[one.config_id] = one
            else:
                offered[one.config_id] = one
        return [*accepted.values(), *(one for name, one in offered.items() if name not in accepted)]

    async def first_sends(self, url_token: str) -> list[FirstSend]:
        return _live_sends(await self._first_sends.read((url_token,)))

    async def next_copy_index(self, url_token: str, task_id: str, digest: str, configs: int) -> int:
        """An agent posts a notification once for each config, so equal posts take turns."""

        def counted(counts: dict[str, int] | None) -> dict[str, int]:
            counts = counts or {}
            counts[digest] = counts.pop(digest, -1) + 1
            return dict(list(counts.items())[-_MAX_COUNTED:])

        return int(
            (await self._duplicate_counts.update((url_token, task_id), counted))[digest] % configs
        )

    async def keep_task(self, registration: Registration, task: Task) -> None:
        """Sets the task that the agent's updates are folded into."""
        await self.folded.put(registration.queue_name, task)

    async def count(self) -> int:
        return await self._registrations.count()

    async def revocation(self, token: str, successor: Registration | None = None) -> list[Write]:
        """The writes that remove a registration. What waits for it goes to its successor."""
        if (revoked := await self.by_token(token)) is None:
            return []
        name = revoked.queue_name
        writes = [
            records.write((token,), None) for records in (self._registrations, self._task_ids)
        ]
        head = await self.queues.heads.read(name)
        if successor and successor.queue_name == name:
            return writes + readdressed(head, successor.fields)
        writes += [records.write(name, None) for records in (self.folded, self.fetched)]
        return writes + readdressed(head, None)

    def write(self, registration: Registration) -> Write:
        return self._registrations.write((registration.token,), registration.fields)

    def _lock(self, registration: Registration) -> asyncio.Lock:
        """All sends to one webhook change one record, so in one process they take turns."""
        return self._locks.setdefault(registration.url_token, asyncio.Lock())


def _live_sends(stored: StoredRecord) -> list[FirstSend]:
    oldest = time.time() - _FIRST_SEND_SECONDS
    return [send for send in map(FirstSend._make, stored.value or ()) if send.at > oldest]


def _without_send(stored: StoredRecord, token: str) -> Write:
    return stored.replace([list(send) for send in _live_sends(stored) if send.token != token])


def _with_token(listed: StoredRecord, token: str, without: str | None = None) -> Write:
    others = [one for one in listed.value or () if one not in (token, without)]
    return listed.replace([*others, token][-_MAX_LISTED:])
