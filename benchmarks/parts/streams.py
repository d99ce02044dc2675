"""Whether 5,000 streams that are open together lose or reorder any event."""

import asyncio
from argparse import Namespace
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from benchmarks.contenders import Rig, lone_bridge
from benchmarks.peers.caller import Stream
from benchmarks.peers.checks import WrongReply
from benchmarks.peers.script import Script
from benchmarks.report import Report, size

_STREAMS = 5000
_SCRIPT = Script(chunks=20, interval=0.5, held=True)
_PATIENCE_SECONDS = 120


class Tally(NamedTuple):
    open_files: int
    resident_bytes: int
    received: int
    lost: int
    out_of_order: int  # a doubled event counts here too


async def run(options: Namespace) -> Report:
    report = Report()
    for direction in options.directions:
        with lone_bridge(direction) as rig:
            report.raw[str(direction)] = tally = await _run_together(rig)
        if tally.lost or tally.out_of_order:
            report.faults.append(f"{direction}: events were lost or reordered")
    report.add_table(
        f"{_STREAMS:,} streams, each with {_SCRIPT.events - 1} events after all have opened",
        ["Direction", "Open files", "Memory", "Events received", "Lost", "Out of order"],
        [_row(name, tally) for name, tally in report.raw.items()],
    )
    return report


async def _run_together(rig: Rig) -> Tally:
    streams = await asyncio.wait_for(rig.open_streams(_STREAMS, _SCRIPT), _PATIENCE_SECONDS)
    open_files, resident_bytes = rig.proxy.open_files(), rig.proxy.resident_bytes()
    await rig.release_streams()
    arrivals = await asyncio.gather(*map(_places_received, streams))
    return Tally(
        open_files,
        resident_bytes,
        received=sum(map(len, arrivals)),
        lost=sum(len(set(range(_SCRIPT.events - 1)) - set(places)) for places in arrivals),
        out_of_order=sum(a >= b for places in arrivals for a, b in pairwise(places)),
    )


async def _places_received(stream: Stream) -> list[int]:
    """A stream that breaks or goes wrong has lost the rest of its events."""
    places = []
    with suppress(WrongReply, TimeoutError, ConnectionError, asyncio.IncompleteReadError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            async for event in stream.events:
                places.append(stream.place_of(event))
    return places


def _row(name: str, tally: Tally) -> list[str]:
    counts = (f"{count:,}" for count in (tally.received, tally.lost, tally.out_of_order))
    return [name, f"{tally.open_files:,}", size(tally.resident_bytes), *counts]
