"""A small call's cost in each of two bridges that share Redis, beside one on SQLite."""

import secrets
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks import workloads
from benchmarks.contenders import BRIDGE, Rig
from benchmarks.peers.checks import expect
from benchmarks.peers.versions import DIRECTIONS
from benchmarks.processes import Server
from benchmarks.proxies import launch
from benchmarks.report import Report, duration
from benchmarks.rounds import median_cost, ratio_with_range, take_turns
from benchmarks.workloads import Turn

_ROUNDS = 15
_DIRECTION = DIRECTIONS["forward"]  # a 1.0 agent lists its own tasks
_ALONE, _FIRST, _SECOND = "alone on SQLite", "first on Redis", "second on Redis"


async def run(options: Namespace) -> Report:
    with launch.redis() as redis, _bridges(redis) as rigs:
        entrants = {name: partial(workloads.small, rig) for name, rig in rigs.items()}
        warm_up = await take_turns(entrants, 1, warm_up=False)
        before = redis.cpu_seconds()
        turns = await take_turns(entrants, options.rounds or _ROUNDS, warm_up=False)
        in_redis = Turn(_calls(turns[_FIRST], turns[_SECOND]), redis.cpu_seconds() - before)
        await _expect_indexed(rigs[_ALONE], _calls(warm_up[_ALONE], turns[_ALONE]))
        shared = in_redis.units + _calls(warm_up[_FIRST], warm_up[_SECOND])
        await _expect_indexed(rigs[_FIRST], shared)
    return _report(turns, in_redis)


@contextmanager
def _bridges(redis: Server) -> Iterator[dict[str, Rig]]:
    on_redis = partial(launch.bridge, store=launch.redis_url(redis), secret=secrets.token_hex(32))
    replica = BRIDGE._replace(launch=on_redis)
    with (
        launch.agent(_DIRECTION.agent) as agent,
        BRIDGE.rig(_DIRECTION, agent) as alone,
        replica.rig(_DIRECTION, agent) as first,
        replica.rig(_DIRECTION, agent) as second,
    ):
        yield {_ALONE: alone, _FIRST: first, _SECOND: second}


async def _expect_indexed(rig: Rig, tasks: int) -> None:
    """A bridge that had lost its store would still answer, and would look cheap."""
    page = await rig.caller.call("ListTasks", {"pageSize": 1})
    expect({"tasks indexed": page["totalSize"]}, {"tasks indexed": tasks})


def _calls(*series: list[Turn]) -> int:
    return sum(turn.units for turns in series for turn in turns)


def _report(turns: dict[str, list[Turn]], in_redis: Turn) -> Report:
    report = Report(raw=turns | {"redis-server": in_redis})
    rows = [
        [f"bridge, {name}", duration(median_cost(own)), ratio_with_range(own, turns[_ALONE])]
        for name, own in turns.items()
    ]
    report.add_table(
        f"{_DIRECTION}: CPU per small call (target: a ratio under 1.2)",
        ["Process", "Cost", "Ratio to SQLite"],
        [*rows, ["redis-server", duration(in_redis.cost), ""]],
    )
    return report
