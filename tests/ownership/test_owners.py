import asyncio
import signal
from contextlib import aclosing

import pytest
from aiohttp import web

from a2a_bridge.guarantees import misses

from ..support.agents import answering, streaming
from ..support.cards import card
from ..support.memory_agent import MemoryAgent, listed, make
from ..support.process import BridgeProcess
from ..support.wire import V01, V03, V10
from .conftest import AUTH, ann_and_bob

NOT_FOUND = {"code": -32001, "message": "Task not found"}
SENDS = {
    "SendMessage": V10,
    "SendStreamingMessage": V10,
    "message/send": V03,
    "message/stream": V03,
}
on_both_versions = pytest.mark.parametrize("version", ["0.3", "1.0"])


@pytest.fixture(params=["sqlite", "redis"])
def store(request):
    if request.param == "sqlite":
        return {}
    return {"store": request.getfixturevalue("redis_server").url, "secret": "s" * 16}


async def first_answer(caller, method, text, **ids):
    message = SENDS[method].message(text, **ids)
    if "stream" not in method.lower():
        answer = await caller.result(method, message=message)
    else:
        async with aclosing(caller.stream(method, message=message)) as events:
            answer = await anext(events)
    return next(iter(answer.values())) if len(answer) == 1 else answer


async def is_kept_from(caller, **ids):
    error = await caller.error("SendMessage", message=V10.message("completed", **ids))
    return error.items() >= NOT_FOUND.items()


@on_both_versions
async def test_the_context_of_a_direct_reply_is_its_callers(owned, store, version):
    _, ann, bob = await owned(version, store)
    for method in SENDS:
        context = (await first_answer(ann, method, "reply"))["contextId"]
        assert await is_kept_from(bob, contextId=context), method
        assert (await make(ann, contextId=context))["contextId"] == context
    assert len(await listed(ann)) == len(SENDS)


@pytest.mark.parametrize("method", ["message/stream", "SendStreamingMessage"])
@pytest.mark.parametrize("opening", [V03.task("working"), V03.status("working"), V03.chunk("x")])
async def test_a_task_is_its_callers_from_its_first_event(owned, method, opening):
    agent, ann, bob = await owned()
    agent.tasks["t"] = V03.task("working")
    agent.on["message/stream"] = streaming(opening, hold=True)
    async with aclosing(ann.stream(method, message=SENDS[method].message())) as events:
        await anext(events)
        assert (await ann.result("GetTask", id="t"))["id"] == "t"
        assert await is_kept_from(bob, taskId="t")
        assert await is_kept_from(bob, contextId="c")


@pytest.mark.parametrize("odd", [{"kind": "hologram"}, {"kind": "text", "text": "\ud83d"}])
@pytest.mark.parametrize("method", ["message/send", "message/stream"])
async def test_a_reply_that_only_its_caller_can_read_still_gives_the_owner(owned, method, odd):
    agent, ann, _ = await owned()
    task = V03.task("working", artifacts=[{"artifactId": "a", "parts": [odd]}])
    agent.on |= {"message/send": task, "message/stream": streaming(task), "tasks/get": V03.task()}
    assert await first_answer(ann, method, "hi") == task
    assert (await ann.result("tasks/get", id="t"))["id"] == "t"


@pytest.mark.parametrize("method", SENDS)
async def test_a_new_task_in_answer_to_an_old_one_is_its_callers_too(owned, method):
    agent, ann, _ = await owned()
    old = await make(ann)
    new = agent.tasks["new"] = V03.task(id="new")
    agent.on |= {"message/send": new, "message/stream": streaming(new)}
    await first_answer(ann, method, "more", taskId=old["id"])
    assert await listed(ann) == {old["id"], "new"}


@pytest.mark.parametrize("has_token", [True, False])
async def test_a_task_that_a_webhook_hears_of_first_is_its_callers_by_then(world, owned, has_token):
    (agent, ann, bob), webhook = await owned(), await world.webhook()
    agent.tasks["t"], may_answer = V03.task("working"), asyncio.Event()

    async def notify_then_answer(params):
        relay = params["configuration"]["pushNotificationConfig"]
        token = {"X-A2A-Notification-Token": relay["token"]} if has_token else {}
        task = agent.tasks["t"] | {"history": [params["message"]]}
        await world.caller(relay["url"]).http("POST", json=task, headers=token)
        await may_answer.wait()
        return V03.task()

    agent.on["message/send"] = notify_then_answer
    configuration = {"taskPushNotificationConfig": {"url": webhook.url}}
    params = {"message": V10.message(), "configuration": configuration}
    sending = asyncio.create_task(ann.result("SendMessage", **params))
    await webhook.next()
    assert await ann.result("GetTask", id="t")
    assert await is_kept_from(bob, contextId="c")
    may_answer.set()
    await sending
    assert await listed(ann) == {"t"}


async def test_of_two_callers_who_choose_one_context_at_once_one_gets_it(world, store):
    agent = await world.host(MemoryAgent("0.3"))
    replicas = [await world.bridge(agent, store, auth=AUTH) for _ in range(2 if store else 1)]
    callers = ann_and_bob(replicas[0])[0], ann_and_bob(replicas[-1])[1]
    for number in range(10):
        params = {"message": V10.message("completed", contextId=f"chat-{number}")}
        await asyncio.gather(*(caller.post("SendMessage", params) for caller in callers))
    assert [one["contextId"] for one in agent.messages] == [f"chat-{n}" for n in range(10)]


async def test_a_task_that_the_store_does_not_know_is_nobodys(owned):
    agent, ann, _ = await owned()
    agent.tasks["t"] = V03.task("input-required")
    assert await is_kept_from(ann, taskId="t")


async def test_a_0_1_caller_cannot_name_its_way_into_a_task(world):
    agent = await world.agent("0.1")
    done = {"status": {"state": "completed"}}
    agent.tasks["older"] = {"id": "older"} | done
    agent.on["tasks/send"] = lambda sent: agent.tasks.setdefault(
        sent["id"], {"id": sent["id"]} | done
    )
    ann, bob = ann_and_bob(await world.bridge(agent, auth=AUTH))
    rented = await make(ann, tenant="acme")
    await ann.result("tasks/send", **V01.send())
    for name in ("older", "mine", rented["id"]):
        assert await bob.error("tasks/send", **V01.send(id=name)) == NOT_FOUND, name
    assert len(agent.got("tasks/send")) == 2


async def test_the_tenant_in_the_card_is_the_same_as_none(owned):
    agent, ann, _ = await owned("1.0")
    [interface] = card("1.0")["supportedInterfaces"]
    agent.set_card(card("1.0", supportedInterfaces=[interface | {"tenant": "acme"}]))
    named, unnamed = (
        await make(ann, tenant="acme"),
        await first_answer(ann, "message/send", "working"),
    )
    assert await ann.result("tasks/get", id=named["id"])
    assert await ann.result("GetTask", id=unnamed["id"], tenant="acme")
    assert (await ann.error("GetTask", id=named["id"], tenant="other"))["code"] == -32001


async def test_with_the_store_down_no_id_is_given_out_and_none_is_served(owned, redis_server):
    agent, ann, _ = await owned("0.3", {"store": redis_server.url, "secret": "s" * 16})
    task = await make(ann)
    redis_server.stop()
    agent.requests.clear()
    for method in ("tasks/get", "GetTask"):
        assert (await ann.post(method, {"id": task["id"]})).status == 503
    assert agent.requests == []
    # The first has reached the agent, so it must not be told to try again.
    for (method, wire), status in zip(SENDS.items(), [500, 503, 503, 503], strict=True):
        response = await ann.post(method, {"message": wire.message("completed")})
        assert (response.status, b"contextId" in response.body) == (status, False), method
        assert ("Retry-After" in response.headers) == (status == 503)
    assert len(agent.messages) == 2, "only the send that found the store down reached the agent"
    await asyncio.to_thread(redis_server.start)


async def test_owners_outlive_kill_9(world, store, tmp_path):
    agent = await world.host(MemoryAgent("1.0"))
    route = {"name": "r", "upstream": agent.url, "auth": AUTH}
    bridge = await asyncio.to_thread(
        BridgeProcess(tmp_path / "b", {"routes": [route]} | store).start
    )
    ann, bob = ann_and_bob(world.caller(f"{bridge.url}/r"))
    try:
        task, reply = await make(ann), await make(ann, "reply")
    finally:
        bridge.stop(signal.SIGKILL)
    await asyncio.to_thread(bridge.start)
    try:
        assert await ann.result("GetTask", id=task["id"]) == task
        assert await is_kept_from(bob, contextId=task["contextId"])
        assert await is_kept_from(bob, contextId=reply["contextId"])
    finally:
        await asyncio.to_thread(bridge.stop)


async def test_a_task_that_leaves_the_list_stays_its_owners(owned, store, monkeypatch):
    monkeypatch.setattr(misses, "SECONDS_APART", 0)
    agent, ann, bob = await owned("0.3", store)
    task = await make(ann, "completed")
    held = agent.tasks.pop(task["id"])
    for _ in range(misses.MISSES):
        await listed(ann)
    agent.tasks[task["id"]] = held
    assert await listed(ann) == set()
    assert await ann.result("GetTask", id=task["id"]) == task
    assert await is_kept_from(bob, contextId=task["contextId"])


async def test_left_to_the_agent_nothing_is_checked(owned):
    agent, ann, bob = await owned("1.0", ownership=" Agent")
    agent.on["tasks/export"] = "exported"
    task = await make(ann)
    assert await bob.result("GetTask", id=task["id"]) == task
    assert await listed(bob) == {task["id"]}
    assert await bob.result("tasks/export") == "exported"


@pytest.mark.parametrize(
    ("route", "is_the_agents"),
    [
        ({"auth": "none"}, False),
        ({"ownership": "agent"}, False),
        ({"ownership": "agent", "agent": {"caller_header": "X-Caller"}}, True),
    ],
)
async def test_an_agent_that_takes_all_callers_for_one_is_not_asked_to_list(
    owned, route, is_the_agents
):
    lent = {"headers": {"X-Key": "the bridge's"}} | route.get("agent", {})
    _, *callers = await owned("1.0", **route | {"agent": lent})
    ann, bob = (one.having(Authorization=f"Bearer {n}") for n, one in enumerate(callers))
    anns, bobs = (await make(ann))["id"], (await make(bob))["id"]
    assert await listed(bob) == ({anns, bobs} if is_the_agents else {bobs})


async def test_keys_that_only_the_agent_checks_can_own_tasks(owned):
    agent, ann, bob = await owned(auth="none", ownership="bridge")
    scheme = {"type": "apiKey", "in": "header", "name": "X-API-Key"}
    agent.set_card(card("0.3", securitySchemes={"key": scheme}))
    task = await make(ann, contextId="hers")
    assert await make(ann, contextId="hers")
    assert await is_kept_from(bob, taskId=task["id"])


async def test_a_key_that_only_a_private_card_names_owns_from_the_first_call(owned):
    agent, ann, bob = await owned(auth="none", ownership="bridge")
    scheme = {"type": "apiKey", "in": "header", "name": "X-API-Key"}
    handle, private = agent.answer, card("0.3", securitySchemes={"key": scheme})

    def with_a_key(page):
        async def guarded(request):
            return (
                await page(request) if "X-API-Key" in request.headers else web.Response(status=401)
            )

        return guarded

    agent.answer = with_a_key(handle)
    agent.set_card(with_a_key(answering(200, private)))

    assert await make(ann, contextId="hers")
    assert await make(ann, contextId="hers")
    assert await is_kept_from(bob, contextId="hers")
    assert await ann.result("SendMessage", message=V10.message("completed", contextId="hers"))
    anonymous = ann.having(X_API_Key="")
    assert await is_kept_from(anonymous, contextId="hers")


async def test_a_refreshed_token_keeps_its_tasks(world, owned):
    issuer = await world.issuer()
    _, caller, _ = await owned(auth={"jwt": issuer.jwt})

    def bearing(name):
        return world.caller(caller.url).having(Authorization=f"Bearer {issuer.token(sub=name)}")

    task = await make(bearing("ann"))
    assert await listed(bearing("ann")) == {task["id"]}
    assert await is_kept_from(bearing("bob"), taskId=task["id"])
