"""The task index. Updates reach the store in batches, but a new task is made safe at once."""

import asyncio
import secrets
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from contextvars import Context
from functools import lru_cache
from io import FileIO
from itertools import islice
from math import inf
from pathlib import Path
from time import monotonic

import orjson
import structlog

from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.fields import now, sortable
from a2a_bridge.protocol.hub import Call, Task
from a2a_bridge.store.base import Entry, Store, TaskQuery, TaskUpdate, unavailable
from a2a_bridge.store.ids import MAX_ID_LENGTH, is_shortened, shortened
from a2a_bridge.store.keys import Keys
from a2a_bridge.store.routes import RouteNames

log = structlog.get_logger()

_BATCH_SIZE = 1000
_MAX_PENDING = 100_000
# After a write as slow as the first figure, calls do not wait for the store for the second.
_SLOW_SECONDS = 1
_NO_WAIT_SECONDS = 5


class Journal:
    """New tasks on their way into SQLite, in plain files beside it.

    Like a commit in SQLite's WAL mode, an append outlives the process once the kernel has it. But
    it needs no lock and no other thread, so a call does not have to wait for the index.
    """

    def __init__(self, database: Path) -> None:
        self._prefix = f"{database}-tasks-"
        self._closed = list(database.parent.glob(f"{database.name}-tasks-*"))
        self._file: FileIO | None = None

    def left_over(self) -> Iterator[tuple[str, TaskUpdate]]:
        """What an earlier process did not get to write. A line that was cut short is skipped."""
        for path in self._closed:
            with suppress(FileNotFoundError), path.open("rb") as lines:
                for line in lines:
                    with suppress(ValueError, TypeError):
                        route, *fields = orjson.loads(line)
                        yield route, TaskUpdate(*fields)

    def append(self, route: str, update: TaskUpdate) -> bool:
        """False if the disk did not take it."""
        line = b"\n" + orjson.dumps((route, *update))
        try:
            self._file = self._file or FileIO(self._prefix + secrets.token_hex(8), "a")
            return self._file.write(line) == len(line)
        except OSError:
            return False

    def before_write(self) -> None:
        """Later tasks go to a new file, unless a failed write has left one waiting already."""
        if not self._closed:
            self.close_file()

    def after_write(self, *, has_more: bool) -> None:
        """Removes the files whose tasks are all in the index now."""
        if not has_more:
            self.close_file()
        while self._closed:
            with suppress(OSError):
                self._closed.pop().unlink()

    def close_file(self) -> None:
        if file := self._file:
            self._file = None
            self._closed.append(Path(str(file.name)))
            with suppress(OSError):
                file.close()


class TaskIndex:
    def __init__(self, store: Store, routes: RouteNames, journal: Journal | None) -> None:
        self._store = store
        self._routes = routes
        self._journal = journal
        self._pending: dict[tuple[str, str], TaskUpdate] = {}
        self._pending_routes: set[str] = set()
        self._waiters: list[asyncio.Future[None]] = []
        self._write_now = asyncio.Event()
        self._writer: asyncio.Task[None] | None = None
        self._failure = ""  # why the last write failed, if it did
        self._no_wait_until = -inf
        self._dropped = 0
        for route, update in journal.left_over() if journal else ():
            self.note(route, update)

    def note(self, route: str, update: TaskUpdate) -> TaskUpdate | None:
        """Returns it as it will be written, or None if too many are waiting."""
        if len(update.task_id) > MAX_ID_LENGTH or len(update.context_id) > MAX_ID_LENGTH:
            task_id, context_id = shortened(update.task_id), shortened(update.context_id)
            update = update._replace(task_id=task_id, context_id=context_id)
        key = update.scope, update.task_id
        if earlier := self._pending.get(key):
            update = update._replace(owner=earlier.owner or update.owner)
        elif len(self._pending) >= _MAX_PENDING:
            self._dropped += 1
            return None
        self._pending[key] = update
        self._pending_routes.add(route)
        if self._writer is None:
            self._writer = asyncio.create_task(self._keep_writing(), context=Context())
        return update

    async def add(self, route: str, update: TaskUpdate) -> None:
        """Returns once it would outlive a crash, unless the store is down or slow."""
        noted = self.note(route, update)
        if not noted or (self._journal and self._journal.append(route, noted)):
            return
        if self._is_worth_waiting():
            await self._next_write()

    async def settle(self) -> None:
        """Waits for one try at writing what is pending."""
        if self._pending:
            await self._next_write()

    async def catch_up(self) -> None:
        """Waits until what other replicas noted before now has been written."""
        if self._store.shared:
            await asyncio.sleep(2 * self._store.batch_seconds)

    async def page(self, query: TaskQuery, before: Entry | None, limit: int) -> list[Entry]:
        await self._write_for(query.owner)
        pages = [await self._store.page(form, before, limit) for form in _stored_forms(query)]
        return sorted((entry for page in pages for entry in page), reverse=True)[:limit]

    async def total(self, query: TaskQuery) -> int:
        await self._write_for(query.owner)
        return sum([await self._store.total(form) for form in _stored_forms(query)])

    async def last_known(self, scope: str, task_id: str) -> tuple[str, str] | None:
        """A task's context id, blank if it was too long to keep, and its state."""
        known = await self._store.last_known(scope, task_id)
        return ("", known[1]) if known and is_shortened(known[0]) else known

    async def forget(self, scope: str, task_id: str) -> None:
        """If the store cannot do it now, the next list that meets the task asks again."""
        if self._is_worth_waiting():
            try:
                await self._store.forget(scope, task_id)
            except A2AError:
                self._no_wait_until = monotonic() + _NO_WAIT_SECONDS

    async def close(self) -> None:
        if self._writer:
            self._writer.cancel()
        with suppress(A2AError):
            await self._write()
        if self._journal:
            self._journal.close_file()
        if self._pending:
            log.error("tasks could not be indexed before the stop", tasks=len(self._pending))

    def _is_worth_waiting(self) -> bool:
        return not self._failure and monotonic() > self._no_wait_until

    async def _write_for(self, owner: str) -> None:
        """A list must hold all its owner's tasks. It can do without anyone else's updates."""
        if self._pending and (self._is_worth_waiting() or self._has_pending(owner)):
            await self._next_write()
            if self._failure and self._has_pending(owner):
                raise unavailable(self._failure)

    def _has_pending(self, owner: str) -> bool:
        return any(update.owner == owner for update in self._pending.values())

    def _next_write(self) -> asyncio.Future[None]:
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        self._write_now.set()
        return waiter

    async def _keep_writing(self) -> None:
        """Calls that arrive during one write share the next."""
        loop = asyncio.get_running_loop()
        while self._pending or self._waiters:
            if not self._waiters:
                timer = loop.call_later(self._store.batch_seconds, self._write_now.set)
                await self._write_now.wait()
                timer.cancel()
            self._write_now.clear()
            served = len(self._waiters)
            try:
                await self._write()
            except A2AError as error:
                if not self._failure:
                    log.warning("the store is down; tasks wait to be indexed", cause=error.cause)
                # Those who came meanwhile fail with this write, and do not wait out another.
                self._failure, served = error.cause, len(self._waiters)
            else:
                self._failure = ""
            for waiter in self._waiters[:served]:
                if not waiter.done():
                    waiter.set_result(None)
            del self._waiters[:served]
        if self._dropped:
            log.error("tasks went unindexed while the store was down", tasks=self._dropped)
        self._writer, self._dropped = None, 0

    async def _write(self) -> None:
        """An update stays pending until it is written, so neither a fault nor a cancel loses it."""
        updates = iter(list(self._pending.values()))
        if self._journal:
            self._journal.before_write()
        while batch := list(islice(updates, _BATCH_SIZE)):
            start = monotonic()
            await self._store.record(batch)
            is_slow = monotonic() - start > _SLOW_SECONDS
            self._no_wait_until = monotonic() + _NO_WAIT_SECONDS if is_slow else -inf
            for update in batch:
                if self._pending[key := (update.scope, update.task_id)] is update:
                    del self._pending[key]
        with suppress(A2AError):  # The route's next update tries again.
            while self._pending_routes:
                await self._routes.mark(self._pending_routes.pop())
        if self._journal:
            self._journal.after_write(has_more=bool(self._pending))


class RouteIndex:
    """One route's part of the index, in terms of calls and hub tasks."""

    def __init__(self, index: TaskIndex, keys: Keys, route: str) -> None:
        self._index = index
        self._keys = keys
        self._route = route
        self._cached_names = lru_cache(maxsize=1024)(self._new_names)

    def note(self, call: Call, task: Task, *, is_owner: bool = False) -> None:
        self._index.note(self._route, self._update(call, task, is_owner))

    def add(self, call: Call, task: Task) -> Awaitable[None]:
        """For a task that this call has made, which gives it its owner."""
        return self._index.add(self._route, self._update(call, task, True))

    def scope_and_owner(self, call: Call) -> tuple[str, str]:
        """A tenant is the caller's own text, of any size, so no cache may hold it."""
        return (self._new_names if call.tenant else self._cached_names)(call.tenant, call.identity)

    def _new_names(self, tenant: str, identity: str) -> tuple[str, str]:
        owner = self._keys.digest("owner", self._route, tenant, identity)
        return self._keys.scope(self._route, tenant), owner

    def _update(self, call: Call, task: Task, is_owner: bool) -> TaskUpdate:
        state, stated = task["status"]["state"], task["status"].get("timestamp")
        scope, owner = self.scope_and_owner(call)
        time, owner = sortable(stated or now()), owner if is_owner else ""
        return TaskUpdate(scope, task["id"], owner, task["contextId"], state, time, not stated)


def _stored_forms(query: TaskQuery) -> set[TaskQuery]:
    """Format 1 also allows a long context id to be stored whole."""
    return {query, query._replace(context_id=shortened(query.context_id))}
