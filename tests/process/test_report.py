"""The `report` command, and evidence across replicas, restarts and faults of the store."""

import asyncio
import os
import re
import signal
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

import pytest

from a2a_bridge.telemetry.evidence.model import DAY, PERIOD, ClientUsage, Evidence, Need
from tests.process.evidence import plant, quiet_week, reported, run_report, stored_report, text_of
from tests.process.stores import SECRET, site, store  # noqa: F401
from tests.support.process import BridgeProcess, free_port, is_listening, wait_until
from tests.support.wire import V03, V10


class Replica(BridgeProcess):
    def __init__(self, folder, config):
        self.admin = f"127.0.0.1:{free_port()}"
        super().__init__(folder, config | {"admin": {"listen": self.admin}})

    def page(self, path=""):
        wait_until(lambda: is_listening(int(self.admin.partition(":")[2])), "the admin listener")
        with urlopen(f"http://{self.admin}/{path}", timeout=30) as response:
            return text_of(response.read().decode())


async def in_threads(action, *replicas):
    return await asyncio.gather(*(asyncio.to_thread(action, one) for one in replicas))


def counts(route):
    clients = {(one["name"], one["version"]): one["calls"] for one in route["clients"]}
    return route["verdict"], route["traffic"]["calls"], clients


async def test_two_bridges_on_redis_agree_with_the_calls_made_through_a_restart_and_an_outage(
    world, redis_server, tmp_path
):
    agent = await world.agent("0.3")
    agent.on["message/send"] = V03.task("completed")
    routes = [{"name": name, "upstream": agent.url} for name in ("mixed", "native")]
    config = {"store": redis_server.url, "secret": SECRET, "routes": routes}
    pair = [Replica(tmp_path / name, config) for name in "ab"]

    async def call(bridge, times):
        new, old = world.caller(f"{bridge.url}/mixed"), world.caller(f"{bridge.url}/native")
        for number in range(times):
            named = new.having(User_Agent=f"app/{number % 2}")
            await named.result("SendMessage", message=V10.message())
            for caller in (new, old):
                await caller.result("message/send", message=V03.message())

    async def check(times):
        def pages(bridge):
            return bridge.page("routes/mixed"), bridge.page("routes/native")

        await in_threads(pages, *pair)  # Each stores what it has seen.
        for mixed, native in await in_threads(pages, *pair):
            assert re.search("Verdict Needed [^.]* a caller needed translating", mixed)
            assert f"1.0, needed the bridge: {times} 0.3, native: {times}" in mixed
            assert "Served by 2 replicas" in mixed
            assert "Unknown The evidence began" in native
            assert f"0.3, native: {times}" in native

    await in_threads(Replica.start, *pair)
    try:
        await asyncio.gather(*(call(bridge, 10) for bridge in pair * 4))
        await check(80)

        await asyncio.gather(*(call(bridge, 2) for bridge in pair))
        assert await in_threads(Replica.stop, *pair) == [0, 0]
        for routes in await in_threads(reported, *pair):
            clients = {(f"app/{number} at 127.0.0.1", "1.0"): 42 for number in (0, 1)}
            assert counts(routes["mixed"]) == ("needed", 168, clients)
            assert counts(routes["native"]) == ("unknown", 84, {})
            assert routes["mixed"]["health_reason"] == "No bridge is running."
        await in_threads(Replica.start, *pair)
        await check(84)

        redis_server.stop()
        await asyncio.gather(*(call(bridge, 2) for bridge in pair))
        assert "The store cannot be read" in await asyncio.to_thread(pair[0].page)
        refused = await asyncio.to_thread(run_report, pair[0])
        assert (refused.returncode, refused.stdout) == (1, "")
        assert "the store cannot be read" in refused.stderr
        redis_server.start()
        await check(88)
    finally:
        await in_threads(Replica.__exit__, *pair)


async def test_a_terminal_gets_the_facts_as_text_and_a_killed_bridge_loses_no_task(site):  # noqa: F811
    before = await asyncio.to_thread(run_report, site.bridge)
    assert "r: unknown\n  No bridge has run with the state_dir" in before.stdout
    assert not site.database.parent.exists()
    await site.start()
    await site.send("a", by=site.ann.having(User_Agent="evil\u009b2J\u202e"))
    await site.ann.error("GetTask", id="no\x1b[2Jtask")
    await asyncio.to_thread(stored_report, site.bridge, "r", lambda report: report.failures)
    await site.send("b")
    await site.stop(signal.SIGKILL)

    text = (await asyncio.to_thread(run_report, site.bridge)).stdout

    assert re.match("r: needed\n.* a caller needed translating", text)
    assert r"evil\x9b2J\u202e at 127.0.0.1: 1.0 over JSON-RPC, 1 call" in text
    assert re.search(r"task_not_found, 1 time.*\n.*task no\\x1b\[2Jtask", text)
    assert all(line.isprintable() for line in text.split("\n"))
    site.configure(name="renamed")
    assert "r: not in the config" in (await asyncio.to_thread(run_report, site.bridge)).stdout
    site.configure()
    await site.start()
    assert await site.listed() == ["b", "a"]


def busy_week(route, clients):
    now = time.time()
    periods = range(int(now // PERIOD * PERIOD), int(now - 7 * DAY), -PERIOD)
    return Evidence(
        clients=[
            ClientUsage(f"app/{route}-{one}", "0.3", "JSONRPC", now, 5, 0, Need.TRANSLATION, now)
            for one in range(clients)
        ],
        periods={start: {"native 1.0": 90, "needed 0.3": 9, "errors": 1} for start in periods},
    )


def cpu_seconds(bridge):
    user, system = Path(f"/proc/{bridge.process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@pytest.mark.skipif(sys.platform != "linux", reason="It reads CPU time from /proc")
async def test_the_overview_of_200_routes_and_10000_clients_is_quick(world, tmp_path):
    agent = await world.agent("1.0")
    routes = [{"name": f"r{number}", "upstream": agent.url} for number in range(200)]
    bridge = Replica(tmp_path, {"routes": routes})
    plant(bridge, {route["name"]: busy_week(route["name"], 50) for route in routes})

    def timed_overview():
        """CPU time counts, since other work on the machine would add to any other."""
        before = cpu_seconds(bridge)
        return bridge.page(), cpu_seconds(bridge) - before

    await asyncio.to_thread(bridge.start)
    try:
        await asyncio.to_thread(stored_report, bridge, "r0", lambda report: report.replicas)
        page, seconds = await asyncio.to_thread(timed_overview)
    finally:
        await asyncio.to_thread(bridge.__exit__)

    assert seconds < 1, seconds
    assert page.count("50 clients") == page.count("and 48 more, not shown here") == 200


def test_the_page_gives_no_yes_from_a_store_that_can_only_be_read(own_stage):
    route = own_stage.add_route()
    route.agent.open()
    own_stage.configure()
    plant(own_stage.bridge, {route.name: quiet_week()})
    own_stage.serve()

    def page():
        return text_of(own_stage.admin(f"/routes/{route.name}")[1])

    assert "Verdict Not needed" in page()
    with closing(sqlite3.connect(own_stage.bridge.folder / "state/bridge.sqlite3")) as database:
        database.execute("BEGIN IMMEDIATE")
        route.round_trip("get")
        own_stage.wait_for_log("evidence waits in memory")

        assert "Verdict Unknown The store takes no writes" in page()

    wait_until(lambda: "Verdict Needed" in page(), "the call in the store")
