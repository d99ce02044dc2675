"""The bridge's cost beside nginx, the floor and the SDK proxy, on each workload."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.contenders import CONTENDERS, Rig
from benchmarks.latency import DIRECT, Latency, measure_latency
from benchmarks.peers.versions import Direction
from benchmarks.processes import Server
from benchmarks.proxies import launch
from benchmarks.report import Report, duration, size
from benchmarks.rounds import median_cost, ratio_with_range, round_ratios, take_turns
from benchmarks.workloads import Turn, Workload

Turns = dict[str, list[Turn]]  # by contender

_ADDED = 0.001  # seconds that the bridge may add to a lone small call, over the floor


class Trial(NamedTuple):
    workload: Workload
    unit: str
    rounds: int
    target: float  # for the bridge, as a multiple of the floor
    weighs_memory: bool = False
    is_passed: bool = False


WORKLOADS = {
    "small": Trial(workloads.small, "request", rounds=41, target=1.7),
    "passed": Trial(workloads.passed, "request", rounds=41, target=1.3, is_passed=True),
    "history": Trial(workloads.history, "request", rounds=11, target=2.5),
    "file": Trial(workloads.file, "request", rounds=9, target=1.5),
    "burst": Trial(workloads.burst, "event", rounds=9, target=3.5),
    "paced": Trial(workloads.paced, "event", rounds=15, target=1.5),
    "idle": Trial(workloads.idle, "stream", rounds=1, target=1.3, weighs_memory=True),
}


class Field(NamedTuple):
    """The contenders in front of one agent. Each measurement starts them anew, so that no figure
    depends on which workloads ran before it.
    """

    names: list[str]
    direction: Direction
    agent: Server

    def fit_for(self, trial: Trial) -> "Field":
        names = [name for name in self.names if CONTENDERS[name].passes or not trial.is_passed]
        return self._replace(names=names)

    async def compare(self, trial: Trial, rounds: int) -> Turns:
        if trial.weighs_memory:
            entrants = {name: partial(self._fresh_turn, name, trial) for name in self.names}
            return await take_turns(entrants, rounds, warm_up=False)
        with self._rigs() as rigs:
            entrants = {name: partial(trial.workload, rig) for name, rig in rigs.items()}
            return await take_turns(entrants, rounds)

    async def latency(self, rounds: int) -> dict[str, Latency]:
        with self._rigs() as rigs:
            return await measure_latency(rigs, self.agent, self.direction.agent, rounds)

    async def _fresh_turn(self, name: str, trial: Trial) -> Turn:
        with CONTENDERS[name].rig(self.direction, self.agent) as rig:
            return await trial.workload(rig)

    @contextmanager
    def _rigs(self) -> Iterator[dict[str, Rig]]:
        with ExitStack() as stack:
            yield {
                name: stack.enter_context(CONTENDERS[name].rig(self.direction, self.agent))
                for name in self.names
            }


async def run(options: Namespace) -> Report:
    report = Report()
    names = [name for name in CONTENDERS if name in ("floor", *options.contenders)]
    measured = {}
    for direction in options.directions:
        with launch.agent(direction.agent) as agent:
            measured[direction] = await _measure(Field(names, direction, agent), options, report)
    if options.plot:
        from benchmarks.plot import draw_ratios

        draw_ratios({str(way): _ratios(found) for way, found in measured.items()}, options.plot)
    return report


async def _measure(field: Field, options: Namespace, report: Report) -> dict[str, Turns]:
    found = {}
    for name in options.workloads:
        trial = WORKLOADS[name]
        found[name] = await field.fit_for(trial).compare(trial, options.rounds or trial.rounds)
    report.raw[str(field.direction)] = dict(found)
    _add_costs(report, field, found)
    if "small" in found:
        latencies = await field.latency(options.rounds or WORKLOADS["small"].rounds)
        report.raw[str(field.direction)]["latency"] = latencies
        _add_speeds(report, field, found["small"], latencies)
    return found


def _add_costs(report: Report, field: Field, found: dict[str, Turns]) -> None:
    rivals = [name for name in field.names if name != "floor"]
    columns = ["Workload", *field.names, *(f"{name} / floor" for name in rivals), "Bridge's target"]
    rows = [_cost_row(name, turns, field.names, rivals) for name, turns in found.items()]
    report.add_table(f"{field.direction}: median cost, and ratio with its range", columns, rows)


def _cost_row(name: str, turns: Turns, names: list[str], rivals: list[str]) -> list[object]:
    trial = WORKLOADS[name]
    show = size if trial.weighs_memory else duration
    costs = [show(median_cost(turns[proxy])) if proxy in turns else "" for proxy in names]
    ratios = [
        ratio_with_range(turns[rival], turns["floor"]) if rival in turns else "" for rival in rivals
    ]
    return [f"{name}, per {trial.unit}", *costs, *ratios, trial.target]


def _add_speeds(report: Report, field: Field, turns: Turns, latencies: dict[str, Latency]) -> None:
    direct = latencies[DIRECT]
    columns = ["Proxy", "Added p50", "Added p99", "Requests a second", "Its core was busy"]
    rows = [
        [
            name,
            duration(latencies[name].p50 - direct.p50),
            duration(latencies[name].p99 - direct.p99),
            f"{median(turn.units / _span(turn) for turn in own):,.0f}",
            # Well under 100% means that the load, not the proxy, set the rate.
            f"{median(turn.used / _span(turn) for turn in own):.0%}",
        ]
        for name, own in turns.items()
    ]
    baseline = f"a direct call takes {duration(direct.p50)}, and {duration(direct.p99)} at p99"
    report.add_table(f"{field.direction}: small calls ({baseline})", columns, rows)
    if "bridge" in latencies:
        bridge, floor = latencies["bridge"], latencies["floor"]
        report.add_table(
            f"{field.direction}: what the bridge adds to a lone small call, over the floor",
            ["Store", "p50", "p99", "Target at p50"],
            [["SQLite", *map(duration, (bridge.p50 - floor.p50, bridge.p99 - floor.p99, _ADDED))]],
        )


def _span(turn: Turn) -> float:
    """Work put off until after the last reply would slow a load that did not pause."""
    return max(turn.seconds, turn.used)


def _ratios(found: dict[str, Turns]) -> dict[str, dict[str, float]]:
    return {
        workload: {name: median(round_ratios(own, turns["floor"])) for name, own in turns.items()}
        for workload, turns in found.items()
    }
