"""Emulated push through `kill -9`, alone on SQLite and with a replica on Redis."""

import asyncio
import signal

import pytest
from redis import Redis

from tests.guarantees.histories import Fold
from tests.support.agents import Refusal
from tests.support.cards import card
from tests.support.process import BridgeProcess
from tests.support.wire import V03, V10


@pytest.mark.parametrize("replicas", [1, 2], ids=["sqlite", "redis"])
async def test_every_chunk_arrives_once_and_nothing_is_stored_in_the_clear(
    world, tmp_path, request, replicas
):
    agent, webhook = await world.agent("0.3"), await world.webhook()
    agent.set_card(card("0.3", capabilities={}))
    config = {"routes": [{"name": "r", "upstream": agent.url, "emulate": ["push"]}]}
    redis = request.getfixturevalue("redis_server") if replicas > 1 else None
    config |= {"store": redis.url, "secret": "s" * 32} if redis else {}
    bridges = [BridgeProcess(tmp_path / f"bridge-{n}", config) for n in range(replicas)]
    await asyncio.gather(*(asyncio.to_thread(bridge.start) for bridge in bridges))
    for bridge in bridges:
        world.callback(bridge.stop, signal.SIGKILL)
    names, reads, state = [f"task-{n}" for n in range(5)], {}, "working"

    def one_chunk_more(params):
        """The task moves at every read, so two that overlap see different tasks."""
        if agent.calls[-1][2].headers.get("Authorization") != "Bearer caller-secret":
            raise Refusal(-32001)
        count = reads[params["id"]] = reads.get(params["id"], -1) + (state == "working")
        chunks = [V03.artifact(*["chunk-text"] * count)] if count else []
        return V03.task(state, id=params["id"], artifacts=chunks)

    caller = world.caller(bridges[0].url + "/r").having(Authorization="Bearer caller-secret")
    await caller.card()
    agent.on["tasks/get"] = one_chunk_more
    for name in names:
        await caller.result("CreateTaskPushNotificationConfig", taskId=name, url=webhook.url)
    folds, seen = {name: Fold([{"task": V10.task("working")}]) for name in names}, {}

    async def receive(until):
        while not until():
            body, headers = await asyncio.wait_for(webhook.received.get(), 30)
            if headers["webhook-id"] not in seen:
                folds[next(iter(body.values()))["taskId"]].add([body])
            assert seen.setdefault(headers["webhook-id"], body) == body

    await receive(lambda: len(seen) >= 12)
    bridges[0].stop(signal.SIGKILL)
    if redis:
        with Redis.from_url(redis.url) as client:
            client.save()
    else:
        await asyncio.to_thread(bridges[0].start)
    stored = b"".join(
        file.read_bytes()
        for file in [*tmp_path.glob("*.rdb"), *tmp_path.glob("bridge-0/state/*")]
        if file.is_file()
    )
    assert stored and not any(text in stored for text in (b"caller-secret", b"chunk-text"))
    state = "completed"
    await receive(lambda: all(fold.states[-1] == "completed" for fold in folds.values()))
    for name, fold in folds.items():
        assert fold.texts == {"a": "chunk-text" * reads[name]}
