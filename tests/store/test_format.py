"""What a release has stored must open in every later one. These values are of format 1."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import redis

from a2a_bridge.store import Keys

from ..support.wire import V03, V10, moment

SECRET = "the secret of format 1"
KEYS = Keys(SECRET)
RELAY = "http://bridge.invalid/~relay/r/~a2ahook~XXsqmuCHML5YLKfJOqZwqnMQ03EccKWiRmk9Q8Wfxjo"
NAME = "edf8d8b6e0cb970bd462194dae504738"
SEALED = bytes.fromhex("1f1bf944b99d01f53d0eb6a145a704a2303c14f4b8cbd50503bb8bb86e44098069e6e9")


def test_a_name_hashes_as_it_did():
    assert KEYS.digest("relay:r", "token é") == NAME


def test_a_sealed_record_opens_under_its_own_name_only():
    assert KEYS.unseal(SEALED, NAME) == b'{"a":1}'
    assert KEYS.unseal(SEALED, "another name") is None


@pytest.fixture
async def restored(world):
    """A 0.3 agent, and the caller who made all that is in format_1.sql."""
    with closing(sqlite3.connect(world.folder / "bridge.sqlite3")) as database:
        database.executescript(Path(__file__).with_name("format_1.sql").read_text())
    agent, caller = await world.pair("0.3", {"secret": SECRET})
    agent.tasks |= {name: V03.task("completed", moment(1), id=name) for name in ("plain", "rented")}
    return agent, caller.having(Authorization="Bearer ann")


@pytest.mark.parametrize(("tenant", "task_id"), [(None, "plain"), ("acme", "rented")])
async def test_stored_tasks_are_still_their_owners(restored, tenant, task_id):
    _, caller = restored

    page = await caller.result("ListTasks", tenant=tenant)

    assert ([task["id"] for task in page["tasks"]], page["totalSize"]) == ([task_id], 1)


async def test_a_stored_webhook_is_still_shown_in_place_of_its_relay(restored):
    agent, caller = restored
    held = {"taskId": "t", "pushNotificationConfig": {"id": "p", "url": RELAY}}
    agent.on["tasks/pushNotificationConfig/list"] = [held]

    config = await caller.result("GetTaskPushNotificationConfig", taskId="t", id="p")

    assert config == {"taskId": "t", "id": "p", "url": "http://127.0.0.1:1/hook", "token": "tok"}


async def test_a_0_1_callers_own_id_still_finds_its_task(restored):
    agent, caller = restored

    assert (await caller.result("tasks/get", id="mine"))["id"] == "mine"
    assert agent.got("tasks/get")[-1]["id"] == "plain"


WRITTEN = json.loads(Path(__file__).with_name("format_1_webhooks.json").read_text())


def restore_redis(server):
    with redis.from_url(server.url) as client:
        for key, value in WRITTEN["redis"]["keys"].items():
            if isinstance(value, str):
                client.set(key, bytes.fromhex(value))
            elif isinstance(value, list):
                client.zadd(key, dict(value))
            else:
                client.hset(key, mapping=value)
    return {"store": server.url}


def restore_sqlite(folder):
    with closing(sqlite3.connect(folder / "bridge.sqlite3")) as database, database:
        database.executescript(Path(__file__).with_name("format_1.sql").read_text())
        for bucket, key, value in WRITTEN["sqlite"]["records"]:
            row = bucket, key, bytes.fromhex(value)
            database.execute("REPLACE INTO records VALUES (?, ?, ?, 4e9)", row)
    return {}


async def test_tasks_stored_in_redis_are_still_their_owners(world, redis_server):
    agent, caller = await world.pair(
        "0.3", {"secret": SECRET} | restore_redis(redis_server), name="old", path="/r"
    )
    agent.tasks["plain"] = V03.task("completed", moment(1), id="plain")

    page = await caller.having(Authorization="Bearer ann").result("ListTasks")

    assert [task["id"] for task in page["tasks"]] == ["plain"]


@pytest.mark.parametrize("store", ["sqlite", "redis"])
async def test_stored_relay_urls_deliver_through_the_outbox(request, world, monkeypatch, store):
    """One 0.3 webhook came with a send, and one was set on a task that had the chunk "a"."""
    if store == "redis":
        settings = restore_redis(request.getfixturevalue("redis_server"))
    else:
        settings = restore_sqlite(world.folder)
    agent, webhook = await world.agent("1.0"), await world.webhook()
    # The stored webhooks name a port that a test cannot listen on, so this one is their proxy.
    monkeypatch.setenv("HTTP_PROXY", webhook.url)
    monkeypatch.setenv("NO_PROXY", "localhost")
    upstream = agent.url.replace("127.0.0.1", "localhost")
    base = (await world.bridge(upstream, {"secret": SECRET} | settings)).url.removesuffix("/r")

    for task_id, token, texts in [("sent", "one", "b"), ("t", "two", "ab")]:
        url = WRITTEN[store]["relay_urls"][task_id].replace("http://bridge.invalid", base)
        chunk, webhook.statuses = V10.chunk("b")["artifactUpdate"], [503]
        assert await world.notify(url, {"artifactUpdate": chunk | {"taskId": "other"}}) == 404
        assert await world.notify(url, {"artifactUpdate": chunk | {"taskId": task_id}}) == 200

        (_, first), (body, second) = await webhook.next(), await webhook.next()

        assert body == V03.task("working", id=task_id, artifacts=[V03.artifact(*texts)])
        assert second["X-A2A-Notification-Token"] == token
        assert second["webhook-id"] == first["webhook-id"]
