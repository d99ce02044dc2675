"""One relay URL serves all of a caller's tasks, and each webhook sees its task only move on."""

import asyncio

import pytest
from aiohttp import web

from tests.process.bridges import start  # noqa: F401
from tests.support.agents import Refusal
from tests.support.process import free_port, wait_until
from tests.support.wire import V03, V10, moment
from tests.support.world import eventually

# ruff: noqa: F811

TOKEN = "X-A2A-Notification-Token"
SET, DELETE = "CreateTaskPushNotificationConfig", "DeleteTaskPushNotificationConfig"


def send(caller, task_id, **config):
    """The agents here name each task after its message."""
    configuration = {"taskPushNotificationConfig": config, "returnImmediately": True}
    params = {"message": V10.message(messageId=task_id), "configuration": configuration}
    return caller.post("SendMessage", params)


def offered(params):
    return params["configuration"]["pushNotificationConfig"]


def its_task(params):
    return V03.task("working", id=params["message"]["messageId"])


async def post(world, config, body, with_token=False):
    headers = {TOKEN: config.get("token", "")} if with_token else {}
    return (await world.caller(config["url"]).http("POST", json=body, headers=headers)).status


async def heard(webhook, count):
    """Each task's id with the token that it came with."""
    posts = [await webhook.next() for _ in range(count)]
    return sorted((body["task"]["id"], headers[TOKEN]) for body, headers in posts)


@pytest.fixture
async def webhook(world):
    return await world.webhook()


@pytest.fixture
async def old(world):
    agent = await world.agent("0.3")
    agent.on["message/send"] = its_task
    agent.on["tasks/pushNotificationConfig/set"] = lambda params: params
    agent.on["tasks/pushNotificationConfig/delete"] = lambda _: None
    return agent


async def test_an_agent_that_calls_only_listed_urls_is_offered_the_same_one(
    world, start, old, webhook
):
    listed = []

    def only_listed(params):
        if offered(params)["url"] not in listed:
            raise Refusal(-32003, "This callback is not registered")
        return its_task(params)

    old.on["message/send"] = only_listed
    settings = {"secret": "s" * 16, "public_url": "http://balancer.invalid"}
    (_, one), (second, other), (_, stranger) = await asyncio.gather(
        start(old, settings), start(old, settings), start(old, settings | {"secret": "x" * 16})
    )
    assert b"-32003" in (await send(one.having(Authorization="ann"), "t0", url=webhook.url)).body
    listed.append(offered(old.got("message/send")[0])["url"])

    for name in ("t1", "t2"):
        reply = await send(other.having(Authorization="ann"), name, url=webhook.url, token=name)
        assert b"result" in reply.body
    for caller, who, path in [(one, "bob", ""), (one, "ann", "/else"), (stranger, "ann", "")]:
        reply = await send(caller.having(Authorization=who), "t3", url=webhook.url + path)
        assert b"-32003" in reply.body

    url = listed[0].replace("http://balancer.invalid", second.url)
    statuses = [await world.notify(url, V03.task(id=name)) for name in ("t2", "t0", "t1")]
    assert (statuses, await heard(webhook, 2)) == ([200, 404, 200], [("t1", "t1"), ("t2", "t2")])


async def test_posts_that_come_before_the_replies_each_find_their_own_config(
    world, start, old, webhook
):
    _, anonymous = await start(old)
    may_reply = asyncio.Event()

    async def notify_first(params):
        task, config = its_task(params), offered(params)
        await eventually(lambda: len(old.got("message/send")) == 6)
        if task["id"].startswith("history"):
            task["history"] = [params["message"]]
        assert await post(world, config, task, task["id"].startswith("token")) == 200
        await may_reply.wait()
        return task

    old.on["message/send"] = notify_first
    names = [f"{clue}-{n}" for clue in ("bare", "history", "token") for n in (1, 2)]
    sends = asyncio.gather(*(send(anonymous, name, url=webhook.url, token=name) for name in names))
    assert await heard(webhook, 4) == [(name, name) for name in names[2:]]
    [url] = {offered(params)["url"] for params in old.got("message/send")}
    await world.notify(url, V03.task(id="never registered"))
    may_reply.set()
    await sends
    assert await heard(webhook, 2) == [(name, name) for name in names[:2]]
    assert await world.notify(url, V03.task(id="nor this")) == 404
    assert webhook.received.empty()


async def test_a_send_whose_caller_left_is_still_notified(world, start, old, webhook):
    _, caller = await start(old)
    old.on["message/send"] = lambda _: asyncio.Event().wait()
    impatient = asyncio.create_task(send(caller, "t", url=webhook.url, token="mine"))
    await eventually(lambda: old.got("message/send"))
    impatient.cancel()
    assert await post(world, offered(old.got("message/send")[0]), V03.task()) == 200
    _, headers = await asyncio.wait_for(webhook.received.get(), 30)
    assert headers[TOKEN] == "mine"


async def test_two_configs_of_a_task_share_a_url_and_a_deleted_one_gets_nothing(
    world, start, old, webhook
):
    _, caller = await start(old)
    for name in "ab":
        await caller.result(SET, taskId="t", id=name, url=webhook.url, token=name)
    held = old.got("tasks/pushNotificationConfig/set")
    a, b = (params["pushNotificationConfig"] for params in held)
    assert a["url"] == b["url"]
    for with_token in (True, False):
        assert [await post(world, one, V03.task(), with_token) for one in (a, b)] == [200, 200]
        assert await heard(webhook, 2) == [("t", "a"), ("t", "b")]

    hidden = [{"id": name, "url": a["url"]} for name in "ab"]
    old.on["tasks/pushNotificationConfig/list"] = [
        {"taskId": "t", "pushNotificationConfig": one} for one in hidden
    ]
    shown = await caller.result("ListTaskPushNotificationConfigs", taskId="t")
    assert [(one["id"], one["token"]) for one in shown["configs"]] == [("a", "a"), ("b", "b")]

    await caller.result(DELETE, taskId="t", id="b")
    assert [await post(world, one, V03.task(), True) for one in (a, b)] == [200, 404]
    assert await heard(webhook, 1) == [("t", "a")]
    await caller.result(DELETE, taskId="t", id="a")
    assert await post(world, a, V03.task()) == 404
    assert webhook.received.empty()


async def test_a_post_to_an_unknown_url_is_logged_and_counted(world, start, old):
    port, token = free_port(), "~a2ahook~" + "x" * 43
    bridge, _ = await start(old, {"admin": {"listen": f"127.0.0.1:{port}"}})
    assert await world.notify(f"{bridge.url}/~relay/r/{token}", V03.task()) == 404
    [line] = await asyncio.to_thread(wait_until, lambda: bridge.logged("webhook"), "the line")
    assert (line["route"], line["outcome"], line["level"]) == ("r", "unknown", "warning")
    assert await world.notify(f"{bridge.url}/~relay/gone/{token}", V03.task()) == 404
    await eventually(lambda: bridge.logged("webhook")[-1]["route"] == "gone")
    assert "xxxx" not in bridge.log
    metrics = await world.caller(f"http://127.0.0.1:{port}").http("GET", "/metrics")
    assert b'webhook_deliveries_total{outcome="unknown",route="r"} 1' in metrics.body
    assert b'webhook_deliveries_total{outcome="unknown",route=""} 1' in metrics.body


@pytest.fixture
async def replicas(start, redis_server):
    async def replicas(agent):
        """A caller, and a function that gives a relay URL as each replica serves it."""
        base = "http://balancer.invalid"
        settings = {"store": redis_server.url, "secret": "s" * 16, "public_url": base}
        both = await asyncio.gather(start(agent, settings), start(agent, settings))
        return both[0][1], lambda url: [url.replace(base, bridge.url) for bridge, _ in both]

    return replicas


async def test_a_0_3_webhook_never_sees_its_task_go_back_and_gets_late_artifacts(
    world, replicas, webhook
):
    agent = await world.agent("1.0")
    agent.on[SET], agent.on[DELETE] = lambda config: config, {}
    caller, on_each = await replicas(agent)

    async def register(task):
        agent.on["GetTask"] = task
        config = {"url": webhook.url}
        await caller.result(
            "tasks/pushNotificationConfig/set", taskId="t", pushNotificationConfig=config
        )
        return on_each(agent.got(SET)[-1]["url"])

    def unreadable(_):
        return web.Response(status=401)

    one, other = await register(unreadable)
    posts = [V10.chunk("a"), V10.status("completed"), V10.status("working"), V10.chunk("b")]
    for url, body in zip([one, other] * 2, posts, strict=True):
        assert await world.notify(url, body) == 200
    assert [(await webhook.next())[0] for _ in range(3)] == [
        V03.task("working", artifacts=[V03.artifact("a")]),
        V03.task(artifacts=[V03.artifact("a")]),
        V03.task(artifacts=[V03.artifact("a", "b")]),
    ]

    # A read may be ahead of the posts, and the next read may fail.
    await caller.result("tasks/pushNotificationConfig/delete", id="t", pushNotificationConfigId="t")
    one, other = await register(V10.task("working"))
    agent.on["GetTask"] = V10.task(artifacts=[V10.artifact("a", "b")])
    await world.notify(one, V10.chunk("a"))
    whole = V03.task(artifacts=[V03.artifact("a", "b")])
    assert (await webhook.next())[0] == whole
    agent.on["GetTask"] = unreadable
    await world.notify(other, V10.status("working"))
    assert (await webhook.next())[0] == whole


async def test_a_1_0_webhook_never_sees_its_task_go_back(world, replicas, old, webhook):
    caller, on_each = await replicas(old)
    await send(caller, "t", url=webhook.url)
    one, other = on_each(offered(old.got("message/send")[0])["url"])

    async def states(count):
        return [(await webhook.next())[0]["task"]["status"]["state"] for _ in range(count)]

    await world.notify(one, V03.task("input-required", moment(2)))
    await world.notify(other, V03.task("working", moment(1)))
    assert await states(1) == [V10.state("input-required")]

    # One replica is still trying again when the other is told of the end.
    webhook.statuses = [503]
    retried = asyncio.create_task(world.notify(one, V03.task("working", moment(3))))
    await webhook.next()
    await asyncio.gather(world.notify(other, V03.task("completed")), retried)
    assert await states(2) == [V10.state("working"), V10.state("completed")]

    await world.notify(one, V03.task("working", artifacts=[V03.artifact("late")]))
    assert (await webhook.next())[0] == {"task": V10.task(artifacts=[V10.artifact("late")])}
