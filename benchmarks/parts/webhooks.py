"""The bridge's cost for a send with a webhook, and for one notification through the outbox."""

import asyncio
import secrets
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from benchmarks import workloads
from benchmarks.contenders import BRIDGE, CONTENDERS, Rig
from benchmarks.peers.agent import WEBHOOKS_PATH
from benchmarks.peers.versions import Direction, Json
from benchmarks.peers.webhook import Webhook, listening, notify_of_ends
from benchmarks.processes import HOST, Server, free_port
from benchmarks.proxies import launch
from benchmarks.report import Report, duration
from benchmarks.rounds import median_cost, ratio_with_range, take_turns
from benchmarks.workloads import Turn, metered

_ROUNDS = 11
_CONNECTIONS = 16
_CALLS_EACH = 10
_FLOOR = "The floor: a plain send"


async def run(options: Namespace) -> Report:
    report = Report()
    for direction in options.directions:
        async with listening(direction.caller) as webhook:
            with _entrants(direction, webhook) as entrants:
                turns = await take_turns(entrants, options.rounds or _ROUNDS)
        report.raw[str(direction)] = turns
        report.add_table(
            f"{direction}: the proxy's CPU, with {_CONNECTIONS} under way at once",
            ["Work", "Cost", "Against the floor"],
            [
                [name, duration(median_cost(own)), ratio_with_range(own, turns[_FLOOR])]
                for name, own in turns.items()
            ],
        )
    return report


@contextmanager
def _entrants(direction: Direction, webhook: Webhook) -> Iterator[dict[str, Callable]]:
    with launch.agent(direction.agent) as agent, launch.redis() as redis, ExitStack() as stack:
        floor = stack.enter_context(CONTENDERS["floor"].rig(direction, agent))
        entrants = {_FLOOR: partial(workloads.small, floor)}
        for store, settings in _stores(redis).items():
            port = free_port()
            push = {"allow_hosts": [HOST], "relay_url": f"http://{HOST}:{port}"}
            bridge = partial(launch.bridge, port=port, push=push, **settings)
            rig = stack.enter_context(BRIDGE._replace(launch=bridge).rig(direction, agent))
            entrants |= {
                f"{store}: a plain send": partial(workloads.small, rig),
                f"{store}: a send with a webhook": partial(sends, rig, webhook),
                f"{store}: a notification": partial(notifications, rig, webhook),
            }
        yield entrants


def _stores(redis: Server) -> dict[str, Json]:
    shared = {"store": launch.redis_url(redis), "secret": secrets.token_hex(32)}
    return {"SQLite": {}, "Redis": shared}


async def sends(rig: Rig, webhook: Webhook) -> Turn:
    async def send() -> int:
        return len(await _register(rig, webhook))

    return await metered(rig, send)


async def notifications(rig: Rig, webhook: Webhook) -> Turn:
    """Each is the end of another task, and counts from the agent's post until it is delivered."""
    configs = await _register(rig, webhook)
    await rig.settle()

    async def notify() -> int:
        shares = (dict([*configs.items()][start::_CONNECTIONS]) for start in range(_CONNECTIONS))
        posts = (notify_of_ends(rig.native_caller.version, share) for share in shares)
        await asyncio.gather(*posts, webhook.expect_ends([*configs]))
        return len(configs)

    return await metered(rig, notify)


async def _register(rig: Rig, webhook: Webhook) -> dict[str, Json]:
    """For each new task, the config that the agent was given."""

    async def on_one_connection() -> list[str]:
        return [await rig.caller.send(webhook=webhook.config) for _ in range(_CALLS_EACH)]

    batches = await asyncio.gather(*(on_one_connection() for _ in range(_CONNECTIONS)))
    given = await rig.ask_agent(WEBHOOKS_PATH)
    return {task_id: given[task_id] for batch in batches for task_id in batch}
