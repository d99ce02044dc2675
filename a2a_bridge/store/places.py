"""Which instance of an agent has each task and context.

A place is a row of the task index, in a scope of its own and with the instance for its owner. So it
shares the write that makes a new task safe, and the index counts an instance's tasks by state.
"""

from collections.abc import Collection
from typing import NamedTuple

from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol.fields import now, sortable
from a2a_bridge.protocol.hub import INTERRUPTED, STATES, TERMINAL
from a2a_bridge.store.base import ListPosition, TaskQuery, TaskUpdate
from a2a_bridge.store.index import TaskIndex
from a2a_bridge.store.keys import Keys

LIVE = STATES - TERMINAL
# This is the state of a task that its instance has forgotten, or that only a Message has named.
NOT_LIVE = "gone"
UNPLACED = ""  # This stands for the instance of a task that was made behind a single URL.
# Redis keeps an owner's rows by id alone, and an agent may give a task and its context one id.
_OF_CONTEXT = "-context"


class LiveTasks(NamedTuple):
    """An instance's unfinished tasks. One that has not been found yet counts for them all."""

    running: int
    paused: int


class Places:
    """An instance is given by its URL, exactly as the route's settings have it."""

    def __init__(self, index: TaskIndex, keys: Keys, route: RouteConfig) -> None:
        self._index = index
        self._route = route
        self._all_tasks = keys.scope(route.name)
        self._tasks = keys.digest("places of tasks", route.name)
        self._contexts = keys.digest("places of contexts", route.name)
        names = {one.url: one.canonical_url for one in route.instances} | {UNPLACED: ""}
        self._owners = {url: keys.digest("instance", route.name, names[url]) for url in names}
        self._urls = {owner: url for url, owner in self._owners.items()}

    def rows(self, url: str | None, task_id: str, context_id: str, state: str) -> list[TaskUpdate]:
        """The updates for whichever ids are given. With no URL they renew places, but make none."""
        owner, time = "" if url is None else self._owners[url], sortable(now())
        rows = [
            TaskUpdate(self._tasks, task_id, owner, "", state, time, True),
            TaskUpdate(
                self._contexts, context_id, owner and owner + _OF_CONTEXT, "", "context", time, True
            ),
        ]
        return [row for row in rows if row.task_id]

    def note_state(self, task_id: str, state: str) -> None:
        self._index.enqueue(self._route.name, *self.rows(None, task_id, "", state))

    async def of_task(self, task_id: str) -> str:
        """Blank if it has no place, or one that the route no longer lists."""
        known = await self._index.last_known(self._tasks, task_id)
        return self._urls.get(known.owner, "") if known else ""

    async def of_context(self, context_id: str) -> str:
        """A context whose instance has been removed is set free, to go on somewhere else."""
        known = await self._index.last_known(self._contexts, context_id)
        url = self._urls.get(known.owner.removesuffix(_OF_CONTEXT), "") if known else ""
        if known and not url:
            await self._index.forget(self._contexts, context_id)
        return url

    async def reassign(self, url: str, task_id: str, context_id: str, state: str) -> None:
        """Stores where a search has found a task. The place that it had must go first."""
        await self._index.forget(self._tasks, task_id)
        await self._index.add_durably(self._route.name, self.rows(url, task_id, context_id, state))

    async def adopt_unplaced(self) -> None:
        """Counts in the live tasks that the route had before it listed instances."""
        async for task in self._index.scan(self._all_tasks):
            if task.state in LIVE and not await self._index.last_known(self._tasks, task.task_id):
                self._index.enqueue(
                    self._route.name, *self.rows(UNPLACED, task.task_id, "", task.state)
                )

    async def page(
        self, url: str, state: str, before: ListPosition | None, limit: int
    ) -> list[ListPosition]:
        return await self._index.page(TaskQuery(self._owners[url], state=state), before, limit)

    async def live_tasks(self) -> list[LiveTasks]:
        """From the store alone. It is empty for a route with a single URL."""
        return [
            LiveTasks(
                await self._count(one.url, LIVE - INTERRUPTED),
                await self._count(one.url, INTERRUPTED),
            )
            for one in self._route.instances
        ]

    async def _count(self, url: str, states: Collection[str]) -> int:
        owners = self._owners[url], self._owners[UNPLACED]
        queries = [TaskQuery(owner, state=state) for owner in owners for state in states]
        return sum([await self._index.total(query) for query in queries])
