"""An agent is called in the caller's own version, and no caller's mistake changes that."""

import json

import pytest
from aiohttp import web

from ..support.agents import answering, refusing, streaming
from ..support.cards import card
from ..support.wire import V03, V10

DONE = {"task": V10.task()}
NOT_FOUND = answering(404, {"code": -32001, "message": "No such task"})
NO_OFFSET = "2026-01-01T00:00:00"


def offering(*interfaces):
    names = ("protocolVersion", "protocolBinding", "url")
    return card(
        "1.0", supportedInterfaces=[dict(zip(names, one, strict=True)) for one in interfaces]
    )


def sends(agent):
    return [name for name, _, _ in agent.calls if "send" in name.lower()]


@pytest.fixture
async def both(world):
    agent = await world.agent("1.0")
    agent.on |= {"SendMessage": DONE, "message/send": V03.task(), "tasks/get": refusing(-32001)}
    return agent


@pytest.mark.parametrize("claims", [["1.0"], ["0.3"], ["1.0", "0.3"]])
async def test_each_caller_reaches_its_own_side_of_an_agent_with_two(both, bridge_to, claims):
    both.set_card(offering(*((version, "JSONRPC", "http://a/") for version in claims)))
    caller = bridge_to(both)

    assert await caller.result("message/send", message=V03.message()) == V03.task()
    assert await caller.result("SendMessage", message=V10.message()) == DONE
    assert sends(both) == ["message/send", "SendMessage"]


async def test_a_caller_reaches_its_own_binding(both, bridge_to):
    both.set_card(offering(("1.0", "JSONRPC", "http://a/"), ("1.0", "HTTP+JSON", "http://a/rest")))
    caller = bridge_to(both)
    both.pages |= {"/rest/tasks/*": NOT_FOUND, "/rest/message:send": DONE}

    response = await caller.http("POST", "/message:send", json={"message": V10.message()})

    assert (json.loads(response.body), sends(both)) == (DONE, [])


async def test_a_side_that_only_reads_is_given_up_with_no_failed_call(both, bridge_to):
    del both.on["message/send"]
    caller = bridge_to(both)

    for _ in range(2):
        assert await caller.result("message/send", message=V03.message()) == V03.task()
    assert sends(both) == ["message/send", "SendMessage", "SendMessage"]


async def test_a_0_3_webhook_on_an_agent_with_two_sides_gets_0_3(world, both, bridge_to):
    webhook, caller = await world.webhook(), bridge_to(both)
    configuration = {"pushNotificationConfig": {"url": webhook.url}}
    await caller.result("message/send", message=V03.message(), configuration=configuration)

    [sent] = both.got("message/send")
    await world.notify(sent["configuration"]["pushNotificationConfig"]["url"], DONE)

    assert (await webhook.next())[0] == V03.task()


@pytest.mark.parametrize("first_is_read", [True, False])
async def test_a_mistyped_tenant_changes_nothing_and_is_not_dropped(
    world, bridge_to, first_is_read
):
    agent = await world.agent("1.0")
    agent.set_card(card("1.0", "http://a/", "HTTP+JSON"))
    agent.endpoint = None
    for prefix in ("", "/v1"):
        agent.pages |= {f"{prefix}/tasks/*": NOT_FOUND, f"{prefix}/message:send": DONE}
    caller, body = bridge_to(agent), {"message": V10.message()}

    if first_is_read:
        assert (await caller.http("GET", "/tpyo/tasks/t")).status == 404
    assert (await caller.post("SendMessage", body | {"tenant": "tpyo"})).status == 404
    assert (await caller.http("POST", "/message:send", json=body)).status == 200
    posted = [request.path for request in agent.requests if request.method == "POST"]
    assert posted == ["/tpyo/message:send", "/message:send"]


@pytest.mark.parametrize("read", [lambda _: web.Response(status=500), None], ids=["500", "null"])
@pytest.mark.parametrize("claims", ["1.0", "0.3"])
async def test_discovery_never_settles_on_the_version_that_was_refused(pair, read, claims):
    agent, caller = await pair("0.3")
    agent.set_card(card(claims))
    agent.on = {"tasks/get": read, "message/send": V03.task()}

    assert await caller.result("SendMessage", message=V10.message()) == DONE


async def test_a_later_1_x_is_served_as_1_0_on_both_sides(pair):
    agent, caller = await pair("1.0")
    agent.set_card(offering(("1.1", "JSONRPC", "http://a/")))
    agent.on["SendMessage"] = reply = {"task": V10.task(generation=2)}

    assert await caller.having(A2A_Version="1.1").result("SendMessage") == reply
    assert await caller.result("message/send", message=V03.message()) == V03.task(generation=2)
    assert {headers["A2A-Version"] for headers in agent.headers_of("SendMessage")} == {"1.1"}


HYBRID = {"task": {"id": "t", "contextId": "c", "status": {"state": "submitted"}}}


@pytest.fixture
async def like_fasta2a(both):
    """It answers 0.3's method names in a shape of its own, and any unknown method with 500."""
    usual = both.answer

    async def answer(request):
        is_known = (await request.json())["method"] in both.on
        return await usual(request) if is_known else web.Response(status=500)

    both.pages["/"] = answer
    both.on |= {"message/send": HYBRID, "message/stream": streaming(HYBRID)}
    both.on["SendMessage"] = {"task": V10.task("submitted")}
    both.tasks["t"] = V10.task(status={"state": V10.state("completed"), "timestamp": NO_OFFSET})
    return both


@pytest.mark.parametrize("pinned", [{}, {"version": "0.3"}])
async def test_a_frameworks_own_client_gets_its_own_shapes(like_fasta2a, bridge_to, pinned):
    caller = bridge_to(like_fasta2a, agent=pinned)
    message = {"messageId": "m", "role": "user", "parts": [{"text": "hi"}]}

    assert await caller.result("message/send", message=message) == HYBRID
    assert await caller.events("message/stream", message=message) == [HYBRID]
    assert await caller.result("message/send", message=V03.message()) == V03.task("submitted")


async def test_mend_keeps_promises_for_callers_in_the_agents_own_version(like_fasta2a, bridge_to):
    plain, mended = bridge_to(like_fasta2a), bridge_to(like_fasta2a, mend=True)
    like_fasta2a.on["ListTasks"] = refusing(-32601)
    mended = mended.having(Authorization="Bearer ann")

    assert await plain.result("SendMessage", message=V10.message()) == {
        "task": V10.task("submitted")
    }
    reply = await mended.result("SendMessage", message=V10.message())

    assert reply["task"]["status"] == {
        "state": V10.state("completed"),
        "timestamp": NO_OFFSET + "Z",
    }
    assert (await mended.error("SendMessage", message={}))["code"] == -32602
    assert [task["id"] for task in (await mended.result("ListTasks"))["tasks"]] == ["t"]
