"""Where the time goes: each stage of translating one small event, with no socket in the way."""

import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from a2a_bridge.guarantees.streams import FinalLast, TaskFirst
from a2a_bridge.protocol import jsontext, sse
from a2a_bridge.protocol.bindings import StreamWriter
from a2a_bridge.protocol.dialects.reading import KnownIds
from a2a_bridge.protocol.registry import JSONRPC
from benchmarks.peers.answers import Answers, new_task_id
from benchmarks.peers.script import Script
from benchmarks.peers.versions import Direction
from benchmarks.report import Report, duration

_EVENTS = 500
_LIMIT = 2**25


async def run(options: Namespace) -> Report:
    report = Report()
    for direction in options.directions:
        rounds = [_one_round(direction) for _ in range(options.rounds or 200)]
        best = {stage: min(costs[stage] for costs in rounds) for stage in rounds[0]}
        report.raw[str(direction)] = best
        rows = [(stage, duration(cost)) for stage, cost in best.items()]
        report.add_table(f"{direction}: the quickest round", ["Stage", "Per event"], rows)
    return report


def _one_round(direction: Direction) -> dict[str, float]:
    stream = _stream(direction)
    value: Any = stream
    costs = {}
    for name, stage in _stages(direction).items():
        value, costs[name] = _timed(stage, value)
    return costs


def _timed(stage: Callable[[Any], Any], value: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return stage(value), (time.perf_counter() - start) / _EVENTS


def _stages(direction: Direction) -> dict[str, Callable[[Any], Any]]:
    agent, caller, thread = (
        JSONRPC[direction.agent.name],
        JSONRPC[direction.caller.name],
        KnownIds(),
    )
    read = agent.dialect.read_event
    rules = TaskFirst if caller.dialect.traits.stream_opens_with_task else FinalLast
    return {
        "split the SSE": sse.EventReader(_LIMIT).feed,
        "parse the JSON": lambda frames: [jsontext.loads(data) for data, _ in frames],
        "check and convert": lambda values: [
            read(agent.open_reply(v, 200), thread) for v in values
        ],
        "stream rules": rules(is_new=True).apply,
        "write": partial(StreamWriter(caller, 1).write, written=[]),
    }


def _stream(direction: Direction) -> bytes:
    answers, agent = Answers(direction.agent, new_task_id()), JSONRPC[direction.agent.name]
    return b"".join(sse.frame(agent.reply(1, answers.chunk(Script(), n))) for n in range(_EVENTS))
