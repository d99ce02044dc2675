"""Where the floor and the bridge spend their CPU time, by sampling."""

import asyncio
import json
import os
import signal
from argparse import Namespace
from collections import Counter
from contextlib import AbstractContextManager, ExitStack
from functools import partial

from benchmarks.contenders import CONTENDERS, Rig
from benchmarks.parts.ratios import WORKLOADS
from benchmarks.peers.versions import Direction
from benchmarks.processes import Server
from benchmarks.proxies import launch
from benchmarks.proxies.sampler import GROUPS, MARK, OTHER_THREADS
from benchmarks.report import Report
from benchmarks.rounds import take_turns
from benchmarks.workloads import Workload

_PROXIES = ("floor", "bridge")
_SAMPLED = (*launch.PYTHON, "benchmarks.proxies.sampler")
_ROUNDS = {"small": 60, "history": 60, "paced": 15}


async def run(options: Namespace) -> Report:
    report = Report()
    for direction in options.directions:
        columns = {}
        with launch.agent(direction.agent) as agent:
            for name, rounds in _ROUNDS.items():
                workload = WORKLOADS[name].workload
                found = await _shares(workload, options.rounds or rounds, direction, agent)
                columns |= {f"{name}: {proxy}": shares for proxy, shares in found.items()}
        report.raw[str(direction)] = columns
        rows = [
            [group, *(f"{shares.get(group, 0):.2f}" for shares in columns.values())]
            for group in (*GROUPS, OTHER_THREADS)
        ]
        report.add_table(f"{direction}: the floor's whole cost is 1", ["Where", *columns], rows)
    return report


async def _shares(
    workload: Workload, rounds: int, direction: Direction, agent: Server
) -> dict[str, dict[str, float]]:
    with ExitStack() as stack:
        rigs = {name: stack.enter_context(_rig(name, direction, agent)) for name in _PROXIES}
        entrants = {name: partial(workload, rig) for name, rig in rigs.items()}
        await take_turns(entrants, 1, warm_up=False)
        before = {name: await _sampled(rig) for name, rig in rigs.items()}
        turns = await take_turns(entrants, rounds, warm_up=False)
        spent = {name: await _sampled(rig) - before[name] for name, rig in rigs.items()}
    units = {name: sum(turn.units for turn in own) for name, own in turns.items()}
    floor = spent["floor"].total() / units["floor"]
    return {
        name: {group: seconds / units[name] / floor for group, seconds in spent[name].items()}
        for name in rigs
    }


def _rig(name: str, direction: Direction, agent: Server) -> AbstractContextManager[Rig]:
    contender = CONTENDERS[name]
    sampled = contender._replace(launch=partial(contender.launch, runner=_SAMPLED))
    return sampled.rig(direction, agent)


async def _sampled(rig: Rig) -> Counter[str]:
    earlier = rig.proxy.log().count(MARK)
    os.kill(rig.proxy.pid, signal.SIGUSR1)
    async with asyncio.timeout(10):
        while (log := rig.proxy.log()).count(MARK) == earlier:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return Counter(json.loads(log.rpartition(MARK)[2].partition("\n")[0]))
