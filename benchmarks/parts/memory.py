"""Whether the bridge gives back, within a minute, the memory that a spell of large bodies took."""

import asyncio
from argparse import Namespace
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import NamedTuple

from benchmarks.contenders import BRIDGE, GRPC_BRIDGE, Rig
from benchmarks.peers.checks import ErrorReply, WrongReply
from benchmarks.peers.script import Script
from benchmarks.peers.versions import Direction
from benchmarks.proxies import launch
from benchmarks.report import Report, size
from benchmarks.workloads import MB, base64_of_length, read_stream

_BODY_BYTES = 30 * MB
_AT_ONCE = 4
_WAVES = 2
_REST_SECONDS = 60
_ALLOWED_GROWTH = 50 * MB


class Spell(NamedTuple):
    call: Callable[[Rig], Awaitable[object]]
    is_grpc: bool = False


class Memory(NamedTuple):
    start: int
    peak: int
    rested: int


async def _file(rig: Rig) -> None:
    await rig.caller.send(file=base64_of_length(_BODY_BYTES))


async def _passed_file(rig: Rig) -> None:
    await rig.native_caller.send(file=base64_of_length(_BODY_BYTES))


async def _failed_file(rig: Rig) -> None:
    """An exception may keep the body that its call had."""
    try:
        await rig.caller.send(Script(fault="reset"), base64_of_length(_BODY_BYTES))
    except ErrorReply:
        return
    raise WrongReply("the agent failed, and the caller was told of success")


async def _event(rig: Rig) -> None:
    await read_stream(rig, Script(chunks=1, chunk_bytes=_BODY_BYTES))


async def _history(rig: Rig) -> None:
    """Its many small objects come from Python's own allocator, and not from the C library's."""
    await rig.caller.get(await rig.caller.send(), Script(messages=20_000))


SPELLS = {
    "files": Spell(_file),
    "files, passed through": Spell(_passed_file),
    "files that the agent fails on": Spell(_failed_file),
    "events": Spell(_event),
    "histories of 20,000 messages": Spell(_history),
    "files over gRPC": Spell(_file, is_grpc=True),
    "events over gRPC": Spell(_event, is_grpc=True),
}


async def run(options: Namespace) -> Report:
    report = Report()
    for direction in options.directions:
        report.raw[str(direction)] = found = await _measure(direction)
        report.add_table(
            f"{direction}: {_AT_ONCE} at once, then {_REST_SECONDS} s of rest "
            f"(files and events have {size(_BODY_BYTES)}; allowed: {size(_ALLOWED_GROWTH)} more)",
            ["Bodies", "At the start", "Peak", "After the rest"],
            [[name, *map(size, memory)] for name, memory in found.items()],
        )
        report.faults += [
            f"{direction}: the bridge kept {size(rested - start)} after {name}"
            for name, (start, _, rested) in found.items()
            if rested - start > _ALLOWED_GROWTH
        ]
    return report


async def _measure(direction: Direction) -> dict[str, Memory]:
    """Each spell has a bridge of its own, which rests while the next ones work."""
    with (
        launch.agent(direction.agent) as agent,
        launch.grpc_agent(direction.agent) as grpc_agent,
        ExitStack() as stack,
    ):
        resting = {}
        for name, spell in SPELLS.items():
            contender, upstream = (GRPC_BRIDGE, grpc_agent) if spell.is_grpc else (BRIDGE, agent)
            rig = stack.enter_context(contender.rig(direction, upstream))
            await rig.caller.send()
            await rig.settle()
            start = rig.proxy.resident_bytes()
            for _ in range(_WAVES):
                await asyncio.gather(*(spell.call(rig) for _ in range(_AT_ONCE)))
            resting[name] = asyncio.create_task(_after_rest(rig, start))
        return {name: await memory for name, memory in resting.items()}


async def _after_rest(rig: Rig, start: int) -> Memory:
    """The caller's connections stay open, as a pool's would."""
    await asyncio.sleep(_REST_SECONDS)
    return Memory(start, rig.proxy.peak_bytes(), rig.proxy.resident_bytes())
