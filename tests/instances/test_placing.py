import asyncio

import pytest
from aiohttp import web

from a2a_bridge import load_config
from a2a_bridge.guarantees import misses
from a2a_bridge.store import Places, Storage

from ..support.memory_agent import listed, make
from ..support.wire import V01, V03, V10
from ..support.world import eventually


async def bridge(world, upstream, settings=None, **route):
    return (await world.bridge(upstream, settings, **route)).having(Authorization="Bearer ann")


async def one_on_each(caller, *instances):
    async with asyncio.timeout(10):
        while not all(one.tasks for one in instances):
            await make(caller)
    return [next(iter(one.tasks.values())) for one in instances]


async def live_tasks_reach(settings, upstream, expected):
    """Reads the store alone, as `report` does."""
    config = load_config(settings | {"routes": [{"name": "r", "upstream": upstream}]})
    state = await Storage.open(config)
    places, counts = Places(state.index, state.keys, config.routes[0]), None
    try:
        for _ in range(200):
            if (
                counts := [(one.running, one.paused) for one in await places.live_tasks()]
            ) == expected:
                return
            await asyncio.sleep(0.05)
        assert counts == expected
    finally:
        await state.close()


async def test_new_work_goes_by_weight(world, old, new, instance):
    idle = await instance("0.3")
    caller = await bridge(world, [old.weighing(3), idle.weighing(0), new.url])
    for _ in range(40):
        await make(caller)
    assert (abs(len(old.tasks) - 30) <= 1, len(old.tasks) + len(new.tasks)) == (True, 40)


async def test_any_replica_finds_the_instance_from_the_store(world, old, new, shared):
    first, second = [await bridge(world, [old.url, new.url], shared) for _ in range(2)]
    for own, other, task in zip(
        (old, new), (new, old), await one_on_each(first, old, new), strict=True
    ):
        await second.card()
        heard = len(other.calls)
        ids = {"taskId": task["id"]}, {"contextId": task["contextId"]}
        for named in (*ids, {"referenceTaskIds": [task["id"]]}):
            await make(second, **named)
            await second.result("message/send", message=V03.message("input-required", **named))
            await second.events("message/stream", message=V03.message("input-required", **named))
        assert (await second.result("GetTask", id=task["id"]))["id"] == task["id"]
        assert await second.events("tasks/resubscribe", id=task["id"])
        assert await second.result("tasks/cancel", id=task["id"])
        assert len(other.calls) == heard
        assert await listed(second) == own.tasks.keys() | other.tasks.keys()


@pytest.mark.parametrize("chosen", [False, True])
async def test_a_context_of_direct_replies_stays_on_its_instance(world, old, new, chosen):
    caller = await bridge(world, [old.url, new.url])
    for number in range(6):
        named = {"contextId": f"chat {number}"} if chosen else {}
        replies = await asyncio.gather(*(make(caller, "reply", **named) for _ in range(1 + chosen)))
        before = len(old.messages), len(new.messages)
        for _ in range(3):
            await make(caller, "reply", contextId=replies[0]["contextId"])
        assert {len(old.messages) - before[0], len(new.messages) - before[1]} == {0, 3}
    contexts = [{message.get("contextId") for message in one.messages} for one in (old, new)]
    assert all(contexts)
    assert contexts[0] & contexts[1] <= {None}


async def test_a_0_1_callers_names_lead_to_their_instances(world, old, new):
    caller = await bridge(world, [old.url, new.url])
    for name in map(str, range(8)):
        await caller.result("tasks/send", **V01.send("input-required", id=name))
        await caller.result("tasks/send", **V01.send("completed", id=name, sessionId=f"s{name}"))
        assert (await caller.result("tasks/get", id=name))["status"]["state"] == "completed"
    assert (len(old.tasks) + len(new.tasks), bool(old.tasks and new.tasks)) == (8, True)


async def test_a_send_that_never_left_goes_to_another(world, old, new, instance, logs):
    third = await instance("0.3")
    caller = await bridge(world, [old.url, third.url, new.url])
    lost, _, kept = await one_on_each(caller, old, third, new)
    await old.stop()
    await third.stop()
    large = {"metadata": {"padding": "x" * 2**21}}
    for _ in range(4):
        assert (await make(caller, **large))["id"] in new.tasks
    for method, params in [
        ("GetTask", {"id": lost["id"]}),
        ("tasks/get", {"id": lost["id"]}),
        ("SendMessage", {"message": V10.message(contextId=lost["contextId"])}),
        ("GetTask", {"id": "it may be on one that is down"}),
    ]:
        assert (await caller.post(method, params)).status == 502, method
    assert (await caller.card())["skills"]
    page = {task["id"]: task for task in (await caller.result("ListTasks"))["tasks"]}
    assert ("metadata" in page[lost["id"]], page[kept["id"]]) == (True, kept)

    await old.start()
    await eventually(lambda: any(line["event"] == "an instance answers again" for line in logs))
    assert await caller.result("GetTask", id=lost["id"])
    old.tasks.clear()
    await one_on_each(caller, old)


async def test_an_instance_that_is_down_from_the_start_fails_nothing(world, old, new):
    await old.stop()
    caller = await bridge(world, [old.url, new.url])
    assert (await caller.card())["name"]
    for _ in range(4):
        await make(caller)


async def test_a_send_that_may_have_arrived_is_not_sent_again(world, old, new):
    caller = await bridge(world, [old.url, new.url])
    await one_on_each(caller, old, new)
    old.on["message/send"] = lambda _: old.calls[-1][2].transport.abort()
    before = len(old.got("message/send")) + len(new.messages)
    params = {"message": V10.message("completed")}
    statuses = [(await caller.post("SendMessage", params)).status for _ in range(6)]
    assert set(statuses) == {200, 502}
    assert len(old.got("message/send")) + len(new.messages) == before + 6


async def test_a_task_with_no_place_is_looked_for_once(world, old, new):
    new.tasks["t"] = V10.task("input-required")
    caller = await bridge(world, [old.url, new.weighing(0)])
    assert (await caller.error("GetTask", id="nowhere"))["code"] == -32001
    assert await caller.result("tasks/get", id="t")
    heard = len(old.calls)
    await make(caller, taskId="t")
    await make(caller, contextId="c")
    assert len(old.calls) == heard


async def test_with_the_store_down_tasks_are_still_found(world, old, new, shared, redis_server):
    caller = await bridge(world, [old.url, new.url], shared)
    tasks = await one_on_each(caller, old, new)
    redis_server.stop()
    for task in (*tasks, await make(caller)):
        assert await caller.result("GetTask", id=task["id"])
    await asyncio.to_thread(redis_server.start)


async def test_what_was_made_behind_a_single_url_is_counted_and_followed(world, old, new, shared):
    single = await bridge(world, old.url, shared)
    paused, running, ended = [
        await make(single, s) for s in ("input-required", "working", "completed")
    ]
    upstream = [new.url, old.weighing(0)]
    caller = await bridge(world, upstream, shared)
    await live_tasks_reach(shared, upstream, [(0, 0), (1, 1)])

    assert (await make(caller, "completed", contextId=ended["contextId"]))["id"] in old.tasks
    await make(caller, "completed", taskId=paused["id"])
    await make(caller)
    old.put(running, "completed")  # No call shows this.
    await live_tasks_reach(shared, upstream, [(0, 1), (0, 0)])


async def test_a_task_counts_though_its_context_has_the_same_id(world, old, shared):
    old.on["message/send"] = V03.task("input-required") | {"id": "same", "contextId": "same"}

    await make(await bridge(world, [old.url], shared))

    await live_tasks_reach(shared, [old.url], [(0, 1)])


async def test_a_task_that_nobody_has_found_yet_counts_for_every_instance(world, old, new, shared):
    task = await make(await bridge(world, old.url, shared))
    answer = old.answer

    async def for_callers_only(request):
        return (
            await answer(request)
            if "Authorization" in request.headers
            else web.Response(status=401)
        )

    old.answer, upstream = for_callers_only, [old.weighing(0), new.url]
    caller = await bridge(world, upstream, shared)
    await live_tasks_reach(shared, upstream, [(0, 1), (0, 1)])
    await caller.result("GetTask", id=task["id"])
    await live_tasks_reach(shared, upstream, [(0, 1), (0, 0)])


async def test_a_context_outlives_its_instance(world, old, new, instance, shared):
    task = await make(await bridge(world, [old.url], shared))
    other = await instance("1.0")
    caller = await bridge(world, [new.url, other.url], shared)
    assert (await caller.error("GetTask", id=task["id"]))["code"] == -32001
    await make(caller, contextId=task["contextId"])
    moved_to, rest = (new, other) if new.tasks else (other, new)
    drained = await bridge(world, [moved_to.weighing(0), rest.url], shared)
    assert (await make(drained, contextId=task["contextId"]))["id"] in moved_to.tasks


async def test_a_webhook_is_filled_in_from_the_instance_that_has_its_task(world, old, new, shared):
    upstream, webhook = [old.url, new.url], await world.webhook()
    caller = await bridge(world, upstream, shared)
    _, task = await one_on_each(caller, old, new)
    config = {"taskId": task["id"], "pushNotificationConfig": {"url": webhook.url}}
    await caller.result("tasks/pushNotificationConfig/set", **config)
    [relay] = new.got("CreateTaskPushNotificationConfig")
    new.put(task, "completed")["artifacts"] = [V10.artifact("never notified")]
    update = V10.status("completed")["statusUpdate"] | {"taskId": task["id"]}
    url = relay["url"].replace(shared["public_url"], caller.url.removesuffix("/r"))
    await world.notify(url, {"statusUpdate": update})
    assert (await webhook.next())[0]["artifacts"] == [V03.artifact("never notified")]
    await live_tasks_reach(shared, upstream, [(0, len(old.tasks)), (0, len(new.tasks) - 1)])


async def test_behind_a_single_url_a_task_outlasts_reads_of_the_wrong_worker(
    world, old, monkeypatch
):
    caller = await bridge(world, old.url)
    task_id = (await make(caller))["id"]
    held = dict(old.tasks)

    async def is_listed_after(wrong_reads):
        old.tasks.clear()
        for _ in range(wrong_reads):
            assert await listed(caller) == set()
        old.tasks |= held
        return await listed(caller) == {task_id}

    assert await is_listed_after(10)
    monkeypatch.setattr(misses, "SECONDS_APART", 0)
    old.put(held[task_id], "completed")
    held = dict(old.tasks)
    assert [await is_listed_after(reads) for reads in (0, 1, 1, 1, 3)] == [*[True] * 4, False]
