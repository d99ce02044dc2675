"""Both back ends pass the same tests."""

import asyncio
import sqlite3
from contextlib import AsyncExitStack, closing

import pytest
import redis

from a2a_bridge.protocol.fields import sortable
from a2a_bridge.store import Entry, StoreUnusable, TaskQuery, TaskUpdate
from a2a_bridge.store.redis import RedisStore
from a2a_bridge.store.sqlite import SqliteStore

from ..support.wire import moment

ANN = TaskQuery("ann")


@pytest.fixture(params=["sqlite", "redis"])
async def opened(request, tmp_path):
    url = request.getfixturevalue("redis_server").url if request.param == "redis" else None

    async def opened(retention=1000):
        store = RedisStore(url, retention) if url else SqliteStore(tmp_path / "db", retention)
        stack.push_async_callback(store.close)
        await store.open()
        return store

    opened.url = url
    async with AsyncExitStack() as stack:
        yield opened


@pytest.fixture
async def store(opened):
    return await opened()


def at(second):
    return sortable(moment(second))


def seen(task_id, second, owner="ann", context="c", state="done", is_estimate=False):
    return TaskUpdate("scope", task_id, owner, context, state, at(second), is_estimate)


async def ids(store, query=ANN):
    entries = await store.page(query, None, 100)
    assert await store.total(query) == len(entries)
    return "".join(entry.task_id for entry in entries)


async def test_pages_run_newest_first_through_ties(store):
    await store.record([seen("a", 1), seen("b", 2), seen("é", 2), seen("c", 2), seen("d", 3)])
    first = await store.page(ANN, None, 2)
    assert first == [Entry(at(3), "d"), Entry(at(2), "é")]
    assert [entry.task_id for entry in await store.page(ANN, first[-1], 9)] == ["c", "b", "a"]


async def test_filters_combine(store):
    await store.record([seen("a", 1), seen("b", 2, state="busy"), seen("c", 3, context="x:y")])
    await store.record([seen("d", 4, owner="bob")])
    assert await ids(store) == "cba"
    assert await ids(store, TaskQuery("ann", state="done")) == "ca"
    assert await ids(store, TaskQuery("ann", "c")) == "ba"
    assert await ids(store, TaskQuery("ann", "c", "done")) == "a"
    assert await ids(store, TaskQuery("ann", since=at(2))) == "cb"


async def test_totals_hold_across_hours(store):
    await store.record([seen(name, 1500 * n) for n, name in enumerate("abcdefg")])
    await store.record([seen("a", 20_000, state="busy")])
    for start, expected in [(0, "agfedcb"), (4000, "agfed"), (7200, "agf"), (30_000, "")]:
        assert await ids(store, TaskQuery("ann", since=at(start))) == expected
        assert await ids(store, TaskQuery("ann", "", "done", at(start))) == expected[1:]


async def test_a_task_keeps_its_first_owner_and_a_read_makes_none(store):
    await store.record([seen("a", 1, state="busy"), seen("x", 1, owner="")])
    await store.record([seen("a", 2, owner="bob")])
    assert await store.page(ANN, None, 9) == [Entry(at(2), "a")]
    assert await ids(store, TaskQuery("ann", state="busy")) == ""
    assert await ids(store, TaskQuery("ann", state="done")) == "a"
    assert await ids(store, TaskQuery("bob")) == await ids(store, TaskQuery("")) == ""


async def test_time_never_goes_back_and_an_estimate_counts_only_with_a_new_state(store):
    for update, expected in [
        (seen("a", 5), 5),
        (seen("a", 4, owner=""), 5),
        (seen("a", 6, is_estimate=True), 5),
        (seen("a", 7, state="other", is_estimate=True), 7),
    ]:
        await store.record([update])
        assert await store.page(ANN, None, 9) == [Entry(at(expected), "a")]


async def test_a_forgotten_task_leaves_every_list(store):
    await store.record([seen("a", 1), seen("b", 2)])
    await store.forget("scope", "a")
    await store.forget("other scope", "b")
    assert [await store.last_known("scope", name) for name in "ab"] == [None, ("c", "done")]
    assert await ids(store) == await ids(store, TaskQuery("ann", "c", "done")) == "b"


async def test_records(store):
    await store.put("hooks", "k", b"\x00\xff")
    assert (await store.get("hooks", "k"), await store.get("other", "k")) == (b"\x00\xff", None)
    assert (await store.count("hooks"), await store.buckets()) == (1, {"hooks"})
    await store.delete("hooks", "k")
    assert await store.buckets() == set()
    assert (await store.get("hooks", "k"), await store.count("hooks")) == (None, 0)


async def test_of_many_claims_one_wins(opened):
    stores = [await opened(), await opened()]
    claims = (stores[n % 2].claim("names", "k", b"%d" % n) for n in range(20))
    assert len(set(await asyncio.gather(*claims))) == 1


async def test_all_expires_after_its_last_use(opened):
    store = await opened(retention=1.5)
    await store.record([seen("a", 1), seen("b", 2)])
    for key in ("used", "idle"):
        await store.put("hooks", key, b"old")
    await asyncio.sleep(0.8)
    await store.record([seen("b", 2, owner="")])
    await store.get("hooks", "used")
    await asyncio.sleep(0.95)
    assert await ids(store) == "b"
    assert await store.count("hooks") == 1
    assert await store.claim("hooks", "used", b"new") == b"old"
    assert await store.claim("hooks", "idle", b"new") == b"new"


async def test_a_newer_format_is_refused(opened, tmp_path):
    await opened()
    if opened.url:
        with redis.from_url(opened.url) as client:
            client.incr("a2a-bridge:format")
    else:
        with closing(sqlite3.connect(tmp_path / "db")) as connection:
            connection.execute("PRAGMA user_version = 2")
    with pytest.raises(StoreUnusable, match="format 2, from a newer a2a-bridge"):
        await opened()
