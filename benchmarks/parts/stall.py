"""The bridge's memory while a caller has stopped reading a 400 MB stream."""

import asyncio
from argparse import Namespace
from typing import NamedTuple

from benchmarks.contenders import Rig, lone_bridge
from benchmarks.peers.script import Script
from benchmarks.report import Report, size
from benchmarks.workloads import MB, read_stream

_STREAM_BYTES = 400 * MB
_CHUNK_BYTES = 4000
_ALLOWED_GROWTH = 20 * MB
_PATIENCE_SECONDS = 300


class Growth(NamedTuple):
    stalled: int
    peak: int


async def run(options: Namespace) -> Report:
    report = Report()
    for direction in options.directions:
        with lone_bridge(direction) as rig:
            growth = await asyncio.wait_for(_stall(rig), _PATIENCE_SECONDS)
        report.raw[str(direction)] = growth
        if growth.peak > _ALLOWED_GROWTH:
            report.faults.append(f"{direction}: the bridge grew by {size(growth.peak)}")
    report.add_table(
        f"Growth in memory over a {size(_STREAM_BYTES)} stream (allowed: {size(_ALLOWED_GROWTH)})",
        ["Direction", "While the caller stalls", "Peak, once it has read it all"],
        [[name, *map(size, growth)] for name, growth in report.raw.items()],
    )
    return report


async def _stall(rig: Rig) -> Growth:
    await read_stream(rig, Script(chunks=1))
    await rig.settle()
    before = rig.proxy.resident_bytes()
    script = Script(chunks=_STREAM_BYTES // _CHUNK_BYTES, chunk_bytes=_CHUNK_BYTES, interval=0)
    stream = await rig.caller.stream(script)
    await _until_blocked(rig)
    stalled = rig.proxy.resident_bytes() - before
    await stream.finish()
    return Growth(stalled, rig.proxy.peak_bytes() - before)


async def _until_blocked(rig: Rig) -> None:
    """The agent rests when the bridge holds it back, or has swallowed the whole stream."""
    while True:
        used = rig.agent.cpu_seconds()
        await asyncio.sleep(2)
        if rig.agent.cpu_seconds() == used:
            return
