"""ListTasks for an agent that lacks it. The index knows whose a task is; the agent, what it is."""

import asyncio
import base64
from collections.abc import Awaitable, Callable, Set
from contextlib import suppress
from time import monotonic
from typing import TypeVar

import structlog

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.instances import Instances, client_for_task
from a2a_bridge.config import RouteConfig
from a2a_bridge.guarantees.misses import NotFoundCounter
from a2a_bridge.guarantees.reads import get_task
from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.fields import PARKING_KEY, sortable
from a2a_bridge.protocol.hub import INTERRUPTED, STATES, TERMINAL, Call, Json, Task
from a2a_bridge.protocol.losses import count_loss
from a2a_bridge.store import (
    ListPosition,
    RouteIndex,
    Storage,
    TaskQuery,
    is_shortened,
)

log = structlog.get_logger()

DEFAULT_PAGE_SIZE = 50
GETS_AT_ONCE = 8
# Bounds on the reads for one page: of unfinished tasks before it, and of the tasks in it.
MAX_REFRESHED = 500
MAX_READ = 1000

_RUNNING = STATES - TERMINAL - INTERRUPTED
_CACHE_SIZE = 1024
# What an agent that is up and accepts the caller may answer for one task alone.
_FAULTS_OF_A_TASK = (errors.INVALID_AGENT_RESPONSE, errors.INTERNAL_ERROR, errors.AGENT_FAILED)

_Item = TypeVar("_Item")


class Listing:
    def __init__(
        self,
        route: RouteConfig,
        storage: Storage,
        route_index: RouteIndex,
        instances: Instances | None,
    ) -> None:
        self._route = route
        self._index = storage.index
        self._keys = storage.keys
        self._route_index = route_index
        self._instances = instances
        self._misses = NotFoundCounter()
        self._refreshed_to: dict[str, ListPosition] = {}  # where the next refresh of a list goes on

    async def page(self, call: Call, agent: AgentClient) -> Json:
        if call.identity_rotates:
            raise errors.UNSUPPORTED_OPERATION(
                "The bridge cannot tell which tasks were made with this caller's earlier tokens. "
                "For ListTasks, the route needs auth.jwt or caller_header"
            )
        params = call.params
        size = params.get("pageSize", DEFAULT_PAGE_SIZE)
        since = params.get("statusTimestampAfter")
        query = TaskQuery(
            self._route_index.hashed_keys(call.tenant, call.identity).owner,
            params.get("contextId", ""),
            params.get("status", ""),
            sortable(since) if since else "",
        )
        cursor = self._read_token(params.get("pageToken", ""), query)
        # On an old agent a task's id is its only secret, so anonymous callers are kept apart.
        if not (call.identity or query.context_id or self._route.list_anonymous_tasks):
            return {"tasks": [], "nextPageToken": "", "pageSize": 0, "totalSize": 0}
        if cursor is None:
            await self._refresh_unfinished(call, agent, query, size)
        found, cursor, missed = await self._fill(call, agent, query, cursor, size)
        gone = sum(self._misses.has(query.owner, task_id) for task_id in missed)
        return {
            "tasks": found,
            "nextPageToken": self._write_token(cursor, query) if cursor else "",
            "pageSize": len(found),  # The Java client refuses any other number.
            "totalSize": max(len(found), await self._index.total(query) - gone),
        }

    async def _refresh_unfinished(
        self, call: Call, agent: AgentClient, query: TaskQuery, size: int
    ) -> None:
        """Reads unfinished tasks again, since their state or order may have changed with no call.

        A stale state hides a task only from a filtered list, so only those read many tasks.
        """
        await self._index.wait_for_replicas()
        few = max(size, GETS_AT_ONCE)
        await self._refresh(
            call, agent, query, _RUNNING, MAX_REFRESHED if _filters_on_status(query) else few
        )
        await self._refresh(call, agent, query, INTERRUPTED, few)

    async def _refresh(
        self, call: Call, agent: AgentClient, query: TaskQuery, states: Set[str], count: int
    ) -> None:
        """Reads batches of `count` tasks while some have changed. The next list resumes there."""
        name = self._keys.digest(query.owner, query.context_id, *states)
        cursor = self._refreshed_to.pop(name, None) if count < MAX_REFRESHED else None
        moved: list[ListPosition] = []

        async def refresh(known: tuple[ListPosition, str]) -> None:
            entry, state = known
            try:
                task = await self._read(call, agent, entry.task_id, 0)
            except A2AError as error:
                if _filters_on_status(query) and not self._is_fault_of_a_task(error):
                    raise
                return
            if task and task["status"]["state"] != state:
                moved.append(entry)
                # With its owner, the update has to be written before this list can be read.
                if _filters_on_status(query):
                    self._route_index.note(call, task, is_owner=True)

        for _ in range(MAX_REFRESHED // count):
            unfinished = await self._in_states(query, states, cursor, count + 1)
            if cursor and not unfinished:
                unfinished = await self._in_states(query, states, None, count + 1)
            moved.clear()
            await _for_each(unfinished[:count], refresh)
            if len(unfinished) <= count:
                return
            cursor = unfinished[count - 1][0]
            if not moved:
                break
        if len(self._refreshed_to) >= _CACHE_SIZE:
            del self._refreshed_to[next(iter(self._refreshed_to))]
        if cursor:
            self._refreshed_to[name] = cursor

    async def _in_states(
        self, query: TaskQuery, states: Set[str], before: ListPosition | None, limit: int
    ) -> list[tuple[ListPosition, str]]:
        found = []
        for state in states:
            entries = await self._index.page(query._replace(state=state, since=""), before, limit)
            found += [(entry, state) for entry in entries]
        return sorted(found, reverse=True)[:limit]

    async def _fill(
        self,
        call: Call,
        agent: AgentClient,
        query: TaskQuery,
        cursor: ListPosition | None,
        size: int,
    ) -> tuple[list[Task], ListPosition | None, list[str]]:
        """The page, where the next begins, and the ids of the tasks that the agent did not find."""
        found: list[tuple[ListPosition, Task]] = []
        missed: list[str] = []

        async def collect(entry: ListPosition) -> None:
            task = await self._listed(call, agent, query, entry.task_id)
            if task is None:
                missed.append(entry.task_id)
            elif _fits(task, query):
                found.append((_current_position(entry, task), task))

        has_more, read = True, 0
        while has_more and len(found) < size and read < MAX_READ:
            wanted = size - len(found)
            entries = await self._index.page(query, cursor, wanted + 1)
            has_more, entries = len(entries) > wanted, entries[:wanted]
            await _for_each(entries, collect)
            cursor, read = entries[-1] if entries else cursor, read + len(entries)
        found.sort(key=lambda pair: pair[0], reverse=True)
        return [task for _, task in found], cursor if has_more else None, missed

    async def _listed(
        self, call: Call, agent: AgentClient, query: TaskQuery, task_id: str
    ) -> Task | None:
        """A task as the page shows it. What was not asked for is let go before the next read."""
        try:
            task = await self._read(call, agent, task_id, call.params.get("historyLength"))
        except A2AError as error:
            if not self._is_fault_of_a_task(error):
                raise
            return await self._from_index(call, query, task_id, error)
        if task and call.params.get("includeArtifacts"):
            task.setdefault("artifacts", [])
        elif task:
            task.pop("artifacts", None)
        return task

    async def _from_index(
        self, call: Call, query: TaskQuery, task_id: str, error: A2AError
    ) -> Task | None:
        """Stands in for a task that cannot be read, and says so."""
        if not (known := await self._route_index.find_task(call.tenant, task_id)):
            return None
        context_id = "" if is_shortened(known.context_id) else known.context_id
        count_loss("list.task")
        reason = error.kind.name if error.from_agent else error.message
        log.warning("a task cannot be read, and is listed as last known", error=reason)
        return {
            "id": task_id,
            "contextId": query.context_id or context_id,
            "status": {"state": known.state},
            "metadata": {PARKING_KEY: {"unreadable": error.message}},
        }

    async def _read(
        self, call: Call, agent: AgentClient, task_id: str, history: int | None
    ) -> Task | None:
        """Asks the agent for a task, and brings the index up to date with its answer."""
        if is_shortened(task_id):
            raise errors.INTERNAL_ERROR("The task's id is too long to keep, and is shortened here")
        owner = self._route_index.hashed_keys(call.tenant, call.identity).owner
        try:
            if self._instances:
                agent = await client_for_task(self._instances, call, task_id)
            task = await get_task(call, agent, task_id, history)
        except A2AError as error:
            if error.kind is not errors.TASK_NOT_FOUND:
                raise
            self._route_index.note_missing(task_id)
            if self._misses.add(owner, task_id, monotonic()):
                with suppress(A2AError):
                    await self._route_index.unlist(call, task_id)
            return None
        self._misses.clear(owner, task_id)
        self._route_index.note(call, task)
        return task

    def _is_fault_of_a_task(self, error: A2AError) -> bool:
        """An instance that is down must not keep the tasks of the others from the list."""
        if self._instances and error.kind in errors.GATEWAY_ERRORS:
            return True
        is_of_agent = error.had_no_effect or error.needs_rediscovery
        return error.kind in _FAULTS_OF_A_TASK and not is_of_agent

    def _write_token(self, cursor: ListPosition, query: TaskQuery) -> str:
        sealed = self._keys.seal(jsontext.dumps(list(cursor)), query.owner)
        return base64.urlsafe_b64encode(sealed).decode().rstrip("=")

    def _read_token(self, token: str, query: TaskQuery) -> ListPosition | None:
        """A token is sealed for its owner, so it is of no use to anyone else."""
        if not token:
            return None
        with suppress(ValueError):
            if plain := self._keys.unseal(base64.urlsafe_b64decode(token + "=="), query.owner):
                return ListPosition(*jsontext.loads(plain))
        raise Malformed("pageToken", "was not given to this caller").blame_caller()


async def _for_each(items: list[_Item], read: Callable[[_Item], Awaitable[None]]) -> None:
    waiting = iter(items)

    async def work() -> None:
        for item in waiting:
            await read(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(GETS_AT_ONCE, len(items))):
                workers.create_task(work())
    except* A2AError as failures:
        raise failures.exceptions[0] from None


def _filters_on_status(query: TaskQuery) -> bool:
    """Whether a task that has moved on unseen would be left out, and not only out of order."""
    return bool(query.state or query.since)


def _current_position(entry: ListPosition, task: Task) -> ListPosition:
    timestamp = task["status"].get("timestamp")
    return ListPosition(sortable(timestamp), entry.task_id) if timestamp else entry


def _fits(task: Task, query: TaskQuery) -> bool:
    in_state = query.state in ("", task["status"]["state"])
    return in_state and query.context_id in ("", task["contextId"])
