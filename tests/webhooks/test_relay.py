import asyncio

import pytest
from aiohttp import web

from a2a_bridge.webhooks import workers

from ..support.agents import refusing
from ..support.wire import V03, V10, moment

BODY_BYTES = 3 * 2**20
AUTHENTICATION = {"scheme": "Bearer", "schemes": ["Bearer"], "credentials": "key"}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(workers, "FIRST_PAUSE_SECONDS", 0.01)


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
    agent, caller = await world.pair("1.0", limits={"body_bytes": BODY_BYTES})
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
    ("answers", "tries"), [([503, 429, 408, 500], 5), ([403], 1), ([307], 1), ([204], 1)]
)
async def test_only_a_failure_that_may_pass_is_tried_again(webhook, upward, answers, tries):
    webhook.statuses = answers
    assert [await upward(V03.task(state)) for state in ("working", "completed")] == [200, 200]
    *first, (last, its_headers) = [await webhook.next() for _ in range(tries + 1)]
    assert [body for body, _ in first] == [{"task": V10.task("working")}] * tries
    [same] = {headers["webhook-id"] for _, headers in first}
    assert last == {"task": V10.task()} and its_headers["webhook-id"] != same


async def test_a_slow_webhook_does_not_hold_the_agent_and_still_gets_all_in_order(webhook, upward):
    webhook.open.clear()
    states = ["submitted", "working", "completed"]
    assert [await upward(V03.task(state)) for state in states] == [200] * 3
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


async def test_a_chunk_is_folded_once_however_often_it_is_tried(webhook, downward):
    _, delivered = downward
    webhook.statuses = [503, 503]
    tries = [await delivered(V10.chunk("b")), (await webhook.next())[0], (await webhook.next())[0]]
    assert tries == [V03.task("working", artifacts=[V03.artifact("a", "b")])] * 3


async def test_equal_chunks_are_all_folded(downward):
    _, delivered = downward
    await delivered(V10.chunk("ha"))
    await asyncio.gather(*(delivered(V10.chunk("ha")) for _ in range(9)))
    assert await delivered(V10.status("completed")) == V03.task(
        artifacts=[V03.artifact("a", *["ha"] * 10)]
    )


async def test_a_folded_task_is_whole_up_to_the_limit_of_a_body_and_then_says_so(downward):
    _, delivered = downward
    large = "x" * (BODY_BYTES // 2)
    await delivered(V10.chunk(large))
    assert (await delivered(V10.chunk(large)))["artifacts"] == [V03.artifact("a", large, large)]
    truncated = {"a2a-bridge/parked": {"truncated": True}}
    assert await delivered(V10.status("completed")) == V03.task(metadata=truncated)


async def test_notifications_that_come_together_are_all_folded(downward):
    agent, delivered = downward
    agent.on["GetTask"] = refusing(-32001)
    await asyncio.gather(*(delivered(V10.chunk(str(number))) for number in range(9)))
    assert len((await delivered(V10.status("completed")))["artifacts"][0]["parts"]) == 10
