import asyncio

import pytest
from aiohttp import web

from ..support.agents import in_turn, refusing
from ..support.cards import card
from ..support.wire import V01, V03, V10, moment

HISTORY = [V03.message(text) for text in "abc"]


@pytest.fixture
async def old(world):
    """A 0.3 agent that has been discovered, and its 1.0 caller."""
    agent, caller = await world.pair("0.3")
    await caller.card()
    agent.calls.clear()
    return agent, caller


def texts(task):
    return "".join(message["parts"][0]["text"] for message in task.get("history", ()))


async def test_a_plain_first_send_is_one_upstream_call(old):
    agent, caller = old
    agent.on["message/send"] = V03.task()
    assert await caller.result("SendMessage", message=V10.message()) == {"task": V10.task()}
    assert len(agent.calls) == 1


@pytest.mark.parametrize("state", ["completed", "input-required", "auth-required"])
async def test_a_send_waits_by_polling_though_the_agent_answers_early(old, state):
    agent, caller = old
    agent.on["message/send"] = V03.task("submitted")
    agent.on["tasks/get"] = in_turn(lambda _: web.Response(status=503), V03.task(state))
    reply = await caller.having(Authorization="Bearer ann", Idempotency_Key="k").result(
        "SendMessage", message=V10.message()
    )
    assert reply == {"task": V10.task(state)}
    assert [name for name, _, _ in agent.calls] == ["message/send", "tasks/get", "tasks/get"]
    for headers in agent.headers_of("tasks/get"):
        assert (headers["Authorization"], headers.get("Idempotency-Key")) == ("Bearer ann", None)


async def test_a_caller_who_asks_not_to_wait_is_not_kept(old):
    agent, caller = old
    agent.on["message/send"] = V03.task("submitted")
    configuration = {"returnImmediately": True}
    reply = await caller.result("SendMessage", message=V10.message(), configuration=configuration)
    assert reply == {"task": V10.task("submitted")}
    assert agent.got("message/send")[0]["configuration"]["blocking"] is False


async def test_an_early_answer_that_still_shows_the_old_pause_is_waited_out(old):
    agent, caller = old
    agent.on["message/send"] = paused = V03.task("input-required", at=moment(1))
    agent.on["tasks/get"] = in_turn(paused, V03.task())
    assert await caller.result("SendMessage", message=V10.message(taskId="t")) == {
        "task": V10.task()
    }


async def test_a_401_ends_the_wait_with_the_task_as_last_seen(old):
    agent, caller = old
    agent.on |= {
        "message/send": V03.task("working"),
        "tasks/get": lambda _: web.Response(status=401),
    }
    assert await caller.result("SendMessage", message=V10.message()) == {
        "task": V10.task("working")
    }


async def test_when_time_is_up_the_task_is_returned_as_it_stands(world):
    agent, caller = await world.pair("0.3", timeouts={"reply": 0.5})
    agent.on["message/send"], agent.tasks["t"] = V03.task("submitted"), V03.task("working")
    assert await caller.result("SendMessage", message=V10.message()) == {
        "task": V10.task("working")
    }
    agent.on["message/send"] = lambda _: asyncio.Event().wait()
    reply = await caller.result("SendMessage", message=V10.message(taskId="t"))
    assert reply == {"task": V10.task("working")}
    assert (await caller.post("SendMessage", {"message": V10.message()})).status == 504


@pytest.mark.parametrize(("always_wait", "state"), [(False, "working"), (True, "completed")])
@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_always_wait_overrules_an_older_caller(world, version, always_wait, state):
    agent, caller = await world.pair(version, always_wait=always_wait)
    agent.on |= {"SendMessage": {"task": V10.task("working")}, "message/send": V03.task("working")}
    agent.tasks["t"] = V10.task()
    reply = await caller.result(
        "message/send", message=V03.message(), configuration={"blocking": False}
    )
    assert reply == V03.task(state)
    for params in agent.got("SendMessage"):
        assert params["configuration"].get("returnImmediately", False) is not always_wait


@pytest.mark.parametrize("method", ["SendMessage", "SendStreamingMessage"])
@pytest.mark.parametrize(
    ("state", "context", "code"), [("completed", "c", -32004), ("input-required", "other", -32602)]
)
async def test_a_message_that_its_task_cannot_take_never_reaches_the_agent(
    old, method, state, context, code
):
    agent, caller = old
    agent.tasks["t"] = V03.task(state)
    error = await caller.error(method, message=V10.message(taskId="t", contextId=context))
    assert error["code"] == code
    assert [name for name, _, _ in agent.calls] == ["tasks/get"]


async def test_a_missing_context_is_filled_in_and_a_failed_look_up_blocks_nothing(old):
    agent, caller = old
    agent.on["message/send"] = V03.task()
    agent.on["tasks/get"] = in_turn(V03.task("input-required"), refusing(-32603))
    for _ in range(2):
        await caller.result("SendMessage", message=V10.message(taskId="t"))
    assert [params["message"].get("contextId") for params in agent.got("message/send")] == [
        "c",
        None,
    ]


@pytest.mark.parametrize(("state", "code"), [("completed", -32004), ("working", -32602)])
async def test_a_refusal_is_judged_by_the_tasks_state_not_its_wording(old, state, code):
    agent, caller = old
    agent.on["tasks/get"] = in_turn(V03.task("working"), V03.task(state))
    agent.on["message/send"] = refusing(-32602, "Task is in terminal state")
    assert (await caller.error("SendMessage", message=V10.message(taskId="t")))["code"] == code


@pytest.mark.parametrize(("length", "expected"), [(None, "abc"), (0, ""), (2, "bc"), (9, "abc")])
async def test_history_length_means_what_1_0_says(old, length, expected):
    agent, caller = old
    agent.on["message/send"] = agent.tasks["t"] = V03.task(history=HISTORY)
    configuration = {"historyLength": length}
    sent = await caller.result("SendMessage", message=V10.message(), configuration=configuration)
    assert (
        texts(sent["task"])
        == texts(await caller.result("GetTask", id="t", **configuration))
        == expected
    )
    assert agent.got("tasks/get")[0].get("historyLength") == (length or None)


@pytest.mark.parametrize(
    ("method", "params", "code"),
    [
        ("SendStreamingMessage", {"message": V10.message()}, -32004),
        ("SubscribeToTask", {"id": "t"}, -32004),
        ("GetExtendedAgentCard", {}, -32004),
        ("ListTaskPushNotificationConfigs", {"taskId": "t"}, -32003),
        ("SendMessage", {"message": V10.message()}, -32008),
    ],
)
async def test_the_card_decides_what_is_not_supported(world, method, params, code):
    agent, caller = await world.pair("0.3")
    agent.set_card(card("0.3", capabilities={"extensions": [{"uri": "urn:x", "required": True}]}))
    agent.on["message/send"] = V03.task()
    assert (await caller.error(method, **params))["code"] == code
    assert await caller.having(A2A_Extensions="urn:x").result("SendMessage", message=V10.message())


class TestOnA01Agent:
    @pytest.fixture
    async def oldest(self, world):
        agent, caller = await world.pair("0.1")

        def send(params):
            task = {
                "id": params["id"],
                "sessionId": params["sessionId"],
                "status": {"state": "completed"},
            }
            return agent.tasks.setdefault(params["id"], task)

        agent.on["tasks/send"] = send
        return agent, caller

    async def test_the_bridge_names_the_task(self, oldest):
        agent, caller = oldest
        task = (await caller.result("SendMessage", message=V10.message()))["task"]
        assert task["id"] == agent.got("tasks/send")[0]["id"]
        assert await caller.result("GetTask", id=task["id"]) == task

    async def test_an_unknown_id_makes_no_task(self, oldest):
        agent, caller = oldest
        assert (await caller.error("SendMessage", message=V10.message(taskId="x")))[
            "code"
        ] == -32001
        assert agent.tasks == {}

    async def test_a_get_is_answered_in_the_version_that_made_the_task(self, oldest):
        _, caller = oldest
        for task in (
            await caller.result("message/send", message=V03.message()),
            await caller.result("tasks/send", **V01.send(sessionId="s")),
        ):
            assert await caller.result("tasks/get", id=task["id"]) == task

    async def test_the_pause_that_a_message_answers_does_not_end_its_wait(self, oldest):
        agent, caller = oldest
        await caller.card()
        paused = {
            "id": "t",
            "sessionId": "c",
            "status": {"state": "input-required", "timestamp": moment(1)},
        }
        agent.on["tasks/send"] = paused
        agent.on["tasks/get"] = in_turn(paused, paused, paused | {"status": {"state": "completed"}})
        assert await caller.result("SendMessage", message=V10.message(taskId="t")) == {
            "task": V10.task()
        }
