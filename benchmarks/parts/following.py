"""What it costs to follow a task by reading it, and how late a chunk arrives."""

import asyncio
import json
import os
import statistics
from argparse import Namespace
from pathlib import Path
from random import Random
from time import monotonic
from typing import NamedTuple

import aiohttp
from aiohttp import web

from benchmarks.processes import HOST, Server, free_port
from benchmarks.proxies import launch
from benchmarks.report import Report, duration, size
from benchmarks.workloads import MB

_SUBSCRIBERS = 20
_CHUNKS = 40
_LONGEST_GAP = 0.6
_SECONDS_TO_REST = 9
_RESTING_SECONDS = 12
# The parts that a task has before it is followed: how many, and the size of each.
_TASKS = {"small": (1, 100), "10 MB in 10 parts": (10, MB), "10 MB in 10,000 parts": (10_000, 1000)}


class Figures(NamedTuple):
    median_delay: float
    longest_delay: float
    reads_a_second: float
    cpu_a_read: float
    seconds_between_reads_at_rest: float
    memory_at_rest: int


class Agent:
    """A 0.3 agent with one task, which it keeps as JSON so that a read costs it almost nothing."""

    def __init__(self, parts: int, part_bytes: int) -> None:
        self.parts = [_part("x" * part_bytes)] * parts
        self.state = "working"
        self.read_times: list[float] = []

    async def handle(self, request: web.Request) -> web.Response:
        if request.method == "GET":
            card = {"name": "Agent", "url": str(request.url.origin()), "protocolVersion": "0.3.0"}
            return web.json_response(card | {"capabilities": {"streaming": True}})
        call = await request.json()
        if (call["method"], call["params"].get("id")) != ("tasks/get", "t"):
            error = {"code": -32001 if call["method"] == "tasks/get" else -32601, "message": "No"}
            return web.json_response({"jsonrpc": "2.0", "id": call["id"], "error": error})
        self.read_times.append(monotonic())
        task = {"kind": "task", "id": "t", "contextId": "c", "status": {"state": self.state}}
        task |= {"artifacts": [{"artifactId": "a", "parts": ["PARTS"]}]}
        reply = json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": task}).encode()
        body = reply.replace(b'"PARTS"', b",".join(self.parts))
        return web.Response(body=body, content_type="application/json")


async def run(_: Namespace) -> Report:
    report = Report()
    for name, shape in _TASKS.items():
        agent, port = Agent(*shape), free_port()
        runner = web.ServerRunner(web.Server(agent.handle))
        await runner.setup()
        await web.TCPSite(runner, HOST, port).start()
        with launch.bridge(Server(os.getpid(), port, Path())) as bridge:
            async with aiohttp.ClientSession(read_bufsize=16 * MB) as session:
                report.raw[name] = await _follow(agent, bridge, session, report)
        await runner.cleanup()
    report.add_table(
        f"{_SUBSCRIBERS} subscribers of one task, which gets {_CHUNKS} chunks and then rests",
        [
            *("Task", "Median delay", "Longest delay", "Reads a second", "CPU a read"),
            *("Least time between reads at rest", "Growth in memory"),
        ],
        [
            [
                *(name, duration(median), duration(longest), f"{reads:.1f}", duration(cpu)),
                *(f"{rest:.2f} s", size(memory)),
            ]
            for name, (median, longest, reads, cpu, rest, memory) in report.raw.items()
        ],
    )
    return report


async def _follow(
    agent: Agent, bridge: Server, session: aiohttp.ClientSession, report: Report
) -> Figures:
    call = {"jsonrpc": "2.0", "id": 1, "method": "SubscribeToTask", "params": {"id": "t"}}
    memory, readers, random = bridge.resident_bytes(), [], Random(0)
    for _ in range(_SUBSCRIBERS):
        response = await session.post(launch.url(bridge), json=call)
        await response.content.readline()
        readers.append(asyncio.create_task(_delays(response)))
    agent.parts.append(_part("0"))  # The first chunk may find the task at rest, and is not timed.
    await asyncio.sleep(2.5)
    began, cpu, reads = monotonic(), bridge.cpu_seconds(), len(agent.read_times)
    for _ in range(_CHUNKS):
        await asyncio.sleep(random.uniform(0, _LONGEST_GAP))
        agent.parts.append(_part(str(monotonic())))
    ended, cpu, reads = monotonic(), bridge.cpu_seconds() - cpu, len(agent.read_times) - reads
    await asyncio.sleep(_SECONDS_TO_REST + _RESTING_SECONDS)
    resting = [at for at in agent.read_times if at > monotonic() - _RESTING_SECONDS]
    memory, agent.state = bridge.resident_bytes() - memory, "completed"
    delays = [delay for each in await asyncio.gather(*readers) for delay in each]
    if len(delays) != _SUBSCRIBERS * _CHUNKS:
        report.faults.append(f"{len(delays)} of {_SUBSCRIBERS * _CHUNKS} chunks arrived")
    rest = min(map(float.__sub__, resting[1:], resting))
    median = statistics.median(delays)
    return Figures(median, max(delays), reads / (ended - began), cpu / reads, rest, memory)


async def _delays(response: aiohttp.ClientResponse) -> list[float]:
    """Each chunk's text is the time at which it was written."""
    delays = []
    async for line in response.content:
        if b"artifactUpdate" in line:
            parts = json.loads(line[6:])["result"]["artifactUpdate"]["artifact"]["parts"]
            delays += [monotonic() - float(part["text"]) for part in parts if part["text"] != "0"]
    return delays


def _part(text: str) -> bytes:
    return json.dumps({"kind": "text", "text": text}).encode()
