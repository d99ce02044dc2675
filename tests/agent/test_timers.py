"""The coarse timers are never early."""

import asyncio
from contextvars import ContextVar
from time import monotonic

from a2a_bridge.agent.timers import IdleTimer

SECONDS = 0.1


async def test_an_alarm_does_not_run_in_the_context_of_the_first_caller():
    caller, seen = ContextVar("caller"), asyncio.Queue()
    caller.set("alice")
    timer = IdleTimer(SECONDS / 3, lambda: seen.put_nowait(caller.get(None)))

    assert await seen.get() is None
    timer.stop()


async def test_an_alarm_counts_from_when_the_timer_was_last_reset():
    rung = asyncio.Queue()
    timer = IdleTimer(SECONDS, lambda: rung.put_nowait(monotonic()))
    await rung.get()
    await asyncio.sleep(SECONDS / 2)

    timer.is_idle = False
    reset_at = monotonic()

    while (rung_at := await rung.get()) < reset_at:
        pass
    timer.stop()
    assert rung_at - reset_at >= SECONDS


async def test_a_stopped_timer_stays_silent():
    rung = []
    IdleTimer(SECONDS, lambda: rung.append(True)).stop()

    await asyncio.sleep(2 * SECONDS)

    assert rung == []
