"""`emulate: [push]`, on agents whose every answer is scripted."""

import asyncio

import pytest
from aiohttp import web

from a2a_bridge.guarantees import watches

from ..support.agents import refusing
from ..support.cards import card
from ..support.wire import V01, V03, V10
from ..support.world import eventually
from .histories import Fold

SET, GET, DELETE = (f"{verb}TaskPushNotificationConfig" for verb in ("Create", "Get", "Delete"))
LIST = "ListTaskPushNotificationConfigs"


async def without_push(world, version="0.3", settings=None, **route):
    agent = await world.agent(version)
    agent.set_card(card(version, capabilities={}))
    caller = await world.bridge(agent, settings, emulate=["push", "streaming"], **route)
    await caller.card()
    agent.calls.clear()
    agent.tasks["t"] = task("working")
    return agent, caller.having(Authorization="Bearer ann"), await world.webhook()


@pytest.fixture
async def old(world):
    return await without_push(world)


def task(state, *chunks):
    return V03.task(state, artifacts=[V03.artifact(*chunks)] if chunks else [])


async def heard(webhook, fold, until):
    while not (fold.task and until(fold)):
        fold.add([(await webhook.next())[0]])
    return fold


def has_ended(fold):
    return fold.states[-1] == "completed"


def from_the_start():
    return Fold([{"task": V10.task("working")}])


async def test_a_webhook_hears_each_change_once_with_its_own_credentials(old):
    agent, caller, webhook = old
    agent.tasks["t"] = task("working", "a")
    authentication = {"scheme": "Bearer", "credentials": "secret"}
    await caller.result(SET, taskId="t", url=webhook.url, authentication=authentication)
    agent.tasks["t"] = task("working", "a", "a")
    chunk, headers = await webhook.next()
    assert (chunk, headers["Authorization"]) == (V10.chunk("a"), "Bearer secret")
    agent.tasks["t"] = task("completed", "a", "a")
    assert (await webhook.next())[0] == V10.status("completed")
    assert {name for name, _, _ in agent.calls} == {"tasks/get"}
    assert {headers["Authorization"] for headers in agent.headers_of("tasks/get")} == {"Bearer ann"}


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_webhooks_of_every_version_are_served_in_their_own(world, version):
    agent, caller, webhook = await without_push(world, version)
    agent.on["SendMessage"], agent.on["message/send"] = {"task": V10.task()}, task("completed")
    del agent.tasks["t"]  # It keeps no task that it has answered with.
    config = {"url": webhook.url}

    configuration = {"taskPushNotificationConfig": config}
    await caller.result("SendMessage", message=V10.message(), configuration=configuration)
    assert (await webhook.next())[0]["task"]["status"] == V10.task()["status"]
    configuration = {"pushNotificationConfig": config}
    await caller.result("message/send", message=V03.message(), configuration=configuration)
    assert (await webhook.next())[0]["status"] == {"state": "completed"}
    agent.on["SendMessage"]["task"]["id"] = agent.on["message/send"]["id"] = "u"
    await caller.result("tasks/send", **V01.send(pushNotification=config))
    assert (await webhook.next())[0]["id"] == "mine"
    assert not any(webhook.url.encode() in body or b"ushNot" in body for body in agent.bodies)


@pytest.mark.parametrize("method", ["SendMessage", "SendStreamingMessage"])
async def test_a_webhook_outlasts_a_caller_who_leaves_its_first_send(old, method):
    agent, caller, webhook = old
    agent.on["message/send"] = task("working")
    configuration = {"taskPushNotificationConfig": {"url": webhook.url}}
    params = {"message": V10.message(), "configuration": configuration}
    send = asyncio.create_task(caller.post(method, params))
    fold = await heard(webhook, Fold(), until=bool)
    assert not send.done()
    send.cancel()
    agent.tasks["t"] = task("completed", "a")
    assert (await heard(webhook, fold, has_ended)).texts == {"a": "a"}
    assert agent.got("message/send")[0]["configuration"]["blocking"] is False


async def test_a_config_that_comes_with_every_message_repeats_and_skips_nothing(world, old):
    agent, caller, first = old
    second, chunks = await world.webhook(), []

    def resume(_):
        chunks.append("a")
        agent.tasks["t"] = task("completed" if len(chunks) == 5 else "input-required", *chunks)
        return agent.tasks["t"]

    agent.on["message/send"] = resume
    for webhook in [first] * 4 + [second]:
        configuration = {"taskPushNotificationConfig": {"id": "one", "url": webhook.url}}
        message = V10.message(taskId="t")
        await caller.result("SendMessage", message=message, configuration=configuration)
    posts = []
    while V10.status("completed") not in [body for body, _ in posts]:
        posts.append(await second.next())
    posts[:0] = [first.received.get_nowait() for _ in range(first.received.qsize())]
    fold = from_the_start()
    fold.add({headers["webhook-id"]: body for body, headers in posts}.values())
    assert fold.texts == {"a": "aaaaa"}


async def test_the_config_of_a_refused_message_is_dropped(old):
    agent, caller, webhook = old
    agent.on["message/send"] = refusing(-32005)
    configuration = {"taskPushNotificationConfig": {"url": webhook.url}}
    await caller.error("SendMessage", message=V10.message(taskId="t"), configuration=configuration)
    assert (await caller.result(LIST, taskId="t")).get("configs", []) == []


async def test_configs_are_listed_until_deleted_and_show_secrets_only_to_their_owner(old):
    _, caller, webhook = old
    configs = [{"taskId": "t", "id": name, "url": webhook.url, "token": "s"} for name in "abc"]
    assert [await caller.result(SET, **config) for config in configs] == configs
    page = await caller.result(LIST, taskId="t", pageSize=2)
    rest = await caller.result(LIST, taskId="t", pageToken=page["nextPageToken"])
    assert (page["configs"], rest["configs"]) == (configs[:2], configs[2:])
    assert "token" not in await caller.having(Authorization="bob").result(GET, taskId="t", id="a")
    for _ in range(2):
        await caller.result(DELETE, taskId="t", id="b")
    assert (await caller.error(GET, taskId="t", id="b"))["code"] == -32001
    assert await caller.result(GET, taskId="t", id="c") == configs[2]


@pytest.mark.parametrize("method", [SET, GET, LIST, DELETE])
async def test_the_agent_decides_who_may_touch_a_tasks_configs(old, method):
    agent, caller, webhook = old
    config = await caller.result(SET, taskId="t", id="a", url=webhook.url)

    def only_for_ann(_):
        is_ann = agent.calls[-1][2].headers["Authorization"] == "Bearer ann"
        return task("working") if is_ann else web.Response(status=403)

    agent.on["tasks/get"] = only_for_ann
    params = config | {"url": webhook.url + "/bob"}
    assert (await caller.having(Authorization="bob").post(method, params)).status == 403
    assert (await caller.result(LIST, taskId="t"))["configs"] == [config]


async def test_a_forbidden_address_and_a_config_past_the_limit_are_refused(old):
    _, caller, webhook = old
    refusal = await caller.error(SET, taskId="t", url="http://127.0.0.2:1/")
    assert "allow_hosts" in refusal["message"]
    for number in range(32):
        await caller.result(SET, taskId="t", id=str(number), url=webhook.url)
    assert "limit of 32" in (await caller.error(SET, taskId="t", url=webhook.url))["message"]
    await caller.result(SET, taskId="t", id="0", url=webhook.url)


async def test_a_deleted_webhook_hears_nothing_and_an_ended_task_is_not_read(world, old):
    agent, caller, kept = old
    deleted = await world.webhook()
    await caller.result(SET, taskId="t", id="deleted", url=deleted.url)
    await caller.result(SET, taskId="t", id="kept", url=kept.url)
    await caller.result(DELETE, taskId="t", id="deleted")
    agent.tasks["t"] = task("completed")
    await kept.next()
    reads = len(agent.calls)
    await asyncio.sleep(0.6)
    assert (deleted.received.qsize(), len(agent.calls)) == (0, reads)


async def test_an_agent_that_is_down_for_a_while_costs_no_notification(world):
    agent, caller, webhook = await without_push(world, timeouts={"request": 1})
    await caller.result(SET, taskId="t", url=webhook.url)
    agent.on["tasks/get"], reads = lambda _: web.Response(status=503), len(agent.calls)
    await eventually(lambda: len(agent.calls) > reads + 7)
    agent.on["tasks/get"] = task("completed", "a")
    fold = await heard(webhook, from_the_start(), has_ended)
    assert (fold.texts, fold.task["metadata"]) == ({"a": "a"}, {})


async def test_a_webhook_is_told_when_its_credentials_run_out_and_goes_on_with_new_ones(world):
    agent, caller, webhook = await without_push(world, timeouts={"request": 1})
    config = await caller.result(SET, taskId="t", url=webhook.url)

    def only_with_the_new_token(_):
        is_new = agent.calls[-1][2].headers["Authorization"] == "Bearer new"
        return task("completed", "a") if is_new else web.Response(status=401)

    agent.on["tasks/get"] = only_with_the_new_token
    update = (await webhook.next())[0]["statusUpdate"]
    assert "unauthenticated" in update["metadata"]["a2a-bridge/parked"]["unreadable"]
    await caller.having(Authorization="Bearer new").result(SET, **config)
    assert (await heard(webhook, from_the_start(), has_ended)).texts == {"a": "a"}


async def test_a_webhook_is_told_when_its_task_has_been_at_rest_for_the_retention(world):
    _, caller, webhook = await without_push(world, settings={"retention": 2})
    await caller.result(SET, taskId="t", url=webhook.url)
    update = (await webhook.next())[0]["statusUpdate"]
    assert "not changed" in update["metadata"]["a2a-bridge/parked"]["unreadable"]


async def test_a_verified_callers_task_is_read_on_its_instance_and_in_its_name(world):
    agents, webhook = [await world.agent("0.3") for _ in range(2)], await world.webhook()
    for agent in agents:
        agent.set_card(card("0.3", capabilities={}))
        agent.on["message/send"] = lambda _, agent=agent: agent.tasks.setdefault(
            "t", task("working")
        )
    keys = {"ann": "a" * 32, "bob": "b" * 32}
    route = {"auth": {"api_keys": keys}, "emulate": "push", "agent": {"caller_header": "X-Caller"}}
    caller = await world.bridge(agents[0], upstream=[agent.url for agent in agents], **route)
    ann, bob = (caller.having(X_API_Key=key) for key in keys.values())
    configuration = {"returnImmediately": True, "taskPushNotificationConfig": {"url": webhook.url}}
    await ann.result("SendMessage", message=V10.message(), configuration=configuration)
    assert (await bob.error(SET, taskId="t", url=webhook.url))["code"] == -32001

    [home] = [agent for agent in agents if agent.tasks]
    home.tasks["t"] = task("completed", "a")
    assert (await heard(webhook, Fold(), has_ended)).texts == {"a": "a"}
    assert home.headers_of("tasks/get")[-1]["X-Caller"] == "ann"


async def test_a_message_that_passes_through_makes_the_reads_quick_again(old, monkeypatch):
    monkeypatch.setattr(watches, "watch_interval", lambda quiet: 0.05 if quiet < 0.3 else 3600)
    agent, caller, webhook = old
    await caller.result(SET, taskId="t", url=webhook.url)
    await asyncio.sleep(0.6)
    agent.on["message/send"] = agent.tasks["t"] = task("completed")
    await caller.result("message/send", message=V03.message(taskId="t"))
    assert (await webhook.next())[0] == V10.status("completed")
