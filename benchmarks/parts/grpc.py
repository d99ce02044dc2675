"""The bridge's cost with gRPC on both sides, beside a plain grpcio pass-through."""

from argparse import Namespace
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.contenders import GRPC_CONTENDERS
from benchmarks.peers.versions import Direction
from benchmarks.proxies import launch
from benchmarks.report import Report, duration
from benchmarks.rounds import median_cost, ratio_with_range, take_turns
from benchmarks.workloads import Turn, Workload


class Trial(NamedTuple):
    workload: Workload
    rounds: int
    target: float | None = None  # as a multiple of the floor


TRIALS = {
    "small, per request": Trial(workloads.small, rounds=41, target=1.6),
    "small, passed through": Trial(workloads.passed, rounds=21),
    "burst, per event": Trial(workloads.burst, rounds=9),
    "burst, passed through": Trial(workloads.passed_burst, rounds=9),
}


async def run(options: Namespace) -> Report:
    report = Report()
    for direction in options.directions:
        report.raw[str(direction)] = found = await _measure(direction, options.rounds)
        report.add_table(
            f"{direction}: median cost on gRPC, and ratio with its range",
            ["Workload", "floor", "bridge", "bridge / floor", "Bridge's target"],
            [_row(name, **turns) for name, turns in found.items()],
        )
    return report


async def _measure(direction: Direction, rounds: int | None) -> dict[str, dict[str, list[Turn]]]:
    found = {}
    with launch.grpc_agent(direction.agent) as agent, ExitStack() as stack:
        rigs = {
            name: stack.enter_context(contender.rig(direction, agent))
            for name, contender in GRPC_CONTENDERS.items()
        }
        for title, trial in TRIALS.items():
            entrants = {name: partial(trial.workload, rig) for name, rig in rigs.items()}
            found[title] = await take_turns(entrants, rounds or trial.rounds)
    return found


def _row(name: str, floor: list[Turn], bridge: list[Turn]) -> list[object]:
    costs = [duration(median_cost(turns)) for turns in (floor, bridge)]
    return [name, *costs, ratio_with_range(bridge, floor), TRIALS[name].target or ""]
