"""What the agent was told is accepted arrives, whatever happens to the webhook or the bridge."""

import asyncio
import time
from contextlib import AsyncExitStack
from dataclasses import astuple
from itertools import pairwise

import pytest
from aiohttp import web

from a2a_bridge import load_config
from a2a_bridge.app.bridge import Bridge
from a2a_bridge.edge.http.listener import listening
from a2a_bridge.protocol.hub import STATUS_UPDATE, Event
from a2a_bridge.store import due_poller
from a2a_bridge.telemetry.stats import Stats
from a2a_bridge.webhooks import delivery, outbox, queues, workers

from ..support.wire import V03, V10
from ..support.world import eventually

SET, DELETE = "tasks/pushNotificationConfig/set", "tasks/pushNotificationConfig/delete"
BASE, TRACE = "http://bridge.invalid", "0af7651916cd43dd8448eb211c80319c"

on_both_stores = pytest.mark.parametrize("site", ["sqlite", "redis"], indirect=True)


class Site(AsyncExitStack):
    """A bridge before a 1.0 agent whose tasks it may not read. The webhooks are 0.3's."""

    def __init__(self, world, agent, settings):
        super().__init__()
        self.world, self.agent, self.settings = world, agent, settings
        agent.on["CreateTaskPushNotificationConfig"] = lambda config: config
        agent.on["DeleteTaskPushNotificationConfig"] = {}
        agent.on["GetTask"] = lambda _: web.Response(status=401)

    def config(self, **route):
        routes = [{"name": "r", "upstream": self.agent.url} | route]
        push = {"allow_hosts": ["127.0.0.1"], "allow_public": False, "relay_url": BASE}
        common = {"state_dir": self.world.folder, "secret": "s" * 16, "push": push}
        return load_config(common | self.settings | {"routes": routes})

    async def restart(self):
        await self.aclose()
        self.bridge = Bridge(self.config())
        await self.enter_async_context(self.bridge.running())
        listener = listening(self.bridge.http.handle, "127.0.0.1:0")
        self.url = (await self.enter_async_context(listener)).url
        self.caller = self.world.caller(f"{self.url}/r")

    @property
    def relay(self):
        return self.bridge.routes["r"].relay

    async def register(self, url, task="t", **config):
        """Gives the config as the agent has it."""
        await self.caller.result(SET, taskId=task, pushNotificationConfig={"url": url} | config)
        return self.agent.got("CreateTaskPushNotificationConfig")[-1]

    async def post(self, config, body, **headers):
        [update] = body.values()
        update["taskId"] = config.get("taskId", "t")
        headers |= {"X-A2A-Notification-Token": config["token"]} if "token" in config else {}
        poster = self.world.caller(config["url"].replace(BASE, self.url))
        return (await poster.http("POST", json=body, headers=headers)).status

    async def until_empty(self):
        async with asyncio.timeout(10):
            while (await self.relay.registrations.queues.backlog()).depth:  # noqa: ASYNC110
                await asyncio.sleep(0.01)


@pytest.fixture
async def site(request, world):
    is_redis = getattr(request, "param", "") == "redis"
    settings = {"store": request.getfixturevalue("redis_server").url} if is_redis else {}
    async with Site(world, await world.agent("1.0"), settings) as site:
        await site.restart()
        yield site


@pytest.fixture
async def webhook(world):
    return await world.webhook()


@pytest.fixture(autouse=True)
def records(monkeypatch):
    found, record_delivery = [], Stats.record_delivery

    def keep(stats, record):
        found.append(record)
        record_delivery(stats, record)

    monkeypatch.setattr(Stats, "record_delivery", keep)
    return found


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(workers, "FIRST_PAUSE_SECONDS", 0.02)
    monkeypatch.setattr(due_poller, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(delivery, "_FIRST_RENEWAL_SECONDS", 0.02)
    monkeypatch.setattr(outbox, "_ANSWER_SECONDS", 0.1)


async def texts(webhook):
    return [part["text"] for part in (await webhook.next())[0]["artifacts"][0]["parts"]]


def test_pauses_grow_from_under_a_second_to_minutes():
    pauses = [workers.retry_delay(tries) for tries in range(18)]
    assert pauses[0] < 1 and all(one < other for one, other in pairwise(pauses))
    assert 100 < workers.retry_delay(10_000) < 400


@on_both_stores
async def test_a_backlog_outlives_the_bridge_and_keeps_its_order(quick, site, webhook, records):
    config = await site.register(webhook.url)
    webhook.statuses = [503] * 1000
    assert [await site.post(config, V10.chunk(text)) for text in "abc"] == [200] * 3
    first_id = (await webhook.next())[1]["webhook-id"]
    depth, age = await site.relay.registrations.queues.backlog()
    assert depth == 3 and 0 <= age < 10
    site.relay.retire()
    await site.relay.drain()
    webhook.statuses, webhook.received = [], asyncio.Queue()

    await site.restart()

    assert [await texts(webhook) for _ in range(3)] == [["a"], ["a", "b"], ["a", "b", "c"]]
    await site.until_empty()
    ids = [record.webhook_id for record in records if record.outcome == "delivered"]
    assert ids[0] == first_id and len(set(ids)) == 3


@on_both_stores
@pytest.mark.parametrize("is_hanging", [False, True], ids=["failing", "hanging"])
async def test_nothing_is_delivered_after_a_delete(quick, site, webhook, is_hanging):
    config = await site.register(webhook.url, id="p", token="deleted")
    webhook.statuses = [503] * 1000
    if is_hanging:
        webhook.open.clear()
    assert [await site.post(config, V10.chunk(text)) for text in "abc"] == [200] * 3
    await webhook.next()

    await site.caller.result(DELETE, id="t", pushNotificationConfigId="p")

    assert await site.post(config, V10.chunk("d")) == 404
    await site.until_empty()
    await site.relay.drain()
    webhook.statuses, webhook.received = [], asyncio.Queue()
    webhook.open.set()
    await site.post(await site.register(webhook.url, id="p"), V10.chunk("new"))
    assert await texts(webhook) == ["new"]


async def test_a_config_whose_acceptance_was_never_heard_can_still_be_deleted(quick, site, webhook):
    site.agent.on["CreateTaskPushNotificationConfig"] = lambda _: web.Response(status=502)
    await site.caller.error(SET, taskId="t", pushNotificationConfig={"id": "p", "url": webhook.url})
    [config] = site.agent.got("CreateTaskPushNotificationConfig")
    webhook.statuses = [503] * 1000
    assert await site.post(config, V10.chunk("a")) == 200

    await site.caller.result(DELETE, id="t", pushNotificationConfigId="p")

    await site.until_empty()
    assert await site.post(config, V10.chunk("b")) == 404


async def test_what_waits_goes_to_a_configs_replacement(quick, site, world, webhook):
    dead = await world.webhook()
    dead.statuses = [503] * 1000
    config = await site.register(dead.url, id="p")
    assert [await site.post(config, V10.chunk(text)) for text in "ab"] == [200] * 2
    site.agent.on["GetTask"] = V10.task("working", artifacts=[V10.artifact("a", "b")])

    config = await site.register(webhook.url, id="p")

    site.agent.on["GetTask"] = lambda _: web.Response(status=401)
    await site.post(config, V10.chunk("c"))
    while (seen := await texts(webhook)) != ["a", "b", "c"]:
        assert seen in (["a"], ["a", "b"])


async def test_a_url_that_hangs_delays_no_other_and_takes_few_sockets(
    records, site, world, webhook, monkeypatch
):
    monkeypatch.setattr(delivery, "MAX_TRIES_AT_ONE_URL", 5)
    dead = await world.webhook()
    dead.open.clear()
    for number in range(20):
        await site.post(await site.register(dead.url, f"t{number}"), V10.chunk("a"))

    await site.post(await site.register(webhook.url), V10.chunk("b"))

    assert await texts(webhook) == ["b"]
    assert dead.received.qsize() == 5
    dead.open.set()
    assert len({(await dead.next())[0]["id"] for _ in range(20)}) == 20
    await eventually(lambda: sum(one.outcome == "delivered" for one in records) == 21)
    assert {one.attempt for one in records if one.outcome == "delivered"} == {1}


async def test_a_full_queue_holds_the_agent_back_and_refuses_it_if_the_webhook_fails(
    quick, site, webhook, monkeypatch, records
):
    monkeypatch.setattr(outbox, "MAX_DEPTH", 2)
    config = await site.register(webhook.url)
    webhook.open.clear()
    assert [await site.post(config, V10.chunk(text)) for text in "ab"] == [200] * 2
    waiting = asyncio.create_task(site.post(config, V10.chunk("c")))
    assert not (await asyncio.wait([waiting], timeout=0.1))[0]
    webhook.statuses = [200, *[503] * 1000]
    webhook.open.set()
    assert await waiting == 200

    assert await site.post(config, V10.chunk("d")) == 503

    assert "full" in [record.outcome for record in records]


async def test_a_queue_is_limited_in_bytes_too(quick, site, webhook):
    site.bridge.reload(site.config(limits={"body_bytes": 10_000}))
    config, webhook.statuses = await site.register(webhook.url), [503] * 1000
    answers = [await site.post(config, V10.chunk(text * 9000)) for text in "abcde"]
    assert answers == [200] * 4 + [503]


@pytest.mark.parametrize("site", ["redis"], indirect=True)
async def test_with_the_store_down_the_agent_hears_503_and_the_backlog_waits(
    quick, site, webhook, redis_server
):
    config, webhook.statuses = await site.register(webhook.url), [503] * 1000
    assert await site.post(config, V10.chunk("a")) == 200
    await asyncio.to_thread(redis_server.stop)
    assert await site.post(config, V10.chunk("b")) == 503
    webhook.statuses = []
    await asyncio.to_thread(redis_server.start)
    assert await site.post(config, V10.chunk("b")) == 200
    while (seen := await texts(webhook)) != ["a", "b"]:
        assert seen == ["a"]


async def test_a_notification_is_given_up_after_a_day_and_its_chunk_is_kept(
    quick, site, webhook, records, monkeypatch
):
    config, webhook.statuses = await site.register(webhook.url), [503] * 1000
    await site.post(config, V10.chunk("a"))
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + queues.MAX_AGE_SECONDS - 60)
    tries = len(records)
    await eventually(lambda: len(records) > tries + 1)
    assert {record.outcome for record in records} == {"failed"}
    assert (
        await site.relay.registrations.queues.backlog()
    ).oldest_seconds > queues.MAX_AGE_SECONDS - 61

    monkeypatch.setattr(time, "time", lambda: clock() + queues.MAX_AGE_SECONDS + 60)

    await site.until_empty()
    assert records[-1].outcome == "expired"
    webhook.statuses, webhook.received = [], asyncio.Queue()
    await site.post(config, V10.chunk("b"))
    assert await texts(webhook) == ["a", "b"]


async def test_a_post_whose_answer_was_lost_is_not_folded_again(quick, site, webhook, monkeypatch):
    config = await site.register(webhook.url)
    with monkeypatch.context() as crash:
        crash.setattr(outbox.Outbox, "note_answered", lambda *_: None)
        await site.post(config, V10.chunk("a"))
    await site.until_empty()
    await site.restart()
    assert [await site.post(config, V10.chunk(text)) for text in "aba"] == [200] * 3
    assert [await texts(webhook) for _ in range(3)] == [["a"], ["a", "b"], ["a", "b", "a"]]


async def test_a_post_that_waits_for_its_send_to_be_answered_is_stored_too(quick, site, webhook):
    site.agent.on["SendMessage"] = lambda _: asyncio.Event().wait()
    configuration = {"pushNotificationConfig": {"url": webhook.url}}
    params = {"message": V03.message(), "configuration": configuration}
    send = asyncio.create_task(site.caller.post("message/send", params))
    await eventually(lambda: site.agent.got("SendMessage"))
    config = site.agent.got("SendMessage")[0]["configuration"]["taskPushNotificationConfig"]
    assert [await site.post({"url": config["url"]}, V10.chunk(text)) for text in "ab"] == [200] * 2
    send.cancel()
    site.relay.retire()
    await site.relay.drain()

    await site.restart()

    registrations = site.relay.registrations
    await registrations.confirm(await registrations.by_token(config["token"]), "t")
    assert [await texts(webhook) for _ in range(2)] == [["a"], ["a", "b"]]


async def test_a_backlog_shows_each_status_and_the_newest_is_read_from_the_agent(site, webhook):
    config = await site.register(webhook.url)
    webhook.open.clear()
    await site.post(config, V10.status("working"))
    await webhook.next()
    site.agent.on["GetTask"] = V10.task(history=[V10.message()])
    for state in ("input-required", "working", "completed"):
        await site.post(config, V10.status(state))
    webhook.open.set()
    assert [(await webhook.next())[0] for _ in range(3)] == [
        V03.task("input-required"),
        V03.task("working"),
        V03.task(history=[V03.message()]),
    ]


async def test_a_backlog_has_no_gap_where_a_chunk_came_during_the_registration(site, webhook):
    site.agent.on["GetTask"] = V10.task("working", artifacts=[V10.artifact("a")])
    config = await site.register(webhook.url)
    site.agent.on["GetTask"] = V10.task("working", artifacts=[V10.artifact("a", "missed")])
    webhook.open.clear()
    await site.post(config, V10.status("working"))
    await webhook.next()
    site.agent.on["GetTask"] = V10.task("working", artifacts=[V10.artifact("a", "missed", *"bc")])
    assert [await site.post(config, V10.chunk(text)) for text in "bc"] == [200] * 2
    webhook.open.set()
    assert [await texts(webhook) for _ in "bc"] == [["a", "missed", "b", "c"]] * 2


async def test_a_notification_that_breaks_the_bridge_does_not_block_the_next(
    quick, site, webhook, monkeypatch, logs
):
    monkeypatch.setattr(delivery, "conceal", lambda body: 1 / 0 if b"poison" in body else body)
    config = await site.register(webhook.url)
    assert [await site.post(config, V10.chunk(text)) for text in ("poison", "b")] == [200] * 2
    assert await texts(webhook) == ["b"]
    assert "a delivery failed unexpectedly" in [line["event"] for line in logs]


async def test_after_a_reload_the_new_route_delivers_what_waits(quick, site, webhook):
    config, webhook.statuses = await site.register(webhook.url), [503] * 1000
    await site.post(config, V10.chunk("a"))
    site.bridge.reload(site.config(timeouts={"request": 20}))
    webhook.statuses = []
    await site.until_empty()
    assert await texts(webhook) == ["a"]


async def test_the_bridges_own_events_are_stored_with_other_writes_or_not_at_all(site, webhook):
    config = await site.register(webhook.url, id="p")
    registration = await site.relay.registrations.by_token(config["token"])
    enqueue, others = (
        site.relay.outbox.enqueue,
        site.bridge._storage.encrypted.records("other", "r"),
    )
    stored = await others.read(())

    def events(*states):
        return [Event(STATUS_UPDATE, V10.status(state)["statusUpdate"]) for state in states]

    assert await enqueue(registration, events("working", "input-required"), [stored.replace(1)])
    assert not await enqueue(registration, events("failed"), [stored.replace(2)])
    assert await enqueue(registration, events("completed"))
    states = [(await webhook.next())[0]["status"]["state"] for _ in range(3)]
    assert (states, await others.get(())) == (["working", "input-required", "completed"], 1)
    await site.caller.result(DELETE, id="t", pushNotificationConfigId="p")
    with pytest.raises(outbox.Revoked):
        await enqueue(registration, events("completed"))


async def test_each_try_is_reported_with_its_cause_and_trace_and_no_secret(
    quick, site, webhook, records, logs
):
    url = webhook.url.replace("//", "//user:secret@") + "/secret?secret"
    config, webhook.statuses = await site.register(url, token="secret"), [503]
    await site.post(config, V10.chunk("secret"), traceparent=f"00-{TRACE}-b7ad6b7169203331-01")
    await eventually(lambda: len(records) == 2)
    assert [(one.outcome, one.cause, one.attempt) for one in records] == [
        ("failed", "HTTP 503", 1),
        ("delivered", "", 2),
    ]
    assert {(one.route, one.task_id, one.trace_id) for one in records} == {("r", "t", TRACE)}
    lines = [line for line in logs if line["event"] == "webhook"]
    assert len(lines) == 2 and "secret" not in repr([lines, *map(astuple, records)])
