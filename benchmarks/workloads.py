"""Kinds of traffic. Each takes one short turn on a rig, and says what that cost the proxy."""

import asyncio
import base64
import itertools
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from benchmarks.contenders import Rig
from benchmarks.peers.caller import Stream
from benchmarks.peers.script import Script

MB = 1_000_000

_TURN_SECONDS = 0.2
_KNOWN_TASKS = 200


class Turn(NamedTuple):
    units: int  # requests, events or streams
    used: float  # by the proxy: seconds of CPU, or bytes
    seconds: float = 0

    @property
    def cost(self) -> float:
        return self.used / self.units


Workload = Callable[[Rig], Awaitable[Turn]]


async def small(rig: Rig) -> Turn:
    return await _repeat(rig, rig.caller.send, connections=16)


async def passed(rig: Rig) -> Turn:
    return await _repeat(rig, rig.native_caller.send, connections=16)


async def history(rig: Rig, messages: int = 100) -> Turn:
    task_ids, script = itertools.cycle(await _known_tasks(rig)), Script(messages=messages)
    return await _repeat(rig, lambda: rig.caller.get(next(task_ids), script), connections=4)


async def file(rig: Rig, size: int = 5 * MB) -> Turn:
    content = base64_of_length(size)
    return await _repeat(rig, lambda: rig.caller.send(file=content))


async def burst(rig: Rig, events: int = 2000) -> Turn:
    script = Script(chunks=events - 2)
    return await _repeat(rig, lambda: read_stream(rig, script), units_each=events)


async def passed_burst(rig: Rig) -> Turn:
    return await burst(replace(rig, caller=rig.native_caller))


async def paced(rig: Rig) -> Turn:
    """Opening the streams is left out. In so short a turn it would count for too much."""
    script = Script(chunks=39, interval=0.02, held=True)
    streams = await rig.open_streams(200, script)
    await rig.settle()

    async def flow() -> int:
        await _finish_held(rig, streams)
        return len(streams) * (script.events - 1)

    return await metered(rig, flow)


async def idle(rig: Rig, count: int = 2000) -> Turn:
    """Needs a fresh process, since one that has held streams before reuses their memory."""
    script = Script(chunks=1, held=True)
    await _finish_held(rig, await rig.open_streams(10, script))
    await rig.settle()
    before = rig.proxy.resident_bytes()
    streams = await rig.open_streams(count, script)
    await rig.settle()
    growth = rig.proxy.resident_bytes() - before
    await _finish_held(rig, streams)
    return Turn(count, growth)


async def metered(rig: Rig, work: Callable[[], Awaitable[int]]) -> Turn:
    """`work` returns the number of units that it did."""
    cpu_before, start = rig.proxy.cpu_seconds(), time.perf_counter()
    units = await work()
    seconds = time.perf_counter() - start
    await rig.settle()
    return Turn(units, rig.proxy.cpu_seconds() - cpu_before, seconds)


async def read_stream(rig: Rig, script: Script) -> None:
    await (await rig.caller.stream(script)).finish()


@cache
def base64_of_length(length: int) -> str:
    return base64.b64encode(random.randbytes(length // 4 * 3)).decode()


async def _repeat(
    rig: Rig, call: Callable[[], Awaitable[object]], connections: int = 1, units_each: int = 1
) -> Turn:
    deadline = time.monotonic() + _TURN_SECONDS

    async def on_one_connection() -> int:
        calls = 0
        while calls == 0 or time.monotonic() < deadline:
            await call()
            calls += 1
        return calls * units_each

    async def on_all() -> int:
        return sum(await asyncio.gather(*(on_one_connection() for _ in range(connections))))

    return await metered(rig, on_all)


async def _known_tasks(rig: Rig) -> list[str]:
    """Tasks made through the proxy, so that reading one updates the bridge's index."""
    if not rig.known_tasks:
        rig.known_tasks = [await rig.caller.send() for _ in range(_KNOWN_TASKS)]
        await rig.settle()
    return rig.known_tasks


async def _finish_held(rig: Rig, streams: list[Stream]) -> None:
    await asyncio.gather(rig.release_streams(), *(stream.finish() for stream in streams))
