"""`emulate: [streaming]`, on agents whose every answer is scripted."""

import asyncio
import json

import pytest
from aiohttp import web

from ..support.agents import in_turn, refusing, streaming
from ..support.cards import card
from ..support.wire import V01, V03, V10, moment
from .histories import Fold


async def without_streams(world, version="0.3", **route):
    agent = await world.agent(version)
    agent.set_card(card(version, capabilities={}))
    caller = await world.bridge(agent, **{"emulate": "streaming"} | route)
    await caller.card()
    agent.calls.clear()
    return agent, caller


@pytest.fixture
async def old(world):
    return await without_streams(world)


def said(text):
    return V03.message(text, "agent", messageId=text)


def task(state, *chunks, at=None, asks=None, **fields):
    task = V03.task(state, at, artifacts=[V03.artifact(*chunks)] if chunks else [], **fields)
    task["status"] |= {"message": said(asks)} if asks else {}
    return task


@pytest.mark.parametrize(
    ("emulate", "added"),
    [
        ([], {}),
        (" Streaming ", {"streaming": True}),
        (["PUSH", "streaming"], {"streaming": True, "pushNotifications": True}),
    ],
)
async def test_the_card_says_what_is_emulated(world, emulate, added):
    _, caller = await without_streams(world, emulate=emulate)
    for reader in (caller, caller.having(A2A_Version="1.0")):
        assert (await reader.card())["capabilities"] == added


async def test_an_agent_that_does_not_stream_is_not_polled_unasked(world):
    agent, caller = await without_streams(world, emulate=[])
    assert (await caller.error("SubscribeToTask", id="t"))["code"] == -32004
    await caller.post("tasks/resubscribe", {"id": "t"}, headers={"A2A-Version": "0.1"})
    assert agent.got("tasks/get") == []


async def test_an_agent_that_streams_is_left_to_it(world):
    agent, caller = await world.pair("0.3", emulate=["streaming"])
    agent.on["message/stream"] = streaming(V03.task())
    assert await caller.events("SendStreamingMessage", message=V10.message()) == [
        {"task": V10.task()}
    ]


async def test_a_first_message_is_followed_with_the_session_that_it_was_given(old):
    agent, caller = old
    reply = {"jsonrpc": "2.0", "id": 1, "result": task("submitted")}
    agent.on["message/send"] = web.json_response(reply, headers={"Set-Cookie": "worker=2"})
    agent.on["tasks/get"] = in_turn(
        task("working", "a"), task("completed", "a", "a", history=[said("Soon")], asks="Done")
    )
    fold = Fold(await caller.events("SendStreamingMessage", message=V10.message()))
    assert fold.states == ["submitted", "working", "working", "completed"]
    assert (fold.texts, list(fold.said)) == ({"a": "aa"}, ["Soon", "Done"])
    assert agent.got("message/send")[0]["configuration"]["blocking"] is False
    assert {headers["Cookie"] for headers in agent.headers_of("tasks/get")} == {"worker=2"}


@pytest.mark.parametrize("version", ["1.0", "0.3", "0.1"])
async def test_callers_of_every_version_get_updates_from_an_agent_of_any(world, version):
    agent, caller = await without_streams(world, version)
    agent.on["SendMessage"] = {"task": V10.task(artifacts=[V10.artifact("a")])}
    agent.on["message/send"] = task("completed", "a")
    artifacts = [{"parts": [{"type": "text", "text": "a"}]}]
    agent.on["tasks/send"] = {"status": {"state": "completed"}, "artifacts": artifacts}

    new = await caller.events("SendStreamingMessage", message=V10.message())
    assert [next(iter(event)) for event in new] == ["task", "artifactUpdate", "statusUpdate"]
    older = await caller.events("message/stream", message=V03.message())
    assert [event["kind"] for event in older] == ["task", "artifact-update", "status-update"]
    *_, chunk, last = await caller.events("tasks/sendSubscribe", **V01.send())
    assert chunk["artifact"]["parts"] == artifacts[0]["parts"]
    assert last["final"] is older[-1]["final"] is True


async def test_a_direct_reply_is_streamed_alone(old):
    agent, caller = old
    agent.tasks["t"], agent.on["message/send"] = task("input-required"), said("Hello")
    for ids in ({}, {"taskId": "t"}):
        assert await caller.events("message/stream", message=V03.message(**ids)) == [said("Hello")]


@pytest.mark.parametrize("ids", [{}, {"taskId": "t"}])
async def test_a_refusal_comes_before_any_event(old, ids):
    async def slowly(params):
        await asyncio.sleep(0.25)
        refusing(-32005)(params)

    agent, caller = old
    agent.tasks["t"], agent.on["message/send"] = task("input-required", asks="Which?"), slowly
    assert (await caller.error("SendStreamingMessage", message=V10.message(**ids)))[
        "code"
    ] == -32005


@pytest.mark.parametrize("at", [moment(1), None], ids=["dated", "undated"])
async def test_a_resumed_task_streams_until_it_pauses_again_in_the_same_words(old, at):
    agent, caller = old
    agent.tasks["t"], is_done = task("input-required", "a", at=at, asks="More?"), asyncio.Event()

    async def resume(_):
        """It shows no other state, and takes the question out of the status as Python does."""
        agent.tasks["t"] = task("input-required", "a", "b", at=at, history=[said("More?")])
        await is_done.wait()
        agent.tasks["t"] = task("input-required", "a", "b", "c", at=at and moment(2), asks="More?")
        return agent.tasks["t"]

    agent.on["message/send"], fold = resume, Fold()
    async for event in caller.stream("SendStreamingMessage", message=V10.message(taskId="t")):
        fold.add([event])
        if fold.texts == {"a": "ab"}:
            is_done.set()
    assert (fold.states, fold.texts) == (["working", "input_required"], {"a": "abc"})


async def test_an_early_reply_that_shows_the_old_pause_ends_nothing(old):
    agent, caller = old
    agent.on["message/send"] = paused = task("input-required", at=moment(1))
    agent.on["tasks/get"] = in_turn(*[paused] * 4, task("completed", "a"))
    fold = Fold(await caller.events("SendStreamingMessage", message=V10.message(taskId="t")))
    assert (fold.states, fold.texts) == (["working", "completed"], {"a": "a"})


async def test_a_resumed_task_is_followed_past_the_time_for_its_reply(world):
    agent, caller = await without_streams(world, timeouts={"reply": 1})
    agent.tasks["t"] = task("input-required")

    async def resume(_):
        agent.tasks["t"] = task("working")
        try:
            await asyncio.Event().wait()
        finally:
            agent.tasks["t"] = task("completed", "a")

    agent.on["message/send"] = resume
    fold = Fold(await caller.events("SendStreamingMessage", message=V10.message(taskId="t")))
    assert (fold.states[-1], fold.texts) == ("completed", {"a": "a"})


async def test_a_streamed_task_is_listed_and_its_history_is_trimmed(old):
    agent, caller = old
    agent.on["message/send"] = agent.tasks["t"] = task("completed", history=[V03.message()])
    caller, params = caller.having(Authorization="Bearer ann"), {"message": V10.message()}
    first, _ = await caller.events(
        "SendStreamingMessage", **params, configuration={"historyLength": 0}
    )
    assert "history" not in first["task"]
    assert [one["id"] for one in (await caller.result("ListTasks"))["tasks"]] == ["t"]


@pytest.mark.parametrize("path", ["/tasks/t:subscribe", "/v1/tasks/t:subscribe"])
async def test_a_subscription_never_reaches_the_agent(world, path):
    agent, caller = await without_streams(world, "1.0")
    agent.on["GetTask"] = in_turn(V10.task("working"), V10.task())
    version = {} if path.startswith("/v1") else {"A2A-Version": "1.0"}
    response = await caller.http("GET", path, headers=version)
    first, last = (json.loads(line[6:]) for line in response.body.split(b"\n") if line)
    assert (first["task"]["id"], last["statusUpdate"]["status"]) == ("t", V10.task()["status"])
    assert agent.got("SubscribeToTask") == []
