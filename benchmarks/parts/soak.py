"""Memory and open files over minutes of light, mixed traffic, with faults and reloads."""

import asyncio
import itertools
import random
import sys
from argparse import Namespace
from collections import Counter
from contextlib import closing
from typing import NamedTuple

from benchmarks import visits
from benchmarks.peers.caller import Caller
from benchmarks.peers.versions import NEW, OLD, Version
from benchmarks.processes import Server
from benchmarks.proxies import launch
from benchmarks.report import Report, size

_VISITS_A_SECOND = 25
_RELOAD_SECONDS = 3
_PATIENCE_SECONDS = 20
_TIMEOUTS = {"reply": 2, "stream_idle": 2, "heartbeat": 0.5}
_RETENTION = 60  # or the index would grow, and SQLite's cache of it up to 8 MB
_CALLERS = ("alice", "bob", "carol")


class Minute(NamedTuple):
    resident_bytes: int
    open_files: int
    # These four count from the start.
    cpu_seconds: float
    visits: int
    reloads: int
    unexpected: int


class Soak:
    def __init__(self, bridge: Server) -> None:
        self.unexpected: Counter[str] = Counter()
        self._bridge = bridge
        self._visits = 0
        self._random = random.Random(0)

    async def run(self, minutes: int) -> dict[str, Minute]:
        samples = {"start": self._sample()}
        async with asyncio.TaskGroup() as under_way:
            reloading = under_way.create_task(self._keep_reloading())
            for minute in range(1, minutes + 1):
                await self._one_minute(under_way)
                samples[str(minute)] = sample = self._sample()
                print(f"minute {minute}: {sample}", file=sys.stderr)
            reloading.cancel()
        await asyncio.sleep(_RELOAD_SECONDS)
        return samples | {"at rest": self._sample()}

    async def _one_minute(self, under_way: asyncio.TaskGroup) -> None:
        kinds, weights = zip(*visits.WEIGHTS.items(), strict=True)
        for visit in self._random.choices(kinds, weights, k=60 * _VISITS_A_SECOND):
            under_way.create_task(self._attempt(visit, *self._ends_for(visit)))
            await asyncio.sleep(1 / _VISITS_A_SECOND)

    def _ends_for(self, visit: visits.Visit) -> tuple[Version, Version]:
        """The caller's version and the agent's. Where the two agree, the call passes through."""
        if visit is visits.list_tasks:
            return NEW, OLD  # the one pair for which the bridge makes the list
        return self._random.choice([OLD, NEW]), self._random.choice([OLD, NEW])

    async def _attempt(self, visit: visits.Visit, version: Version, agent: Version) -> None:
        name = self._random.choice(_CALLERS)
        try:
            with closing(Caller(self._bridge.port, version, _path(agent), name)) as caller:
                await asyncio.wait_for(visit(caller), _PATIENCE_SECONDS)
        except Exception as error:
            where = f"{visit.__name__}, {version.name} caller, {agent.name} agent"
            self.unexpected[f"{where}: {error!r:.200}"] += 1
        self._visits += 1

    async def _keep_reloading(self) -> None:
        """Each config differs from the last, so that the routes really are built anew."""
        for calls in itertools.count(1000):
            await asyncio.sleep(_RELOAD_SECONDS)
            launch.reconfigure(self._bridge, limits={"concurrent_calls": calls})

    def _sample(self) -> Minute:
        bridge = self._bridge
        usage = bridge.resident_bytes(), bridge.open_files(), bridge.cpu_seconds()
        reloads = bridge.log().count('"event":"reloaded"')
        return Minute(*usage, self._visits, reloads, self.unexpected.total())


async def run(options: Namespace) -> Report:
    with launch.agent(OLD) as old, launch.agent(NEW) as new:
        routes = [
            {"name": f"agent-{number}", "path": _path(version), "upstream": launch.url(agent)}
            for number, (version, agent) in enumerate([(OLD, old), (NEW, new)])
        ]
        with launch.bridge(old, routes=routes, timeouts=_TIMEOUTS, retention=_RETENTION) as bridge:
            soak = Soak(bridge)
            samples = await soak.run(options.minutes)
            return _report(samples, soak.unexpected, bridge.log())


def _path(agent: Version) -> str:
    return "/old" if agent is OLD else "/new"


def _report(samples: dict[str, Minute], unexpected: Counter[str], log: str) -> Report:
    tracebacks = [line for line in log.splitlines() if "Traceback" in line]
    report = Report(raw={"minutes": samples, "unexpected": unexpected, "tracebacks": tracebacks})
    report.add_table(
        f"{unexpected.total()} unexpected outcomes, {len(tracebacks)} tracebacks in the log",
        ["Minute", "Memory", "Open files", "CPU so far", "Visits", "Reloads", "Unexpected"],
        [
            [name, size(memory), files, f"{cpu:.1f} s", *counts]
            for name, (memory, files, cpu, *counts) in samples.items()
        ],
    )
    report.faults += [f"{count} times: {what}" for what, count in unexpected.most_common(20)]
    report.faults += tracebacks[:3]
    if not samples["at rest"].reloads:
        report.faults.append("the bridge never reloaded")
    return report
