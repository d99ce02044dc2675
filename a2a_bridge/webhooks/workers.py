"""Leases the queues that are due, and works through each in a task of its own."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from traceback import format_exception

import structlog

from a2a_bridge.protocol import ids
from a2a_bridge.protocol.errors import STORE_UNAVAILABLE, A2AError
from a2a_bridge.store import StoredRecord
from a2a_bridge.webhooks.queues import LEASE_SECONDS, Lease, LeaseLost, Pause, Queue, Queues

log = structlog.get_logger()

FIRST_PAUSE_SECONDS = 0.5
_GROWTH = 1.4
_LONGEST_PAUSE_SECONDS = 300
_LEASED_AT_ONCE = 100
_MAX_FAULTS = 3

# It deals with a queue's first notification, or returns the pause before the next try.
Step = Callable[[Lease], Awaitable[Pause | None]]


def retry_delay(tries: int) -> float:
    """The spread keeps queues that failed together from being tried together for ever."""
    pause = min(_LONGEST_PAUSE_SECONDS, FIRST_PAUSE_SECONDS * _GROWTH ** min(tries, 100))
    return pause * random.uniform(0.9, 1.1)


def deferral(lease: Lease) -> Pause:
    """These grow too, so that many queues that wait cost the store little."""
    return Pause(retry_delay(lease.head["deferrals"]), follows_failure=False)


class Workers:
    def __init__(self, route: str, queues: Queues, step: Step, limit: int) -> None:
        self.running: dict[str, asyncio.Task[None]] = {}  # The keys are their leases' holders.
        self._route = route
        self._queues = queues
        self._step = step
        self._limit = limit
        self._is_stopped = False
        self._faults: dict[tuple[str, int], int] = {}
        self._is_due = asyncio.Event()
        self._stop_watching = queues.encrypted.notify_when_due(queues.heads, self._is_due)
        self._leaser = asyncio.create_task(self._keep_leasing(), context=Context())

    def new_holder(self) -> str:
        """The name for a new lease, or a blank if this process can take on no more."""
        return "" if self._is_stopped or len(self.running) >= self._limit else ids.fresh()

    def start(self, queue: Queue, holder: str) -> None:
        self._run(Lease(queue, holder), holder)

    def stop(self) -> None:
        """Lets the tries under way end, and leaves the rest to other workers."""
        self._is_stopped = True
        self._stop_watching()
        self._leaser.cancel()

    async def close(self) -> None:
        """The leases of tries that are cut short run out by themselves."""
        self.stop()
        for task in self.running.values():
            task.cancel()
        await asyncio.wait([self._leaser, *self.running.values()])

    async def _keep_leasing(self) -> None:
        while await self._is_due.wait():
            self._is_due.clear()
            with suppress(A2AError):
                while (room := min(_LEASED_AT_ONCE, self._limit - len(self.running))) > 0:
                    due = await self._queues.heads.lease_due(room, LEASE_SECONDS)
                    for stored in due:
                        self._take_over(stored)
                    if len(due) < room:
                        break

    def _take_over(self, stored: StoredRecord) -> None:
        # A lease that ran out while the store was slow still belongs to its worker here.
        if stored.value and stored.value["holder"] not in self.running:
            queue = self._queues.named(tuple(stored.value["name"]))
            self._run(Lease(queue, stored.value["holder"]), ids.fresh(), stored)

    def _run(self, lease: Lease, holder: str, due: StoredRecord | None = None) -> None:
        task = asyncio.create_task(self._work(lease, holder, due), context=Context())
        self.running[holder] = task
        task.add_done_callback(lambda _: self.running.pop(holder))

    async def _work(self, lease: Lease, holder: str, due: StoredRecord | None) -> None:
        # With the store down, the lease runs out and the queue is taken up again.
        with suppress(LeaseLost, A2AError):
            if due:
                await lease.take_over(due, holder)
            while (pause := await self._try(lease)) is None:
                if self._is_stopped:
                    return await lease.release(Pause(0, follows_failure=False))
            await lease.release(pause)
            # The margin is for the store's clock, which Redis keeps in whole milliseconds.
            asyncio.get_running_loop().call_later(pause.seconds + 0.005, self._is_due.set)
        return None

    async def _try(self, lease: Lease) -> Pause | None:
        # Tries at a webhook that is down do not count towards giving a notification up.
        notification = lease.head["id"], lease.head["first"]
        faults = self._faults.pop(notification, 0)
        try:
            return await (self._step(lease) if lease.head["recipient"] else lease.discard())
        except Exception as error:
            if isinstance(error, LeaseLost) or _is_store_down(error):
                raise
            trace = "".join(format_exception(error))  # This form shows no local variables.
            log.error("a delivery failed unexpectedly", route=self._route, exception=trace)
        if faults < _MAX_FAULTS:
            self._faults[notification] = faults + 1
            return Pause(retry_delay(faults), follows_failure=True)
        # A notification that the bridge cannot handle must not hold up the task's last one.
        await lease.remove_first(None)
        return None


def _is_store_down(error: Exception) -> bool:
    return isinstance(error, A2AError) and error.kind is STORE_UNAVAILABLE
