"""What was acknowledged is kept, and a store is never silently ignored."""

# ruff: noqa: F811
import asyncio
import signal
import sqlite3
from contextlib import aclosing, closing, suppress

import aiohttp
import pytest
import redis

from tests.process.stores import on_both_stores, site, store  # noqa: F401
from tests.support.wire import V03, V10
from tests.support.world import eventually

ANOTHER = "another secret, this"
MISSING_ROUTE = "the store holds live data of a route that is not in the config"


def as_first_released(site):
    """Takes out what format 1 did not hold at first: the fingerprint, the marks, the evidence."""
    if url := site.settings.get("store"):
        with redis.from_url(url) as client:
            later = (client.keys(f"a2a-bridge:record*:{kind}:*") for kind in ("tasks", "evidence"))
            client.delete("a2a-bridge:fingerprint", *(key for keys in later for key in keys))
    else:
        with closing(sqlite3.connect(site.database)) as database:
            database.executescript(
                "DROP TABLE IF EXISTS fingerprint;"
                "DELETE FROM records WHERE bucket LIKE 'tasks:%' OR bucket = 'evidence:'"
            )


@on_both_stores
async def test_every_acknowledged_task_survives_kill_9(site):
    acknowledged = []

    async def keep_sending(sender, method, version):
        with suppress(aiohttp.ClientError):
            for name in (f"{sender}-{number}" for number in range(2000)):
                if "stream" in method.lower():
                    async with aclosing(
                        site.ann.stream(method, message=version.message(name))
                    ) as events:
                        await anext(events)
                else:
                    await site.ann.result(method, message=version.message(name))
                acknowledged.append(name)

    await site.start()
    translated = [("SendMessage", V10), ("SendStreamingMessage", V10)]
    passed_through = [("message/send", V03), ("message/stream", V03)]
    kinds = enumerate(3 * (translated + passed_through))
    senders = asyncio.gather(*(keep_sending(sender, *kind) for sender, kind in kinds))
    await eventually(lambda: len(acknowledged) > 200)
    site.bridge.stop(signal.SIGKILL)
    await senders
    await site.start()
    listed, page = set(), {"nextPageToken": None}
    while page["nextPageToken"] != "":
        page = await site.ann.result("ListTasks", pageSize=100, pageToken=page["nextPageToken"])
        listed |= {task["id"] for task in page["tasks"]}
    assert listed >= set(acknowledged)
    await eventually(lambda: not list(site.database.parent.glob("*-tasks-*")))


@on_both_stores
async def test_another_secret_is_refused_and_harms_nothing(site):
    await site.start()
    await site.send("a", webhook=True)
    await site.stop()
    site.configure(secret=ANOTHER)
    assert "secret: the store was made with another secret" in await site.refusal()
    as_first_released(site)
    assert "secret: the store was made with another secret" in await site.refusal()
    site.configure()
    await site.start()
    assert await site.listed() == ["a"]


async def test_the_kept_secret_is_neither_overridden_nor_made_anew(site):
    site.configure(secret=None)
    await site.start()
    await site.send("a")
    await site.stop()
    as_first_released(site)
    site.configure(secret=ANOTHER)
    assert "made with another secret" in await site.refusal()
    site.configure(secret=None)
    site.database.with_name("secret").unlink()
    assert "secret is missing" in await site.refusal()


async def test_tasks_that_cannot_tell_their_secret_open_with_a_warning(site):
    await site.start()
    await site.send("a", tenant="acme")
    await site.stop()
    as_first_released(site)
    await site.start()
    assert await site.listed(tenant="acme") == ["a"]
    assert site.bridge.logged("the stored tasks match no route under this secret")


@pytest.mark.parametrize("store", ["redis"], indirect=True)
async def test_a_redis_that_comes_up_with_another_secret_is_left_alone(site, redis_server):
    await site.start()
    await site.send("a")
    await site.stop()
    with redis.from_url(redis_server.url) as client:
        client.save()
    redis_server.stop()
    site.configure(secret=ANOTHER)
    await site.start()
    await asyncio.to_thread(redis_server.start)
    await eventually(lambda: "made with another secret" in site.bridge.log)
    await site.send("b")
    assert (await site.ann.post("ListTasks", {})).status == 503
    with redis.from_url(redis_server.url) as client:
        assert [key[-2:] for key in client.keys("a2a-bridge:task:*")] == [b":a"]


@on_both_stores
async def test_a_renamed_route_is_named_at_a_reload_and_at_the_start(site):
    def named():
        return [line["route"] for line in site.bridge.logged(MISSING_ROUTE)]

    await site.start()
    await site.send("a")
    site.configure(name="renamed")
    site.bridge.process.send_signal(signal.SIGHUP)
    await eventually(lambda: named() == ["r"])
    await site.stop()
    await site.start()
    await eventually(lambda: named() == ["r", "r"])
    assert "give it this name again" in site.bridge.logged(MISSING_ROUTE)[0]["remedy"]


@on_both_stores
async def test_long_ids_are_not_stored_whole_and_still_filter(site, tmp_path):
    one, other, long_name = ("x" * 200_000 + end for end in "abc")
    await site.start()
    await site.send("a", contextId=one)
    await site.send("b", contextId=other)
    await site.send(long_name, by=site.bob)
    assert await site.listed(contextId=one) == ["a"]
    (shortened,) = (await site.bob.result("ListTasks"))["tasks"]
    assert "too long" in shortened["metadata"]["a2a-bridge/parked"]["unreadable"]
    await site.stop()
    if url := site.settings.get("store"):
        with redis.from_url(url) as client:
            assert sum(client.memory_usage(key) for key in client.scan_iter()) < 100_000
    else:
        assert site.database.stat().st_size < 200_000


async def test_a_long_context_id_that_was_stored_whole_still_matches(site):
    context = "x" * 5000
    await site.start()
    await site.send("a", contextId=context)
    assert await site.listed() == ["a"]
    with closing(sqlite3.connect(site.database)) as database, database:
        database.execute("UPDATE tasks SET context = ?", [context])
    await site.send("b", contextId=context)
    page = await site.ann.result("ListTasks", contextId=context)
    assert ([task["id"] for task in page["tasks"]], page["totalSize"]) == (["b", "a"], 2)
