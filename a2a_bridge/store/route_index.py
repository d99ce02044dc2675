"""One route's part of the index, in terms of calls and hub tasks.

A task's row says whose the task is, and whose its context. An id that has no such row, as that of a
context with only direct replies, gets a *reservation*: a row that no list shows.
"""

from collections.abc import Iterable
from functools import lru_cache
from time import monotonic
from typing import Literal, NamedTuple

from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import tasks
from a2a_bridge.protocol.fields import now, sortable
from a2a_bridge.protocol.hub import MESSAGE, SENDS, TERMINAL, Call, Event, Task
from a2a_bridge.store.base import IndexedTask, TaskQuery, TaskUpdate
from a2a_bridge.store.ids import shortened
from a2a_bridge.store.index import TaskIndex
from a2a_bridge.store.keys import Keys
from a2a_bridge.store.places import NOT_LIVE, Places

Kind = Literal["task", "context"]

_RECENT_SECONDS = 30
_MAX_RECENT = 10_000


class HashedKeys(NamedTuple):
    """What the index holds in place of a route, a tenant and a caller."""

    scope: str
    owner: str


class RouteIndex:
    def __init__(self, index: TaskIndex, keys: Keys, route: RouteConfig) -> None:
        self._index = index
        self._keys = keys
        self._route = route.name
        self._keeps_owners = route.checks_owners
        self._places = Places(index, keys, route) if route.instances else None
        # Later calls go by the ids that a send gives, so each is stored before the caller hears it.
        self.stores_ids_first = self._keeps_owners or self._places is not None
        self._cached_hashed_keys = lru_cache(maxsize=1024)(self._compute_hashed_keys)
        self._recent: dict[tuple[Kind, str, str], str] = {}
        self._recent_until = 0.0

    def hashed_keys(self, tenant: str, identity: str) -> HashedKeys:
        """A tenant is the caller's own text, of any size, so no cache may hold it."""
        return (self._compute_hashed_keys if tenant else self._cached_hashed_keys)(tenant, identity)

    def note(self, call: Call, task: Task, *, is_owner: bool = False) -> None:
        """For a task's state as a call has seen it."""
        self._index.enqueue(self._route, self._row(call, task, is_owner))
        if self._places:
            state = task["status"]["state"]
            for row in self._places.rows(None, task["id"], task["contextId"], state):
                self._index.enqueue(self._route, row)

    def is_new(self, call: Call, task_id: str) -> bool:
        """Whether the agent answers a send with an id that this call has yet to store."""
        return self.stores_ids_first and call.operation in SENDS and task_id not in call.stored_ids

    async def add(self, call: Call, task: Task, upstream: str) -> None:
        """For a task that this call has made. Its owner and its instance share one write."""
        task_id, context_id = task["id"], task["contextId"]
        rows = [self._row(call, task, True)]
        if self._keeps_owners and call.tenant:
            rows.append(self._reservation("context", "", call.identity, context_id))
        if self._places:
            rows += self._places.rows(upstream, task_id, context_id, task["status"]["state"])
        await self._index.add_durably(self._route, rows, must_persist=self._keeps_owners)
        call.stored_ids += (task_id,)

    async def add_ids(self, call: Call, events: Iterable[Event], upstream: str) -> None:
        """Stores the ids in the answer to a send that no task has brought already."""
        for event in events:
            if event.kind == MESSAGE:
                await self._add_message(call, event, upstream)
            elif self.is_new(call, event.task_id):
                task = tasks.blank(event.task_id, event.value["contextId"])
                task["status"] = event.value.get("status", task["status"])
                await self.add(call, task, upstream)

    async def add_notified(self, tenant: str, identity: str, event: Event) -> None:
        """A webhook can tell a caller of its new task before the answer to its send does."""
        if self._keeps_owners and event.task_id:
            context_id = event.value.get("contextId", "")
            await self._reserve_ids(tenant, identity, event.task_id, context_id)

    def note_notified(self, event: Event) -> None:
        """Notifications may come out of order, so only the end of a task is believed."""
        if self._places and (state := event.value.get("status", {}).get("state")) in TERMINAL:
            self._places.note_state(event.task_id, state)

    def check_writable(self) -> None:
        self._index.check_writable()

    async def find_task(self, tenant: str, task_id: str) -> IndexedTask | None:
        return await self._index.last_known(self.hashed_keys(tenant, "").scope, task_id)

    async def owner_of(self, kind: Kind, tenant: str, id_: str) -> str:
        """Blank if no task's row says. An owner never changes, so a recent answer still holds."""
        scope, clock = self.hashed_keys(tenant, "").scope, monotonic()
        if clock > self._recent_until or len(self._recent) >= _MAX_RECENT:
            self._recent, self._recent_until = {}, clock + _RECENT_SECONDS
        if owner := self._recent.get(key := (kind, scope, shortened(id_)), ""):
            return owner
        if kind == "context":
            owner = await self._index.owner_of_context(scope, id_)
        elif known := await self._index.last_known(scope, id_):
            owner = known.owner
        if owner and not self._index.is_shared:  # With a shared store down, a call must fail.
            self._recent[key] = owner
        return owner

    async def newest_in_context(self, tenant: str, identity: str, context_id: str) -> str:
        """The id of one caller's latest task there, or blank."""
        query = TaskQuery(self.hashed_keys(tenant, identity).owner, context_id)
        return next((entry.task_id for entry in await self._index.page(query, None, 1)), "")

    async def owns_reservation(
        self, kind: Kind, tenant: str, identity: str, id_: str
    ) -> bool | None:
        """Whether the reservation is this caller's. None if there is none."""
        row = self._reservation(kind, tenant, identity, id_)
        known = await self._index.last_known(row.scope, id_)
        if known and known.owner == row.owner:
            self._index.enqueue(self._route, row)  # It lasts from its latest use.
        return known.owner == row.owner if known else None

    async def reserve(self, kind: Kind, identity: str, id_: str) -> bool:
        """For an id that a caller has chosen. False if another caller has been quicker."""
        return await self._index.claim(self._route, self._reservation(kind, "", identity, id_))

    def note_missing(self, task_id: str) -> None:
        """The task's own instance has told its owner that it has no such task."""
        if self._places:
            self._places.note_state(task_id, NOT_LIVE)

    async def unlist(self, call: Call, task_id: str) -> None:
        """Takes a task off its owner's lists. It stays theirs, in case the agent does have it."""
        if self._keeps_owners and (known := await self.find_task(call.tenant, task_id)):
            await self._reserve_ids(call.tenant, call.identity, task_id, known.context_id)
        await self._index.forget(self.hashed_keys(call.tenant, "").scope, task_id)

    async def _reserve_ids(self, tenant: str, identity: str, task_id: str, context_id: str) -> None:
        rows = [
            self._reservation("task", tenant, identity, task_id),
            self._reservation("context", "", identity, context_id),
        ]
        await self._index.add_durably(
            self._route, [row for row in rows if row.task_id], must_persist=True
        )

    async def _add_message(self, call: Call, message: Event, upstream: str) -> None:
        named = message.task_id, message.value.get("contextId", "")
        # The pair is remembered, not the task id, so that a later Task with this id is indexed.
        if (both := ascii(named)) in call.stored_ids:
            return
        task_id, context_id = "" if named[0] in call.stored_ids else named[0], named[1]
        rows = self._places.rows(upstream, task_id, context_id, NOT_LIVE) if self._places else []
        if self._keeps_owners and task_id:
            rows.append(self._reservation("task", call.tenant, call.identity, task_id))
        if self._keeps_owners and context_id:
            rows.append(self._reservation("context", "", call.identity, context_id))
        if rows:
            await self._index.add_durably(self._route, rows, must_persist=self._keeps_owners)
        call.stored_ids += (both,)

    def _compute_hashed_keys(self, tenant: str, identity: str) -> HashedKeys:
        owner = self._keys.digest("owner", self._route, tenant, identity)
        return HashedKeys(self._keys.scope(self._route, tenant), owner)

    def _row(self, call: Call, task: Task, is_owner: bool) -> TaskUpdate:
        state, stated = task["status"]["state"], task["status"].get("timestamp")
        scope, owner = self.hashed_keys(call.tenant, call.identity)
        time, owner = sortable(stated or now()), owner if is_owner else ""
        return TaskUpdate(scope, task["id"], owner, task["contextId"], state, time, not stated)

    def _reservation(self, kind: Kind, tenant: str, identity: str, id_: str) -> TaskUpdate:
        scope, owner = self.hashed_keys(tenant, identity)
        return TaskUpdate(f"{scope}-{kind}", id_, f"{owner}-{kind}", "", "", sortable(now()), True)
