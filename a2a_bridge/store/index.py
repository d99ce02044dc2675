"""The task index. Updates reach the store in batches, but a new task is made safe at once."""

import asyncio
from contextlib import suppress
from contextvars import Context
from itertools import islice
from math import inf
from time import monotonic

import structlog

from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store.base import Entry, Store, TaskQuery, TaskUpdate, unavailable
from a2a_bridge.store.ids import MAX_ID_LENGTH, is_shortened, shortened
from a2a_bridge.store.journal import Journal
from a2a_bridge.store.routes import RouteNames

log = structlog.get_logger()

_BATCH_SIZE = 1000
_MAX_PENDING = 100_000
# After a write as slow as the first figure, calls do not wait for the store for the second.
_SLOW_SECONDS = 1
_NO_WAIT_SECONDS = 5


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
        key = update.key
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
                if self._pending[key := update.key] is update:
                    del self._pending[key]
        with suppress(A2AError):  # The route's next update tries again.
            while self._pending_routes:
                await self._routes.mark(self._pending_routes.pop())
        if self._journal:
            self._journal.after_write(has_more=bool(self._pending))


def _stored_forms(query: TaskQuery) -> set[TaskQuery]:
    """Format 1 also allows a long context id to be stored whole."""
    return {query, query._replace(context_id=shortened(query.context_id))}
