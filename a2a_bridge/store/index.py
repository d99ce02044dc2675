"""The task index. Updates reach the store in batches, but a new task is made safe at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from contextvars import Context
from itertools import islice
from math import inf
from time import monotonic

import structlog

from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store.base import (
    IndexedTask,
    ListPosition,
    Store,
    TaskQuery,
    TaskUpdate,
    unavailable,
)
from a2a_bridge.store.ids import MAX_ID_LENGTH, shortened
from a2a_bridge.store.journal import Journal
from a2a_bridge.store.routes import RouteNames

log = structlog.get_logger()

_BATCH_SIZE = 1000
_MAX_PENDING = 100_000
# After a write that takes over 1 s, calls stop waiting for the store for 5 s.
_SLOW_SECONDS = 1
_NO_WAIT_SECONDS = 5


class TaskIndex:
    def __init__(self, store: Store, routes: RouteNames, journal: Journal | None) -> None:
        self.is_shared = store.shared
        self._store = store
        self._routes = routes
        self._journal = journal
        self._pending: dict[tuple[str, str], TaskUpdate] = {}
        self._pending_contexts: dict[tuple[str, str], str] = {}  # Each has its owner.
        self._pending_routes: set[str] = set()
        self._waiters: list[asyncio.Future[None]] = []
        self._write_now = asyncio.Event()
        self._writer: asyncio.Task[None] | None = None
        self._failure = ""  # why the last write failed, if it did
        self._no_wait_until = -inf
        self._dropped = 0
        for route, update in journal.left_over() if journal else ():
            self.enqueue(route, update)

    def enqueue(self, route: str, update: TaskUpdate) -> TaskUpdate | None:
        """Returns it as it will be written, or None if too many are waiting."""
        if len(update.task_id) > MAX_ID_LENGTH or len(update.context_id) > MAX_ID_LENGTH:
            task_id, context_id = shortened(update.task_id), shortened(update.context_id)
            update = update._replace(task_id=task_id, context_id=context_id)
        key = update.scope, update.task_id
        if earlier := self._pending.get(key):
            if earlier.owner not in ("", update.owner):
                update = update._replace(owner=earlier.owner)
            if earlier.context_id != update.context_id:  # In the store, too, the first one stays.
                update = update._replace(context_id=earlier.context_id)
        elif len(self._pending) >= _MAX_PENDING:
            self._dropped += 1
            return None
        self._pending[key] = update
        if update.owner:
            self._pending_contexts.setdefault((update.scope, update.context_id), update.owner)
        self._pending_routes.add(route)
        if self._writer is None:
            self._writer = asyncio.create_task(self._keep_writing(), context=Context())
        return update

    async def add_durably(
        self, route: str, updates: list[TaskUpdate], *, must_persist: bool = False
    ) -> None:
        """Returns once they would outlive a crash. They share one write.

        If the store is down, it raises with `must_persist`, and otherwise writes them later.
        """
        noted = [one for update in updates if (one := self.enqueue(route, update))]
        if len(noted) < len(updates):
            if must_persist:
                raise unavailable(f"{_MAX_PENDING:,} tasks are waiting to be written")
        elif self._journal and self._journal.append(route, noted):
            return
        elif must_persist or self._is_worth_waiting():
            await self._next_write()
            if must_persist:
                self.check_writable()

    def check_writable(self) -> None:
        """Raises if the latest write failed. It is being tried again, without any call's help."""
        if self._failure:
            raise unavailable(self._failure)

    async def flush(self) -> None:
        """Waits for one try at writing what is pending."""
        if self._pending:
            await self._next_write()

    async def wait_for_replicas(self) -> None:
        """Waits until what other replicas noted before now has been written."""
        if self._store.shared:
            await asyncio.sleep(2 * self._store.batch_seconds)

    async def page(
        self, query: TaskQuery, before: ListPosition | None, limit: int
    ) -> list[ListPosition]:
        await self._write_for(query.owner)
        pages = [await self._store.page(form, before, limit) for form in _stored_forms(query)]
        return sorted((entry for page in pages for entry in page), reverse=True)[:limit]

    async def total(self, query: TaskQuery) -> int:
        await self._write_for(query.owner)
        return sum([await self._store.total(form) for form in _stored_forms(query)])

    async def last_known(self, scope: str, task_id: str) -> IndexedTask | None:
        """Its ids may be shortened. What is not yet written counts, but makes no second owner."""
        key = scope, shortened(task_id)
        before = self._pending.get(key)  # It may be written, and let go, during the read.
        known = await self._store.last_known(*key)
        update = self._pending.get(key) or before
        if known and update:
            return known._replace(state=update.state)
        if update and update.owner:
            return IndexedTask(update.task_id, update.owner, update.context_id, update.state)
        return known

    async def owner_of_context(self, scope: str, context_id: str) -> str:
        key = scope, shortened(context_id)
        before = self._pending_contexts.get(key, "")
        return await self._store.owner_of_context(*key) or self._pending_contexts.get(key, before)

    async def claim(self, route: str, update: TaskUpdate) -> bool:
        """Adds a row that was just found missing. False if another owner has been quicker."""
        await self.add_durably(route, [update], must_persist=True)
        known = await self.last_known(update.scope, update.task_id)
        return known is not None and known.owner == update.owner

    async def scan(self, scope: str) -> AsyncIterator[IndexedTask]:
        await self.flush()
        cursor = None
        while cursor != 0:
            found, cursor = await self._store.scan(scope, cursor or 0)
            for known in found:
                yield known

    async def forget(self, scope: str, task_id: str) -> None:
        """If the store cannot do it now, the next call that meets the task asks again."""
        key = scope, shortened(task_id)
        if self._is_worth_waiting():
            if key in self._pending:
                await self._next_write()
            try:
                await self._store.forget(*key)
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
            await self._store.upsert_tasks(batch)
            is_slow = monotonic() - start > _SLOW_SECONDS
            self._no_wait_until = monotonic() + _NO_WAIT_SECONDS if is_slow else -inf
            for update in batch:
                if self._pending[key := (update.scope, update.task_id)] is update:
                    del self._pending[key]
                    self._pending_contexts.pop((update.scope, update.context_id), None)
        with suppress(A2AError):  # The route's next update tries again.
            while self._pending_routes:
                await self._routes.mark(self._pending_routes.pop())
        if self._journal:
            self._journal.after_write(has_more=bool(self._pending))


def _stored_forms(query: TaskQuery) -> set[TaskQuery]:
    """Format 1 also allows a long context id to be stored whole."""
    return {query, query._replace(context_id=shortened(query.context_id))}
