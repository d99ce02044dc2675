"""ListTasks for an agent that lacks it. The index knows whose a task is; the agent, what it is."""

import asyncio
import base64
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from a2a_bridge.agent import Link
from a2a_bridge.config import RouteConfig
from a2a_bridge.guarantees.reads import get_task
from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import STATES, TERMINAL, Call, Json, Task
from a2a_bridge.protocol.timestamps import now, sortable
from a2a_bridge.store import Entry, Keys, Shelf, Sighting, TaskIndex

DEFAULT_PAGE_SIZE = 50
GETS_AT_ONCE = 8
# Bounds on the reads for one page: of unfinished tasks before it, and of the tasks in it.
MAX_REFRESHED = 500
MAX_READ = 1000


class _Place(NamedTuple):
    """Where a caller's tasks stand in the index."""

    scope: str
    owner: str


class Listing:
    def __init__(self, route: RouteConfig, index: TaskIndex, keys: Keys) -> None:
        self._route = route
        self._index = index
        self._keys = keys
        self._known_place = lru_cache(maxsize=1024)(self._new_place)

    def note(self, call: Call, task: Task, *, created: bool = False) -> None:
        """Only the send that created a task gives it an owner."""
        state, stated = task["status"]["state"], task["status"].get("timestamp")
        time = sortable(stated or now())
        place = self._place(call)
        owner = place.owner if created else ""
        self._index.note(
            Sighting(place.scope, task["id"], owner, task["contextId"], state, time, not stated)
        )

    async def add(self, call: Call, task: Task) -> None:
        """Indexes a task that this call has made, before its caller is told of it."""
        self.note(call, task, created=True)

    async def page(self, call: Call, agent: Link) -> Json:
        params = call.params
        size = params.get("pageSize", DEFAULT_PAGE_SIZE)
        since = params.get("statusTimestampAfter")
        shelf = Shelf(
            self._place(call).owner,
            params.get("contextId", ""),
            params.get("status", ""),
            sortable(since) if since else "",
        )
        cursor = self._read_token(params.get("pageToken", ""), shelf)
        page: Json = {"tasks": [], "nextPageToken": "", "pageSize": size, "totalSize": 0}
        # On an old agent a task's id is its only secret, so anonymous callers are kept apart.
        if not (call.identity or shelf.context_id or self._route.list_anonymous_tasks):
            return page
        if cursor is None:
            await self._refresh_unfinished(call, agent, shelf)
        found, cursor = await self._fill(call, agent, shelf, cursor, size)
        for task in found:
            _select_artifacts(task, params.get("includeArtifacts", False))
        return page | {
            "tasks": found,
            "nextPageToken": self._write_token(cursor, shelf) if cursor else "",
            "totalSize": await self._index.total(shelf),
        }

    async def _refresh_unfinished(self, call: Call, agent: Link, shelf: Shelf) -> None:
        """These may have moved on unseen, into the filter or up the order."""
        await self._index.catch_up()
        entries: list[Entry] = []
        for state in STATES - TERMINAL:
            unfinished = Shelf(shelf.owner, shelf.context_id, state)
            entries += await self._index.page(unfinished, None, MAX_REFRESHED)
        newest = sorted(entries, reverse=True)[:MAX_REFRESHED]
        await self._read(call, agent, newest, 0, keep=False)

    async def _fill(
        self, call: Call, agent: Link, shelf: Shelf, cursor: Entry | None, size: int
    ) -> tuple[list[Task], Entry | None]:
        found: list[tuple[Entry, Task]] = []
        has_more, read = True, 0
        while has_more and len(found) < size and read < MAX_READ:
            wanted = size - len(found)
            entries = await self._index.page(shelf, cursor, wanted + 1)
            has_more, entries = len(entries) > wanted, entries[:wanted]
            present = await self._read(call, agent, entries, call.params.get("historyLength"))
            found += [(_place(entry, task), task) for entry, task in present if _fits(task, shelf)]
            cursor, read = entries[-1] if entries else cursor, read + len(entries)
        found.sort(key=lambda pair: pair[0], reverse=True)
        return [task for _, task in found], cursor if has_more else None

    async def _read(
        self,
        call: Call,
        agent: Link,
        entries: list[Entry],
        history: int | None,
        *,
        keep: bool = True,
    ) -> list[tuple[Entry, Task]]:
        """Asks the agent for each task, and brings the index up to date with its answers."""
        present: list[tuple[Entry, Task]] = []
        waiting = iter(entries)

        async def work() -> None:
            for entry in waiting:
                try:
                    task = await self._read_one(call, agent, entry.task_id, history)
                except A2AError as error:
                    if keep or error.kind is not errors.INVALID_AGENT_RESPONSE:
                        raise
                    continue  # it fails only the page that holds it
                if task and keep:
                    present.append((entry, task))

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(GETS_AT_ONCE, len(entries))):
                    workers.create_task(work())
        except* A2AError as failures:
            raise failures.exceptions[0] from None
        return present

    async def _read_one(
        self, call: Call, agent: Link, task_id: str, history: int | None
    ) -> Task | None:
        try:
            task = await get_task(call, agent, task_id, history)
        except A2AError as error:
            if error.kind is not errors.TASK_NOT_FOUND:
                raise
            await self._index.forget(self._place(call).scope, task_id)
            return None
        self.note(call, task)
        return task

    def _place(self, call: Call) -> _Place:
        """A tenant is the caller's own text, of any size, so no cache may hold it."""
        find = self._new_place if call.tenant else self._known_place
        return find(call.tenant, call.identity)

    def _new_place(self, tenant: str, identity: str) -> _Place:
        digest, route = self._keys.digest, self._route.name
        return _Place(digest("scope", route, tenant), digest("owner", route, tenant, identity))

    def _write_token(self, cursor: Entry, shelf: Shelf) -> str:
        sealed = self._keys.seal(jsontext.dumps(list(cursor)), shelf.owner)
        return base64.urlsafe_b64encode(sealed).decode().rstrip("=")

    def _read_token(self, token: str, shelf: Shelf) -> Entry | None:
        """A token is sealed for its owner, so it is of no use to anyone else."""
        if not token:
            return None
        with suppress(ValueError):
            if plain := self._keys.unseal(base64.urlsafe_b64decode(token + "=="), shelf.owner):
                return Entry(*jsontext.loads(plain))
        raise Malformed("pageToken", "was not given to this caller").blame_caller()


def _place(entry: Entry, task: Task) -> Entry:
    timestamp = task["status"].get("timestamp")
    return Entry(sortable(timestamp), entry.task_id) if timestamp else entry


def _fits(task: Task, shelf: Shelf) -> bool:
    in_state = shelf.state in ("", task["status"]["state"])
    return in_state and shelf.context_id in ("", task["contextId"])


def _select_artifacts(task: Task, wanted: bool) -> None:
    if wanted:
        task.setdefault("artifacts", [])
    else:
        task.pop("artifacts", None)
