"""A running proxy, with the caller in front of it and the agent behind."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from a2a_bridge.store.sqlite import SqliteStore
from benchmarks.peers import http
from benchmarks.peers.agent import RELEASE_PATH
from benchmarks.peers.caller import Caller, Stream
from benchmarks.peers.grpc_caller import GrpcCaller
from benchmarks.peers.script import Script
from benchmarks.peers.versions import Direction, Json, Version
from benchmarks.processes import HOST, Server
from benchmarks.proxies import launch

_OPENED_AT_ONCE = 100  # within every contender's listen backlog


@dataclass
class Rig:
    caller: Caller | GrpcCaller
    native_caller: Caller | GrpcCaller  # in the agent's own version
    proxy: Server
    agent: Server
    lag: float
    known_tasks: list[str] = field(default_factory=list)

    async def settle(self) -> None:
        """Waits for the work that the proxy puts off, which is part of its cost."""
        await asyncio.sleep(self.lag)
        while True:
            used = self.proxy.cpu_seconds()
            await asyncio.sleep(0.01)
            if self.proxy.cpu_seconds() == used:
                return

    async def open_streams(self, count: int, script: Script) -> list[Stream]:
        streams: list[Stream] = []
        while missing := min(count - len(streams), _OPENED_AT_ONCE):
            streams += await asyncio.gather(*(self.caller.stream(script) for _ in range(missing)))
        return streams

    async def release_streams(self) -> None:
        await self.ask_agent(RELEASE_PATH)

    async def ask_agent(self, path: str) -> Json:
        reader, writer = await asyncio.open_connection(HOST, self.agent.port)
        with closing(writer):
            writer.write(http.whole(f"POST {path} HTTP/1.1", {}, b""))
            _, headers = await http.read_head(reader)
            return orjson.loads(await http.read_body(reader, headers))


class Contender(NamedTuple):
    launch: Callable[[Server], AbstractContextManager[Server]]
    translates: bool
    lag: float = 0  # how long after a call it may still start work for it
    passes: bool = True  # whether it takes calls in the agent's own version
    is_grpc: bool = False

    @contextmanager
    def rig(self, direction: Direction, agent: Server) -> Iterator[Rig]:
        """A proxy that cannot translate is called in the agent's own version."""
        version = direction.caller if self.translates else direction.agent
        with (
            self.launch(agent) as proxy,
            closing(self._caller(proxy, version)) as caller,
            closing(self._caller(proxy, direction.agent)) as native_caller,
        ):
            yield Rig(caller, native_caller, proxy, agent, self.lag)

    def _caller(self, proxy: Server, version: Version) -> Caller | GrpcCaller:
        return GrpcCaller(proxy.grpc_port, version) if self.is_grpc else Caller(proxy.port, version)


BRIDGE = Contender(launch.bridge, translates=True, lag=1.2 * SqliteStore.batch_seconds)
CONTENDERS = {
    "nginx": Contender(launch.nginx, translates=False),
    "floor": Contender(launch.floor, translates=False),
    "sdk": Contender(launch.sdk, translates=True, passes=False),
    "bridge": BRIDGE,
}
# These stand in front of `launch.grpc_agent`, and take the workloads that send or burst.
GRPC_BRIDGE = BRIDGE._replace(launch=launch.grpc_bridge, is_grpc=True)
GRPC_CONTENDERS = {
    "floor": Contender(launch.grpc_floor, translates=False, is_grpc=True),
    "bridge": GRPC_BRIDGE,
}


@contextmanager
def lone_bridge(direction: Direction) -> Iterator[Rig]:
    with launch.agent(direction.agent) as agent, BRIDGE.rig(direction, agent) as rig:
        yield rig
