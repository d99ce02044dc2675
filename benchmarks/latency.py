"""The time that a proxy adds to a small call, with one call under way at a time."""

import time
from contextlib import closing
from functools import partial
from itertools import chain
from statistics import quantiles
from typing import NamedTuple

from benchmarks.contenders import Rig
from benchmarks.peers.caller import Caller
from benchmarks.peers.versions import Version
from benchmarks.processes import Server
from benchmarks.rounds import take_turns

DIRECT = "direct"

_CALLS_IN_A_TURN = 100


class Latency(NamedTuple):
    p50: float
    p99: float


async def measure_latency(
    rigs: dict[str, Rig], agent: Server, version: Version, rounds: int
) -> dict[str, Latency]:
    """Through each rig, and straight to the agent."""
    with closing(Caller(agent.port, version)) as direct:
        callers = {DIRECT: direct} | {name: rig.caller for name, rig in rigs.items()}
        entrants = {name: partial(_time_calls, caller) for name, caller in callers.items()}
        turns = await take_turns(entrants, rounds)
    cuts = {name: quantiles(chain(*times), n=100) for name, times in turns.items()}
    return {name: Latency(percentiles[49], percentiles[98]) for name, percentiles in cuts.items()}


async def _time_calls(caller: Caller) -> list[float]:
    times = []
    for _ in range(_CALLS_IN_A_TURN):
        start = time.perf_counter()
        await caller.send()
        times.append(time.perf_counter() - start)
    return times
