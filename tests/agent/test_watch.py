"""The coarse timers are never early, and tell their own cancelling from anyone else's."""

import asyncio
from contextvars import ContextVar
from time import monotonic

import pytest

from a2a_bridge.agent.watch import Deadline, Watch

SECONDS = 0.1


async def forever_within(seconds):
    with Deadline(seconds):
        await asyncio.Event().wait()


async def test_an_alarm_does_not_run_in_the_context_of_the_first_caller():
    caller, seen = ContextVar("caller"), asyncio.Queue()
    caller.set("alice")
    watch = Watch(SECONDS / 3, lambda: seen.put_nowait(caller.get(None)))

    assert await seen.get() is None
    watch.stop()


async def test_an_alarm_counts_from_when_the_watch_was_last_reset():
    rung = asyncio.Queue()
    watch = Watch(SECONDS, lambda: rung.put_nowait(monotonic()))
    await rung.get()
    await asyncio.sleep(SECONDS / 2)

    watch.reset()
    reset_at = monotonic()

    while (rung_at := await rung.get()) < reset_at:
        pass
    watch.stop()
    assert rung_at - reset_at >= SECONDS


async def test_a_stopped_watch_stays_silent():
    rung = []
    Watch(SECONDS, lambda: rung.append(True)).stop()

    with pytest.raises(TimeoutError):
        await forever_within(2 * SECONDS)

    assert rung == []


async def test_a_deadline_raises_timeout_and_leaves_its_task_usable():
    start = monotonic()

    with pytest.raises(TimeoutError):
        await forever_within(SECONDS)

    assert monotonic() - start >= SECONDS
    assert asyncio.current_task().cancelling() == 0


async def test_a_cancel_from_outside_is_no_timeout():
    task = asyncio.create_task(forever_within(60))
    await asyncio.sleep(0)

    task.cancel()

    await asyncio.wait([task])
    assert task.cancelled()


async def test_a_cancel_that_comes_with_the_deadline_wins():
    async def cancelled_as_it_rings():
        with Deadline(SECONDS):
            try:
                await asyncio.Event().wait()
            finally:
                asyncio.current_task().cancel()

    task = asyncio.create_task(cancelled_as_it_rings())

    await asyncio.wait([task])
    assert task.cancelled()
