"""Keeps the bodies that the process holds at once under `limits.buffered_bytes`.

A request that finds no room waits a moment and is refused, since nothing has come of it yet. An
agent may have acted before it replies, so a reply waits for as long as its call may. One reply at
a time may pass the limit, or replies that are half read would wait for each other for ever.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, Self

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError

# A body up to this size is not counted, so a small call never waits and pays nothing.
SMALL_BYTES = 2**16
# A request up to this size is kept for a second try, and so counts until its call ends.
RETRIED_BYTES = 2**20
_REQUEST_WAIT_SECONDS = 2


class MemoryBudget:
    def __init__(self) -> None:
        self.limit = 0  # none, in a command that serves no calls
        self.used = 0
        self.reply_allowed_over_limit: Allocation | None = None
        self._waiters: list[asyncio.Future[None]] = []
        self._requests: dict[asyncio.Task[Any], Allocation] = {}

    def for_request(self) -> "Allocation":
        """It lasts until the current task ends or, past RETRIED_BYTES, until `request_sent`."""
        task = asyncio.current_task()
        assert task
        return self._requests.get(task) or self._tie(Allocation(self), task)

    def request_sent(self) -> None:
        """The agent has the current task's request, which a long stream must not keep counted."""
        if self._requests and (task := asyncio.current_task()) in self._requests:
            allocation = self._requests[task]
            if allocation.size > RETRIED_BYTES:
                if allocation.on_sent:
                    allocation.on_sent()
                allocation.resize(0)

    def hand_over(self, successor: asyncio.Task[Any]) -> None:
        """The current task's request goes on to a task that may outlive it."""
        if (task := asyncio.current_task()) in self._requests:
            self._tie(self._requests.pop(task), successor)

    def holding(self, size: int = 0) -> "Allocation":
        """For a `with` block. Bytes that are in memory already are counted without waiting."""
        allocation = Allocation(self)
        allocation.resize(size)
        return allocation

    def full(self) -> A2AError:
        return errors.OVERLOADED(f"The bridge is at limits.buffered_bytes ({self.limit})")

    def until_freed(self) -> asyncio.Future[None]:
        self._waiters.append(waiter := asyncio.get_running_loop().create_future())
        return waiter

    def wake(self) -> None:
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    def _tie(self, allocation: "Allocation", task: asyncio.Task[Any]) -> "Allocation":
        self._requests[task] = allocation
        task.add_done_callback(self._ended)
        return allocation

    def _ended(self, task: asyncio.Task[Any]) -> None:
        if allocation := self._requests.pop(task, None):
            allocation.resize(0)


class Allocation:
    """The room that one body takes."""

    __slots__ = ("_buffers", "_refuse_at", "is_waiting", "on_sent", "size")

    def __init__(self, buffers: MemoryBudget) -> None:
        self.size = 0
        # This stays set after a timeout, so that the error can name the wait as its cause.
        self.is_waiting = False
        self.on_sent: Callable[[], None] | None = None  # It lets go of a request that was kept.
        self._buffers = buffers
        self._refuse_at: float | None = None

    def resize(self, size: int) -> None:
        buffers, growth = self._buffers, size - self.size
        buffers.used += growth
        self.size = size
        if growth < 0:
            if buffers.reply_allowed_over_limit is self:
                buffers.reply_allowed_over_limit = None
            buffers.wake()

    async def grow_request(self, size: int) -> None:
        """All the waits of one request share a deadline. Its refusal makes room for the others."""
        buffers = self._buffers
        while not self._fits(size):
            if size > buffers.limit:
                message = f"The request is larger than limits.buffered_bytes ({buffers.limit})"
                raise errors.TOO_LARGE(message)
            self._refuse_at = self._refuse_at or monotonic() + _REQUEST_WAIT_SECONDS
            if (seconds := self._refuse_at - monotonic()) <= 0:
                self.resize(0)
                raise buffers.full()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await buffers.until_freed()
        self.resize(size)

    async def grow_reply(self, size: int) -> None:
        buffers = self._buffers
        self.is_waiting = True
        while (
            size > self.size
            and not self._fits(size)
            and buffers.reply_allowed_over_limit is not self
        ):
            if buffers.reply_allowed_over_limit is None and buffers.used <= buffers.limit:
                buffers.reply_allowed_over_limit = self
            else:
                await buffers.until_freed()
        self.is_waiting = False
        self.resize(max(size, self.size))

    def _fits(self, size: int) -> bool:
        buffers = self._buffers
        return not buffers.limit or buffers.used - self.size + size <= buffers.limit

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.resize(0)


BUFFERS = MemoryBudget()
