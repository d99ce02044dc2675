"""A store that is silent, locked, full, damaged or demoted."""

# ruff: noqa: F811
import asyncio
import os
import resource
import signal
import sqlite3
import time
from contextlib import closing, contextmanager, suppress

import pytest
import redis

from tests.process.stores import on_both_stores, site, store  # noqa: F401
from tests.support.redis_server import RedisServer
from tests.support.wire import V01
from tests.support.world import eventually

on_redis = pytest.mark.parametrize("store", ["redis"], indirect=True)
REBUILT = "the store was damaged, and has been rebuilt from all that could be read"


@contextmanager
def stalled(site, request):
    if "store" in site.settings:
        server = request.getfixturevalue("redis_server").process
        server.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            server.send_signal(signal.SIGCONT)
    else:
        with closing(sqlite3.connect(site.database, isolation_level=None)) as database:
            database.execute("BEGIN EXCLUSIVE")
            yield


@on_both_stores
async def test_calls_do_not_wait_for_a_stalled_store_one_after_another(site, request):
    await site.start()
    await site.send("before")
    with stalled(site, request):
        start = time.monotonic()
        for number in range(10):
            await site.send(f"t{number}")
            await site.ann.result("tasks/get", id="before")
            await site.ann.error("tasks/get", id="unknown")
        assert time.monotonic() - start < 5  # One timeout is 2 s.
        start = time.monotonic()
        lists = await asyncio.gather(*(site.ann.post("ListTasks", {}) for _ in range(10)))
        assert [response.status for response in lists] == [503] * 10
        assert time.monotonic() - start < 4
    assert len(await site.listed()) == 11


async def test_reads_work_while_nothing_can_be_written(site):
    await site.start()
    await site.send("a")
    await site.ann.result("tasks/send", **V01.send("b"))
    assert await site.listed() == ["b", "a"]
    # To SQLite, a limit on the size of files is as good as a full disk.
    size = site.database.with_name("bridge.sqlite3-wal").stat().st_size
    limits = resource.prlimit(site.bridge.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(site.bridge.process.pid, resource.RLIMIT_FSIZE, (size, limits[1]))
    await site.send("c", by=site.bob)
    assert await site.listed() == await site.listed(contextId="c") == ["b", "a"]
    assert (await site.ann.result("tasks/get", id="mine"))["id"] == "mine"
    assert (await site.bob.post("ListTasks", {})).status == 503  # It would lack his new task.
    resource.prlimit(site.bridge.process.pid, resource.RLIMIT_FSIZE, limits)
    assert await site.listed(site.bob) == ["c"]


async def test_a_file_that_lacks_its_last_page_is_rebuilt(site):
    await site.start()
    await site.send("a")
    await site.stop()
    os.truncate(site.database, site.database.stat().st_size - 4096)
    await site.start()
    await site.send("b")
    assert await site.listed() == ["b", "a"]
    assert site.bridge.logged(REBUILT)


async def test_a_damaged_file_is_rebuilt(site):
    names = [f"{number:036}" for number in range(80)]
    await site.start()
    for number, name in enumerate(names):
        await site.send(name, by=site.bob if number % 2 else site.ann)
    await site.stop()
    with closing(sqlite3.connect(site.database)) as database, site.database.open("r+b") as file:
        sql = "SELECT rootpage FROM sqlite_master WHERE name IN ('tasks', 'by_owner')"
        for (page,) in database.execute(sql).fetchall():
            file.seek(page * 4096 - 100)
            file.write(bytes(100))
    os.truncate(site.database, site.database.stat().st_size - 100)
    await site.start()
    await eventually(lambda: site.bridge.logged(REBUILT))
    await site.send("new")
    listed = await site.listed(pageSize=100) + await site.listed(site.bob, pageSize=100)
    (line,) = site.bridge.logged(REBUILT)
    assert line["rows_lost"] <= 1
    assert (listed[0], len(listed)) == ("new", 81 - line["rows_lost"])
    assert site.database.with_name("bridge.sqlite3.damaged").exists()


@on_redis
async def test_an_evicting_redis_is_refused_only_if_it_has_a_limit(site, redis_server):
    with redis.from_url(redis_server.url) as client:
        client.config_set("maxmemory-policy", "volatile-lru")
        await site.start()
        await site.stop()
        client.config_set("maxmemory", "100mb")
        assert "maxmemory-policy volatile-lru" in await site.refusal()
        client.execute_command("ACL", "SETUSER", "default", "-info")
        await site.start()
    await site.send("a")
    assert await site.listed() == ["a"]


class Endpoint:
    """Stands for a service's name: new connections go to the primary, and old ones stay."""

    def __init__(self, primary):
        self.primary = primary

    async def connect(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.primary.port)
        await asyncio.gather(self._pipe(reader, far_writer), self._pipe(far_reader, writer))

    async def _pipe(self, reader, writer):
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)


@pytest.fixture
def standby(redis_server, tmp_path):
    (tmp_path / "standby").mkdir()
    server = RedisServer(tmp_path / "standby")
    server.start()
    yield server
    server.stop()


async def test_after_a_failover_the_bridge_finds_the_new_primary(site, redis_server, standby):
    endpoint = Endpoint(redis_server)
    with (
        closing(await asyncio.start_server(endpoint.connect, "127.0.0.1", 0)) as listener,
        redis.from_url(redis_server.url) as old,
        redis.from_url(standby.url) as new,
    ):
        old.config_set("repl-diskless-sync-delay", 0)
        new.replicaof("127.0.0.1", redis_server.port)
        site.configure(store=f"redis://127.0.0.1:{listener.sockets[0].getsockname()[1]}")
        await site.start()
        await site.send("a")
        await eventually(lambda: new.keys("a2a-bridge:task:*"))
        new.replicaof("NO", "ONE")
        old.replicaof("127.0.0.1", standby.port)
        endpoint.primary = standby
        await site.send("b", webhook=True)
        assert await site.listed() == ["b", "a"]
        await site.stop()
