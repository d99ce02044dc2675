import asyncio

import pytest
from aiohttp import web

from a2a_bridge.edge.http import relay
from a2a_bridge.webhooks import registrations, sender

from ..support.agents import refusing
from ..support.wire import V03, V10, moment

AUTHENTICATION = {"scheme": "Bearer", "schemes": ["Bearer"], "credentials": "key"}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(sender, "RETRY_PAUSES", (0.01, 0.01))


@pytest.fixture
async def webhook(world):
    webhook = await world.webhook()
    webhook.config = {"url": webhook.url, "token": "tok", "authentication": AUTHENTICATION}
    return webhook


@pytest.fixture
async def upward(world, webhook):
    """Notifies the 1.0 webhook, as its 0.3 agent."""
    agent, caller = await world.pair("0.3")
    agent.on["message/send"] = V03.task()
    configuration = {"taskPushNotificationConfig": webhook.config}
    await caller.result("SendMessage", message=V10.message(), configuration=configuration)
    url = agent.got("message/send")[0]["configuration"]["pushNotificationConfig"]["url"]
    return lambda body: world.notify(url, body)


@pytest.fixture
async def downward(world, webhook):
    """A 1.0 agent that lets only callers read its task, and the way to its 0.3 webhook."""
    agent, caller = await world.pair("1.0")
    agent.tasks["t"] = V10.task("working", artifacts=[V10.artifact("a")])
    agent.on["CreateTaskPushNotificationConfig"] = lambda config: config
    await caller.result(
        "tasks/pushNotificationConfig/set", taskId="t", pushNotificationConfig=webhook.config
    )
    agent.on["GetTask"] = lambda _: web.Response(status=401)
    url = agent.got("CreateTaskPushNotificationConfig")[0]["url"]

    async def delivered(body):
        assert await world.notify(url, body) == 200
        return (await webhook.next())[0]

    return agent, delivered


async def test_a_1_0_webhook_gets_a_wrapped_task_with_what_its_owner_registered(webhook, upward):
    assert await upward(V03.task()) == 200
    body, headers = await webhook.next()
    assert body == {"task": V10.task()}
    assert headers["Content-Type"] == "application/a2a+json"
    assert (headers["X-A2A-Notification-Token"], headers["Authorization"]) == ("tok", "Bearer key")


async def test_only_its_own_task_reaches_a_webhook(webhook, upward):
    assert await upward(V03.task(id="another")) == 404
    assert await upward({"not": "a2a"}) == 400
    assert webhook.received.empty()


@pytest.mark.parametrize(
    ("answers", "heard", "attempts"),
    [([503, 429], 200, 3), ([500, 500, 500], 502, 3), ([403], 502, 1), ([307], 502, 1)],
)
async def test_the_agent_hears_2xx_only_if_the_webhook_said_so(
    webhook, upward, answers, heard, attempts
):
    webhook.statuses = answers
    assert (await upward(V03.task()), webhook.received.qsize()) == (heard, attempts)


async def test_a_slow_webhook_does_not_hold_the_agent_and_still_gets_all_in_order(
    webhook, upward, monkeypatch
):
    monkeypatch.setattr(relay, "ANSWER_SECONDS", 0.1)
    webhook.open.clear()
    states = ["submitted", "working", "completed"]
    assert [await upward(V03.task(state)) for state in states] == [504] * 3
    webhook.open.set()
    assert [(await webhook.next())[0] for _ in states] == [{"task": V10.task(s)} for s in states]


async def test_a_0_3_webhook_gets_the_agents_own_task_where_it_can_be_read(downward):
    agent, delivered = downward
    agent.on["GetTask"] = V10.task("working", metadata={"from": "the agent"})
    held = {"metadata": {"from": "the agent"}, "artifacts": [V03.artifact("a", "b")]}
    assert await delivered(V10.chunk("b")) == V03.task("working", **held)
    saved_too_late = await delivered(V10.status("completed", timestamp=moment(1)))
    assert saved_too_late == V03.task(at=moment(1), **held)


async def test_else_it_gets_one_built_from_the_updates(downward):
    _, delivered = downward
    assert await delivered(V10.chunk("b")) == V03.task(
        "working", artifacts=[V03.artifact("a", "b")]
    )
    assert await delivered(V10.status("completed")) == V03.task(artifacts=[V03.artifact("a", "b")])


async def test_a_notification_that_is_posted_again_after_a_failure_is_folded_once(
    world, webhook, downward
):
    agent, delivered = downward
    url = agent.got("CreateTaskPushNotificationConfig")[0]["url"]
    for update in (V10.chunk("b"), V10.status("completed")):
        webhook.statuses = [400]
        assert await world.notify(url, update) == 502
        await webhook.next()
        assert (await delivered(update))["artifacts"] == [V03.artifact("a", "b")]


async def test_a_task_that_outgrows_the_cap_says_so(downward, monkeypatch):
    monkeypatch.setattr(registrations, "MAX_KEPT_BYTES", 300)
    _, delivered = downward
    assert (await delivered(V10.chunk("x" * 300)))["artifacts"] == [V03.artifact("a", "x" * 300)]
    truncated = {"a2a-bridge/parked": {"truncated": True}}
    assert await delivered(V10.status("completed")) == V03.task(metadata=truncated)


async def test_notifications_that_come_together_are_all_folded(downward):
    agent, delivered = downward
    agent.on["GetTask"] = refusing(-32001)
    await asyncio.gather(*(delivered(V10.chunk(str(number))) for number in range(9)))
    assert len((await delivered(V10.status("completed")))["artifacts"][0]["parts"]) == 10
