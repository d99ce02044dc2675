"""The webhooks that one route relays, kept in the store."""

from dataclasses import asdict, dataclass, field

from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.fields import PARKING_KEY
from a2a_bridge.protocol.hub import Json, Task
from a2a_bridge.protocol.losses import lose
from a2a_bridge.store import Vault
from a2a_bridge.webhooks.urls import new_token

MAX_KEPT_BYTES = 1024 * 1024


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


class Registry:
    def __init__(self, vault: Vault, route: str) -> None:
        self._registrations = vault.drawer("relay", route)
        self._tokens = vault.drawer("relay-name", route)
        self._learned = vault.drawer("relay-task-id", route)
        self._tasks = vault.drawer("relay-task", route)

    async def save(self, registration: Registration) -> None:
        await self._registrations.put((registration.token,), asdict(registration))

    async def by_token(self, token: str) -> Registration | None:
        if not (fields := await self._registrations.get((token,))):
            return None
        registration = Registration(**fields)
        registration.task_id = registration.task_id or await self._learned.get((token,)) or ""
        return registration

    async def by_name(self, tenant: str, task_id: str, config_id: str) -> Registration | None:
        token = await self._tokens.get((tenant, task_id, config_id))
        return await self.by_token(token) if token else None

    async def confirm(self, registration: Registration, task_id: str) -> None:
        """Ties it to its task, for good, and revokes the one that it replaces."""
        if not registration.task_id:
            registration.task_id = await self._learned.claim((registration.token,), task_id)
        earlier = await self._tokens.claim(_name(registration), registration.token)
        if earlier != registration.token:
            await self._tokens.put(_name(registration), registration.token)
            await self._remove(earlier)

    async def keep_alive(self, registration: Registration) -> None:
        await self._tokens.get(_name(registration))

    async def withdraw(self, registration: Registration) -> None:
        """For one that the agent did not accept, and that therefore replaced nothing."""
        await self._remove(registration.token)

    async def revoke(self, tenant: str, task_id: str, config_id: str) -> None:
        if token := await self._tokens.get((tenant, task_id, config_id)):
            await self._remove(token)
            await self._tokens.delete((tenant, task_id, config_id))

    async def count(self) -> int:
        return await self._registrations.count()

    async def kept_task(self, registration: Registration) -> Task | None:
        task: Task | None = await self._tasks.get((registration.token,))
        return task

    async def keep_task(self, registration: Registration, task: Task) -> None:
        """Past the cap only the status is kept, and the task says so in its metadata."""
        if len(jsontext.dumps(task)) > MAX_KEPT_BYTES:
            lose("webhook.task")
            status, metadata = task["status"]["state"], {PARKING_KEY: {"truncated": True}}
            task = {"id": task["id"], "contextId": task["contextId"], "status": {"state": status}}
            task["metadata"] = metadata
        await self._tasks.put((registration.token,), task)

    async def drop_task(self, registration: Registration) -> None:
        await self._tasks.delete((registration.token,))

    async def _remove(self, token: str) -> None:
        for drawer in (self._registrations, self._learned, self._tasks):
            await drawer.delete((token,))


def _name(registration: Registration) -> tuple[str, str, str]:
    return registration.tenant, registration.task_id, registration.config_id
