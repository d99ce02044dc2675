"""Both back ends pass the same tests."""

import asyncio
import sqlite3
from contextlib import AsyncExitStack, closing
from math import inf

import pytest
import redis

from a2a_bridge.protocol.fields import sortable
from a2a_bridge.store import (
    EncryptedStore,
    IndexedTask,
    Keys,
    ListPosition,
    StoreUnusable,
    TaskQuery,
    TaskUpdate,
)
from a2a_bridge.store.base import ABSENT, RecordKey, Write
from a2a_bridge.store.redis import RedisStore
from a2a_bridge.store.sqlite import SqliteStore

from ..support.wire import moment

ANN = TaskQuery("ann")
A, B = RecordKey("hooks", "a"), RecordKey("hooks", "b")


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
    await store.upsert_tasks([seen("a", 1), seen("b", 2), seen("é", 2), seen("c", 2), seen("d", 3)])
    first = await store.page(ANN, None, 2)
    assert first == [ListPosition(at(3), "d"), ListPosition(at(2), "é")]
    assert [entry.task_id for entry in await store.page(ANN, first[-1], 9)] == ["c", "b", "a"]


async def test_filters_combine(store):
    await store.upsert_tasks(
        [seen("a", 1), seen("b", 2, state="busy"), seen("c", 3, context="x:y")]
    )
    await store.upsert_tasks([seen("d", 4, owner="bob")])
    assert await ids(store) == "cba"
    assert await ids(store, TaskQuery("ann", state="done")) == "ca"
    assert await ids(store, TaskQuery("ann", "c")) == "ba"
    assert await ids(store, TaskQuery("ann", "c", "done")) == "a"
    assert await ids(store, TaskQuery("ann", since=at(2))) == "cb"


async def test_totals_hold_across_hours(store):
    await store.upsert_tasks([seen(name, 1500 * n) for n, name in enumerate("abcdefg")])
    await store.upsert_tasks([seen("a", 20_000, state="busy")])
    for start, expected in [(0, "agfedcb"), (4000, "agfed"), (7200, "agf"), (30_000, "")]:
        assert await ids(store, TaskQuery("ann", since=at(start))) == expected
        assert await ids(store, TaskQuery("ann", "", "done", at(start))) == expected[1:]


async def test_a_task_keeps_its_first_owner_and_a_read_makes_none(store):
    await store.upsert_tasks([seen("a", 1, state="busy"), seen("x", 1, owner="")])
    await store.upsert_tasks([seen("a", 2, owner="bob")])
    assert await store.page(ANN, None, 9) == [ListPosition(at(2), "a")]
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
        await store.upsert_tasks([update])
        assert await store.page(ANN, None, 9) == [ListPosition(at(expected), "a")]


async def test_a_context_is_whose_its_tasks_are(store):
    await store.upsert_tasks(
        [seen("a", 1), seen("b", 2, "bob", "x:y"), seen("c", 3, "", "unowned")]
    )
    owners = [await store.owner_of_context("scope", name) for name in ("c", "x:y", "x", "unowned")]
    assert owners == ["ann", "bob", "", ""]
    assert await store.owner_of_context("other scope", "c") == ""


async def test_a_scan_meets_every_task_of_its_scope_and_no_other(store):
    await store.upsert_tasks([seen(f"t:{n}", n)._replace(scope=f"s{n % 2}") for n in range(1200)])
    found, cursor = await store.scan("s1", 0)
    while cursor:
        more, cursor = await store.scan("s1", cursor)
        found += more
    assert set(found) == {IndexedTask(f"t:{n}", "ann", "c", "done") for n in range(1, 1200, 2)}


async def test_a_forgotten_task_leaves_every_list(store):
    await store.upsert_tasks([seen("a", 1), seen("b", 2)])
    await store.forget("scope", "a")
    await store.forget("other scope", "b")
    assert [await store.last_known("scope", name) for name in "ab"] == [
        None,
        IndexedTask("b", "ann", "c", "done"),
    ]
    assert await ids(store) == await ids(store, TaskQuery("ann", "c", "done")) == "b"


def sealed(store, kind="hooks", lifetime=None):
    return EncryptedStore(store, Keys("secret")).records(kind, "r", lifetime)


async def test_records(store):
    assert await store.commit([Write(A, b"\x00\xff")])
    assert await store.read([B, A, RecordKey("other", "a")]) == [ABSENT, b"\x00\xff", ABSENT]
    assert ((await store.bucket_stats("hooks")).records, await store.buckets()) == (1, {"hooks"})
    assert await store.commit([Write(A, ABSENT)])
    assert await store.buckets() == set()
    assert (await store.read([A]), await store.bucket_stats("hooks")) == ([ABSENT], (0, 0))


async def test_a_commit_makes_all_its_writes_or_none(store):
    assert await store.commit([Write(A, b"1", expected=ABSENT)])
    for stale in (ABSENT, b"0"):
        assert not await store.commit([Write(B, b"2", due_in=0), Write(A, b"2", expected=stale)])
    assert not await store.commit([Write(A, ABSENT), Write(B, b"2", expected=b"1")])
    assert (await store.read([A, B]), await store.lease_due("hooks", 9, 9)) == ([b"1", ABSENT], {})
    assert await store.commit([Write(B, b"2"), Write(A, ABSENT, expected=b"1")])
    assert await store.read([A, B]) == [ABSENT, b"2"]


async def test_of_many_claims_one_wins(opened):
    replicas = [sealed(await opened()), sealed(await opened())]
    claims = (replicas[n % 2].claim(("k",), n) for n in range(20))
    assert len(set(await asyncio.gather(*claims))) == 1


async def test_no_update_is_lost(opened):
    replicas = [sealed(await opened()), sealed(await opened())]
    updates = (replicas[n % 2].update(("k",), lambda count: (count or 0) + 1) for n in range(20))
    assert sorted(await asyncio.gather(*updates)) == list(range(1, 21))
    assert await replicas[0].update(("k",), lambda _: None) is None
    assert await replicas[1].count() == 0


async def test_a_due_record_is_leased_to_one_replica(opened):
    replicas = [await opened(), await opened()]
    await replicas[0].commit([Write(RecordKey("hooks", str(n)), b"v", due_in=0) for n in range(30)])
    leases = await asyncio.gather(*(replicas[n % 2].lease_due("hooks", 4, 60) for n in range(10)))
    assert sorted(int(key) for lease in leases for key in lease) == list(range(30))
    assert max(map(len, leases)) == 4


async def test_a_write_sets_keeps_or_clears_the_due_time(store):
    c, d, e = (RecordKey("hooks", key) for key in "cde")
    await store.commit([Write(place, b"1", due_in=0) for place in (A, B, c, d)] + [Write(e, b"1")])
    await store.commit([Write(A, b"2"), Write(B, b"2", due_in=60), Write(c, b"2", due_in=inf)])
    await store.commit([Write(d, ABSENT)])
    await store.commit([Write(d, b"2")])
    assert await store.lease_due("other", 9, 60) == {}
    assert await store.with_due(["other", "hooks"]) == {"hooks"}
    assert await store.lease_due("hooks", 9, 60) == {"a": b"2"}
    assert await store.with_due(["other", "hooks"]) == set()


async def test_a_lease_runs_out_and_only_the_first_holder_to_write_succeeds(store):
    records = sealed(store)
    await records.put(("k",), "new", due_in=0)
    (first,) = await records.lease_due(9, 0.05)
    await asyncio.sleep(0.06)
    (second,) = await records.lease_due(9, 60)
    assert await store.commit([second.replace("second")])
    assert not await store.commit([first.replace("first", due_in=0)])
    assert (await records.get(("k",)), await records.lease_due(9, 60)) == ("second", [])


async def test_all_expires_after_its_last_use_or_its_own_lifetime(opened):
    store = await opened(retention=1.5)
    hooks, brief, lasting = sealed(store), sealed(store, "brief", 1.2), sealed(store, "lasting", 60)
    await store.upsert_tasks([seen("a", 1), seen("b", 2)])
    await hooks.put(("idle",), "old")
    for records in (hooks, brief, lasting):
        await records.put(("used",), "old", due_in=0)
    await asyncio.sleep(0.8)
    await store.upsert_tasks([seen("b", 2, owner="")])
    for records in (hooks, brief, lasting):
        await records.get(("used",))
    await asyncio.sleep(0.95)
    assert await ids(store) == "b"
    assert [await records.count() for records in (hooks, brief, lasting)] == [1, 0, 1]
    assert [len(await records.lease_due(9, 9)) for records in (hooks, brief, lasting)] == [1, 0, 1]
    assert 30 < (await lasting.bucket_stats()).expires_in < 58.5
    assert await hooks.claim(("used",), "new") == "old"
    assert await hooks.claim(("idle",), "new") == "new"


async def test_writes_that_wait_together_share_one_commit(tmp_path):
    store, statements = SqliteStore(tmp_path / "db", 1000), []
    await store.open()
    await store._writer.apply(lambda database: database.set_trace_callback(statements.append))
    with closing(sqlite3.connect(tmp_path / "db")) as other:
        other.execute("BEGIN IMMEDIATE")
        writes = asyncio.gather(*(store.commit([Write(A, b"1", ABSENT)]) for _ in range(50)))
        await asyncio.sleep(0.05)
    assert await writes == [True] + [False] * 49
    await store.close()
    assert statements.count("COMMIT") == 1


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


async def test_a_rebuilt_file_keeps_what_is_due(tmp_path):
    store = SqliteStore(tmp_path / "db", 1000)
    await store.open()
    await store.commit([Write(A, b"1", due_in=0), Write(B, b"2", due_in=60)])
    await store._repair()
    assert await store.lease_due("hooks", 9, 60) == {"a": b"1"}
    await store.close()
    assert (tmp_path / "db.damaged").exists()


async def test_a_cancel_ends_a_write_at_whatever_moment_it_comes(store):
    """A stop cancels the store's users, and one that went on would write beside the last flush."""
    await store.upsert_tasks([seen("a", 1)])
    for turns in range(20):
        writing = asyncio.create_task(store.upsert_tasks([seen("a", 1)]))
        for _ in range(turns):
            await asyncio.sleep(0)
        if writing.cancel():
            await asyncio.wait([writing])
            assert writing.cancelled(), f"after {turns} turns of the loop"
        assert await ids(store) == "a"
