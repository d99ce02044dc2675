"""Notifications arrive in order though bridges are killed and the receivers go down.

`make test-outbox` runs it at full size, which takes some minutes.
"""

import asyncio
import os
import random
import signal
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from time import monotonic
from typing import NamedTuple

import aiohttp
import pytest
from aiohttp import web

from tests.process.bridges import start  # noqa: F401
from tests.support.process import free_port
from tests.support.wire import V03, V10

BASE = "http://balancer.invalid"


class Size(NamedTuple):
    webhooks: int
    each: int  # This many notifications are accepted for each webhook.
    gap_seconds: float
    life_seconds: float  # A bridge is killed this long after the last one came back.
    most_kills: int
    down_seconds: float


FULL, SHORT = Size(100, 100, 0.7, 3, 1000, 60), Size(12, 25, 0.04, 0.3, 2, 1)
SIZE = FULL if os.environ.get("OUTBOX_TEST") == "full" else SHORT


@dataclass
class Webhook:
    """It is sent whole tasks by a 0.3 agent, or chunks by a 1.0 agent."""

    name: str
    gets_chunks: bool
    is_reposted: bool  # The SDKs give a post up when it fails, but other senders try again.
    config: dict = field(default_factory=dict)
    accepted: list = field(default_factory=list)
    arrived: list = field(default_factory=list)  # Each is a webhook-id, and the body's numbers.

    def body(self, number):
        if not self.gets_chunks:
            return V03.task("working", id=self.name, artifacts=[V03.artifact(str(number))])
        return {"artifactUpdate": V10.chunk(str(number))["artifactUpdate"] | {"taskId": self.name}}

    def has_all(self):
        return self.arrived and self.arrived[-1][1][-1] >= self.accepted[-1]

    def check(self):
        order = [numbers[-1] for _, numbers in self.arrived]
        assert order == sorted(order)
        assert set(order) >= set(self.accepted)
        ids = defaultdict(set)
        for webhook_id, numbers in self.arrived:
            ids[numbers[-1]].add(webhook_id)
            if self.gets_chunks:
                assert numbers == [one for one in sorted(set(order)) if one <= numbers[-1]]
        assert {len(same) for same in ids.values()} == {1}
        assert len(set().union(*ids.values())) == len(ids)
        return len(order) - len(ids)


class Receivers:
    def __init__(self, webhooks):
        self.port = free_port()
        self._webhooks = {webhook.name: webhook for webhook in webhooks}

    async def open(self):
        self._runner = web.ServerRunner(web.Server(self._receive), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()

    async def close(self):
        await self._runner.cleanup()

    async def _receive(self, request):
        body = await request.json()
        numbers = [int(part["text"]) for part in body.get("task", body)["artifacts"][0]["parts"]]
        self._webhooks[request.path[1:]].arrived.append((request.headers["webhook-id"], numbers))
        await asyncio.sleep(0.02)  # A kill in this time makes a repeat.
        return web.Response()


async def register(world, bridge, agents, webhook, port):
    url = f"http://127.0.0.1:{port}/{webhook.name}"
    old, new = "tasks/pushNotificationConfig/set", "CreateTaskPushNotificationConfig"
    if webhook.gets_chunks:
        caller = world.caller(f"{bridge.url}/new")
        await caller.result(old, taskId=webhook.name, pushNotificationConfig={"url": url})
        webhook.config = agents["new"].got(new)[-1]
    else:
        await world.caller(f"{bridge.url}/old").result(new, taskId=webhook.name, url=url)
        webhook.config = agents["old"].got(old)[-1]["pushNotificationConfig"]


async def notify(world, bridges, webhook):
    chance, numbers = random.Random(webhook.name), count()
    headers, number = {"X-A2A-Notification-Token": webhook.config["token"]}, next(numbers)
    while len(webhook.accepted) < SIZE.each:
        await asyncio.sleep(chance.uniform(0, 2 * SIZE.gap_seconds))
        relay = world.caller(webhook.config["url"].replace(BASE, chance.choice(bridges).url))
        try:
            status = (await relay.http("POST", json=webhook.body(number), headers=headers)).status
        except (aiohttp.ClientError, OSError):
            status = 503
        assert status in (200, 503)
        if status == 200:
            webhook.accepted.append(number)
        if status == 200 or not webhook.is_reposted:
            number = next(numbers)


async def keep_killing(bridges, until):
    kills = 0
    while (
        kills < SIZE.most_kills and not (await asyncio.wait([until], timeout=SIZE.life_seconds))[0]
    ):
        bridge, kills = bridges[kills % len(bridges)], kills + 1
        await asyncio.to_thread(bridge.stop, signal.SIGKILL)
        await asyncio.to_thread(bridge.start)
    return kills


async def go_down(receivers):
    await asyncio.sleep(SIZE.each * SIZE.gap_seconds / 3)
    await receivers.close()
    await asyncio.sleep(SIZE.down_seconds)
    await receivers.open()


@pytest.mark.parametrize("store", ["sqlite", "redis"])
async def test_all_that_was_accepted_arrives_in_order(request, world, start, store):  # noqa: F811
    agents = {"old": await world.agent("0.3"), "new": await world.agent("1.0")}
    agents["old"].on["tasks/pushNotificationConfig/set"] = lambda params: params
    agents["new"].on["CreateTaskPushNotificationConfig"] = lambda config: config
    routes = [{"name": name, "upstream": agent.url} for name, agent in agents.items()]
    settings = {"routes": routes, "public_url": BASE, "secret": "s" * 16}
    if store == "redis":
        settings["store"] = request.getfixturevalue("redis_server").url
    starts = (start(agents["old"], settings) for _ in range(2 if store == "redis" else 1))
    bridges = [bridge for bridge, _ in await asyncio.gather(*starts)]
    webhooks = [Webhook(f"t{n}", n % 2 == 0, n % 4 < 2) for n in range(SIZE.webhooks)]
    receivers = Receivers(webhooks)
    await receivers.open()
    world.push_async_callback(receivers.close)
    for webhook in webhooks:
        await register(world, bridges[0], agents, webhook, receivers.port)

    async def until_all_have_arrived():
        await asyncio.gather(go_down(receivers), *(notify(world, bridges, w) for w in webhooks))
        async with asyncio.timeout(30 + 3 * SIZE.down_seconds):
            while not all(webhook.has_all() for webhook in webhooks):  # noqa: ASYNC110
                await asyncio.sleep(0.05)

    started, run = monotonic(), asyncio.create_task(until_all_have_arrived())
    kills = await keep_killing(bridges, run)
    await run

    repeats = sum(webhook.check() for webhook in webhooks)
    assert kills
    accepted = sum(len(webhook.accepted) for webhook in webhooks)
    print(f"\n{store}: {accepted=} {kills=} {repeats=} in {monotonic() - started:.0f} s")
