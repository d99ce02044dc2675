"""A stream is read to the agent's end, and all its content arrives in a form that clients read."""

import asyncio
import itertools
import json
import time
from random import Random

import pytest
from aiohttp import web

from ..support.agents import refusing, streaming
from ..support.wire import V03, V10

DIRECTIONS = pytest.mark.parametrize("speaks", ["0.3", "1.0"])
METHOD = {"1.0": "SendStreamingMessage", "0.3": "message/stream"}


def said(speaks, *texts, **fields):
    if speaks == "1.0":
        parts = [{"text": text} for text in texts]
        return {"message": V10.message(role="ROLE_AGENT", parts=parts, **fields)}
    return V03.message(role="agent", parts=V03.artifact(*texts)["parts"], **fields)


def task(speaks, state, **fields):
    return {"task": V10.task(state, **fields)} if speaks == "1.0" else V03.task(state, **fields)


def status(speaks, state, *texts):
    message = said(speaks, *texts)
    fields = {"message": message.get("message", message)} if texts else {}
    if speaks == "1.0":
        return V10.status(state, **fields)
    return V03.status(state, final=state != "working", **fields)


def wire(speaks):
    return V10 if speaks == "1.0" else V03


def sse(*events):
    return "".join(f"data: {json.dumps({'result': event})}\n\n" for event in events)


def paced(pieces, pause):
    async def script(_):
        for piece in pieces:
            yield piece
            await asyncio.sleep(pause)

    return script


def from_the_other_version(caller, speaks):
    if speaks == "1.0":
        return caller.events("message/stream", message=V03.message())
    return caller.events("SendStreamingMessage", message=V10.message())


def unwrapped(event):
    if "kind" in event:
        return event["kind"].partition("-")[0], event
    [(name, value)] = event.items()
    return name.removesuffix("Update"), value


def text_of(owner):
    return "".join(part["text"] for part in owner.get("parts", ()))


def fold(events):
    """What a strict client has when it stops: the messages' text, the artifacts, and the state."""
    spoken, artifacts, state = "", {}, None
    for number, (kind, value) in enumerate(map(unwrapped, events), 1):
        if kind == "message":
            assert len(events) == 1, "a client stops at a Message"
            return text_of(value), {}, None
        if kind == "artifact":
            name = value["artifact"]["artifactId"]
            before = artifacts[name] if value.get("append") else ""
            artifacts[name] = before + text_of(value["artifact"])
            continue
        artifacts |= {one["artifactId"]: text_of(one) for one in value.get("artifacts", ())}
        spoken += text_of(value["status"].get("message", {}))
        state = value["status"]["state"].removeprefix("TASK_STATE_").lower()
        is_last = value.get("final") or (state == "completed" and value.get("kind") != "task")
        assert not is_last or number == len(events), "a client stops at the closing event"
    return spoken, artifacts, state


@DIRECTIONS
@pytest.mark.parametrize("pause", [0, 0.05])
async def test_an_answer_in_many_messages_arrives_as_one(pair, speaks, pause):
    agent, caller = await pair(speaks)
    messages = [said(speaks), said(speaks, "Twelve "), said(speaks, "crates"), said(speaks)]
    agent.on[METHOD[speaks]] = paced(messages, pause)

    assert fold(await from_the_other_version(caller, speaks)) == ("Twelve crates", {}, None)


async def test_an_empty_message_waits_for_a_slow_model(pair):
    agent, caller = await pair("1.0")
    agent.on[METHOD["1.0"]] = paced([said("1.0"), said("1.0", "At last")], 1)

    assert fold(await from_the_other_version(caller, "1.0")) == ("At last", {}, None)


async def test_messages_too_large_to_join_are_streamed_under_a_task(pair):
    agent, caller = await pair("0.3")
    texts = [f"{number:02}" * 25_000 for number in range(30)]
    agent.on[METHOD["0.3"]] = streaming(*(said("0.3", text) for text in texts))

    events = await from_the_other_version(caller, "0.3")

    assert fold(events) == ("".join(texts), {}, "completed")


@DIRECTIONS
async def test_messages_that_break_off_do_not_pass_for_the_answer(pair, speaks):
    agent, caller = await pair(speaks)
    agent.on[METHOD[speaks]] = streaming(said(speaks, "Twelve "), "event: error\ndata: broke\n\n")

    *events, last = await from_the_other_version(caller, speaks)

    assert (fold(events), last["error"]["code"]) == (("Twelve ", {}, "working"), -32603)


@DIRECTIONS
@pytest.mark.parametrize("pause", [0, 0.05])
async def test_a_task_after_a_message_arrives_however_late(pair, speaks, pause):
    agent, caller = await pair(speaks)
    events = [task(speaks, "working"), wire(speaks).chunk("12"), status(speaks, "completed")]
    agent.on[METHOD[speaks]] = paced([said(speaks, "Counting"), *events], pause)

    events = await from_the_other_version(caller, speaks)

    assert fold(events) == ("Counting", {"a": "12"}, "completed")


@DIRECTIONS
@pytest.mark.parametrize("streamed", [[], ["Twelve"], ["Twelve ", "crates"]])
async def test_a_task_after_the_final_status_adds_what_was_not_streamed(pair, speaks, streamed):
    agent, caller = await pair(speaks)
    whole = task(speaks, "completed", artifacts=[wire(speaks).artifact("Twelve crates")])
    chunks = map(wire(speaks).chunk, streamed)
    events = [status(speaks, "working"), *chunks, status(speaks, "completed"), whole]
    agent.on[METHOD[speaks]] = paced(events, 0.01)

    events = await from_the_other_version(caller, speaks)

    assert fold(events) == ("", {"a": "Twelve crates"}, "completed")
    assert json.dumps(events).count("crates") == 1


@DIRECTIONS
@pytest.mark.parametrize("is_message", [True, False])
async def test_an_agent_that_keeps_its_connection_open_holds_up_nobody(pair, speaks, is_message):
    agent, caller = await pair(speaks)
    last = said(speaks, "Done") if is_message else status(speaks, "completed", "Done")
    agent.on[METHOD[speaks]] = streaming(last, hold=True)

    started = time.monotonic()
    spoken, _, _ = fold(await from_the_other_version(caller, speaks))

    assert (spoken, time.monotonic() - started < 3) == ("Done", True)


@pytest.mark.parametrize(("rest", "is_told"), [("", False), ('data: {"result": {"kind', True)])
async def test_a_break_after_the_final_status_is_an_error_if_it_cuts_an_event(pair, rest, is_told):
    agent, caller = await pair("0.3")

    async def break_off(_):
        yield sse(status("0.3", "completed")) + rest
        agent.requests[-1].transport.close()

    agent.on[METHOD["0.3"]] = break_off
    events = await from_the_other_version(caller, "0.3")

    assert (events[1], "error" in events[-1]) == (V10.status("completed"), is_told)


async def test_a_task_with_no_status_is_not_taken_for_a_success(pair):
    agent, caller = await pair("1.0")
    bare = {"id": "t", "contextId": "c"}
    agent.on[METHOD["1.0"]] = streaming({"task": bare}, V10.status("completed"))
    agent.tasks["t"] = bare

    events = await from_the_other_version(caller, "1.0")

    assert events == [V03.task("unknown"), V03.status("completed", final=True)]
    assert await caller.result("tasks/get", id="t") == V03.task("unknown")


@pytest.mark.parametrize("framing", ["{}\x1e", "\x1e{}\n"], ids=["Mastra", "RFC 7464"])
@pytest.mark.parametrize("content_type", ["text/event-stream", "application/json"])
async def test_json_sequences_are_read_for_callers_of_both_versions(pair, framing, content_type):
    agent, caller = await pair("0.3")
    events = [V03.status("working"), V03.task(artifacts=[V03.artifact("Twelve crates")])]
    text = "".join(framing.format(json.dumps({"result": event})) for event in events)
    agent.on[METHOD["0.3"]] = lambda _: web.Response(text=text, content_type=content_type)

    old = await caller.events("message/stream", message=V03.message())
    new = await from_the_other_version(caller, "0.3")

    assert fold(old) == fold(new) == ("", {"a": "Twelve crates"}, "completed")


def random_stream(random, speaks):
    """Events in an order that agents should not use, and the content that they hold."""
    events, spoken, stored = [], "", []
    for number in range(random.randint(1, 7)):
        text, kind = f"<{number}>", random.choice(["message", "status", "chunk", "task"])
        state = random.choice(["working", "working", "input-required", "completed"])
        if kind in ("message", "status"):
            spoken += text
            events.append(said(speaks, text) if kind == "message" else status(speaks, state, text))
            continue
        stored.append(text)
        whole = task(speaks, state, artifacts=[wire(speaks).artifact(*stored)])
        events.append(wire(speaks).chunk(text) if kind == "chunk" else whole)
    return sse(*events), spoken, {"a": "".join(stored)} if stored else {}


@DIRECTIONS
async def test_the_same_bytes_split_anywhere_give_the_same_events_and_all_content(pair, speaks):
    agent, caller = await pair(speaks)
    for seed in range(150):
        random = Random(seed)
        text, spoken, artifacts = random_stream(random, speaks)
        cuts = [0, *sorted(random.sample(range(1, len(text)), 5)), len(text)]
        outcomes = []
        for pieces in ([text], [text[start:end] for start, end in itertools.pairwise(cuts)]):
            agent.on[METHOD[speaks]] = paced(pieces, 0.001)
            outcomes.append(await from_the_other_version(caller, speaks))

        assert outcomes[0] == outcomes[1], seed
        heard, folded, _ = fold(outcomes[0])
        assert (sorted(heard.split("<")), folded) == (sorted(spoken.split("<")), artifacts), seed


@DIRECTIONS
@pytest.mark.parametrize("program", ["Go-http-client/1.1", "python-httpx/0.28", "node", ""])
@pytest.mark.parametrize("calls_in", ["0.3", "1.0"])
async def test_an_early_error_is_never_a_200_without_an_event(pair, speaks, program, calls_in):
    agent, caller = await pair(speaks)
    agent.on[METHOD[speaks]] = refusing(-32005, "No pictures")

    params = {"message": wire(calls_in).message()}
    response = await caller.having(User_Agent=program).post(METHOD[calls_in], params)

    is_event = calls_in == "0.3" or program.startswith("Go")
    form = (200, "text/event-stream") if is_event else (400, "application/json")
    assert (response.status, response.content_type) == form
    assert json.loads(response.body.removeprefix(b"data: "))["error"]["code"] == -32005
