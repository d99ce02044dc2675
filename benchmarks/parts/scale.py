"""Cost per unit at ten times the size, and peak memory for a large body."""

from argparse import Namespace
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.contenders import Rig, lone_bridge
from benchmarks.peers.script import Script
from benchmarks.peers.versions import Direction
from benchmarks.report import Report, duration, size
from benchmarks.rounds import median_cost, ratio_with_range, take_turns
from benchmarks.workloads import MB, Turn, base64_of_length, metered, read_stream

_PIECE_BYTES = 1000


class Growth(NamedTuple):
    workload: Callable[[Rig, int], Awaitable[Turn]]  # its units are the ones that grow
    usual: int
    rounds: int = 7


class Peak(NamedTuple):
    body_bytes: int
    growth: int


async def _messages(rig: Rig, count: int) -> Turn:
    turn = await workloads.history(rig, count)
    return turn._replace(units=turn.units * count)


async def _megabytes(rig: Rig, count: int) -> Turn:
    turn = await workloads.file(rig, count * MB)
    return turn._replace(units=turn.units * count)


async def _pieces(rig: Rig, count: int) -> Turn:
    async def trickle() -> int:
        script = Script(chunks=1, chunk_bytes=count * _PIECE_BYTES, piece_bytes=_PIECE_BYTES)
        await read_stream(rig, script)
        return count

    return await metered(rig, trickle)


GROWTHS = {
    "messages in a history": Growth(_messages, 100),
    "events in a burst": Growth(workloads.burst, 2000),
    "MB of a file, each way": Growth(_megabytes, 3),
    "1 KB pieces of one event": Growth(_pieces, 2000, rounds=3),
}
LARGE_BODIES: dict[str, Callable[[Rig], Awaitable[object]]] = {
    "a file, each way": lambda rig: rig.caller.send(file=base64_of_length(5 * MB)),
    "a larger file, each way": lambda rig: rig.caller.send(file=base64_of_length(30 * MB)),
    "a file, with no length on the reply": lambda rig: rig.caller.send(
        Script(unsized=True), base64_of_length(5 * MB)
    ),
    "one event": lambda rig: read_stream(rig, Script(chunks=1, chunk_bytes=30 * MB)),
    "a long history": lambda rig: rig.caller.get(rig.known_tasks[0], Script(messages=20_000)),
}


async def run(options: Namespace) -> Report:
    report = Report()
    for direction in options.directions:
        costs = {name: await _compare(direction, GROWTHS[name], options.rounds) for name in GROWTHS}
        peaks = {name: await _peak(direction, call) for name, call in LARGE_BODIES.items()}
        report.raw[str(direction)] = {"costs": costs, "peaks": peaks}
        report.add_table(
            f"{direction}: the bridge's cost per unit (target: a ratio under 1.5)",
            ["Unit", "Usual size", "Cost", "Cost at ten times the size", "Ratio"],
            [_cost_row(name, **turns) for name, turns in costs.items()],
        )
        report.add_table(
            f"{direction}: peak memory of a fresh bridge (target: under 5 times the body)",
            ["Body", "Size", "Growth", "Multiple"],
            [_peak_row(name, peak) for name, peak in peaks.items()],
        )
    return report


async def _compare(
    direction: Direction, growth: Growth, rounds: int | None
) -> dict[str, list[Turn]]:
    with lone_bridge(direction) as rig:
        sizes = {"usual": growth.usual, "tenfold": 10 * growth.usual}
        entrants = {name: partial(growth.workload, rig, count) for name, count in sizes.items()}
        return await take_turns(entrants, rounds or growth.rounds)


async def _peak(direction: Direction, call: Callable[[Rig], Awaitable[object]]) -> Peak:
    with lone_bridge(direction) as rig:
        rig.known_tasks.append(await rig.caller.send())
        await rig.settle()
        before = rig.proxy.resident_bytes()
        await call(rig)
        return Peak(rig.caller.largest_reply, rig.proxy.peak_bytes() - before)


def _cost_row(name: str, usual: list[Turn], tenfold: list[Turn]) -> list[str]:
    costs = [duration(median_cost(turns)) for turns in (usual, tenfold)]
    return [name, f"{GROWTHS[name].usual:,}", *costs, ratio_with_range(tenfold, usual)]


def _peak_row(name: str, peak: Peak) -> list[str]:
    return [name, size(peak.body_bytes), size(peak.growth), f"{peak.growth / peak.body_bytes:.1f}"]
