"""0.1 has no ids for messages or artifacts, yet none is doubled or lost."""

import asyncio

from aiohttp import web

from tests.process.bridges import start  # noqa: F401
from tests.support.agents import in_turn, refusing, streaming
from tests.support.wire import V01, V10
from tests.support.world import eventually

# ruff: noqa: F811


def chunk(text, **fields):
    return {"parts": [{"type": "text", "text": text}]} | fields


def folded(events, artifacts=()):
    parts = {one["artifactId"]: one["parts"] for one in artifacts}
    for update in (event["artifactUpdate"] for event in events if "artifactUpdate" in event):
        name = update["artifact"]["artifactId"]
        parts[name] = (parts[name] if update.get("append") else []) + update["artifact"]["parts"]
    return parts


async def test_streamed_artifacts_with_one_index_are_those_of_the_stored_task(world, start):
    agent = await world.agent("0.1")
    chunks = [
        chunk("a", name="report"),
        chunk("b", name="chart", index=1),
        chunk("c", name="summary"),
        chunk("d", append=True),
        chunk("e"),
    ]
    done = {"id": "t", "status": {"state": "completed"}}
    agent.tasks["t"] = done | {"artifacts": chunks}
    agent.on["tasks/sendSubscribe"] = streaming(
        *({"id": "t", "artifact": one} for one in chunks), done | {"final": True}
    )
    _, caller = await start(agent)
    streamed = folded(await caller.events("SendStreamingMessage", message=V10.message()))
    assert ["".join(part["text"] for part in parts) for parts in streamed.values()] == [
        *("a", "b", "cd", "e")
    ]
    assert streamed == folded([], (await caller.result("GetTask", id="t"))["artifacts"])

    # A later turn counts on from the artifacts that the task has.
    agent.tasks["t"]["status"] = {"state": "input-required"}
    more = {"id": "t", "artifact": chunk("f")}
    agent.on["tasks/sendSubscribe"] = streaming(more, done | {"final": True})
    streamed |= folded(await caller.events("SendStreamingMessage", message=V10.message(taskId="t")))
    chunks.append(more["artifact"])
    assert streamed == folded([], (await caller.result("GetTask", id="t"))["artifacts"])


async def test_a_message_that_is_sent_again_reaches_the_agent_once(world, start):
    agent = await world.agent("1.0")
    _, caller = await start(agent)
    agent.on["SendMessage"] = lambda _: {"task": agent.tasks["t"]}
    may_speak = asyncio.Event()

    async def updates(_):
        await may_speak.wait()
        yield V10.status("input-required")

    def subscribe(params):
        return (updates if params["id"] == "t" else refusing(-32001))(params)

    def received():
        texts = [params["message"]["parts"][0]["text"] for params in agent.got("SendMessage")]
        agent.calls.clear()
        return texts

    async def send(name, *texts):
        agent.tasks["t"] = V10.task()
        for text in texts:
            await caller.result("tasks/send", **V01.send(text, id=name))

    async def watch(method, **params):
        may_speak.clear()
        agent.tasks["t"] = V10.task("working")
        watching = asyncio.create_task(caller.events(method, **params))
        await eventually(lambda: {"id": "t"} in agent.got("SubscribeToTask"))
        return watching

    agent.on["SubscribeToTask"] = subscribe
    for name, method, params in [
        ("resubscribes", "tasks/resubscribe", {}),
        ("streams again", "tasks/sendSubscribe", V01.send("first")),
    ]:
        await send(name, "first")
        watching = await watch(method, **params | {"id": name})
        may_speak.set()
        await watching
        await send(name, "first")
        assert received() == ["first"], name

        watching = await watch(method, **params | {"id": name})
        await send(name, "second")
        may_speak.set()
        await watching
        await send(name, "second", "third", "first", "second")
        assert received() == ["second", "third"], name

    await send("unsure", "first")
    agent.on["SendMessage"] = in_turn(lambda _: web.Response(status=502), agent.on["SendMessage"])
    errors = [await caller.error("tasks/send", **V01.send("pay", id="unsure")) for _ in range(2)]
    assert "outcome is unknown" in errors[1]["message"]
    assert received() == ["first", "pay"]
