"""Headers, caching and the log line."""

import json
from datetime import UTC, datetime

import pytest
from aiohttp import web

from ..support.agents import refusing
from ..support.wire import V03, V10
from ..support.world import eventually

CARD = "/.well-known/agent-card.json"


def answering(result, status=200, **headers):
    named = {name.replace("_", "-"): text for name, text in headers.items()}
    return lambda _: web.json_response(
        {"jsonrpc": "2.0", "id": 1} | result, status=status, headers=named
    )


async def test_end_to_end_headers_cross_and_no_others(world):
    agent, caller = await world.pair("0.3", agent={"headers": {"Authorization": "Bearer own"}})
    agent.on["tasks/cancel"] = answering(
        {"result": V03.task()},
        X_Cost="3",
        ETag='"x"',
        Keep_Alive="timeout=5",
        Location="http://inside/",
    )
    sent = {"X_Mine": "1", "X_Hop": "1", "Connection": "X-Hop", "Content_Digest": "sha-256=:x:"}
    response = await caller.having(Authorization="Bearer ann", **sent).post(
        "CancelTask", {"id": "t"}
    )
    [received] = agent.headers_of("tasks/cancel")
    assert (received["X-Mine"], received.getall("Authorization")) == ("1", ["Bearer own"])
    assert not {"X-Hop", "Content-Digest", "A2A-Version"} & set(received)
    assert response.headers["X-Cost"] == "3"
    assert not any(name in response.headers for name in ("ETag", "Keep-Alive", "Location"))


@pytest.mark.parametrize(
    ("version", "method", "callers", "agents_method", "agents"),
    [
        ("1.0", "tasks/cancel", "X-A2A-Extensions", "CancelTask", "A2A-Extensions"),
        ("0.3", "CancelTask", "A2A-Extensions", "tasks/cancel", "X-A2A-Extensions"),
    ],
)
async def test_the_extension_header_is_renamed_both_ways(
    world, version, method, callers, agents_method, agents
):
    agent, caller = await world.pair(version)
    agent.on[agents_method] = answering({"result": V03.task()}, **{agents: "urn:a"})
    response = await caller.having(**{callers: "urn:a,urn:b"}).post(method, {"id": "t"})
    [received] = agent.headers_of(agents_method)
    assert (received[agents], received.get(callers)) == ("urn:a, urn:b", None)
    assert (response.headers[callers], response.headers.get(agents)) == ("urn:a", None)


@pytest.mark.parametrize("status", [401, 403, 429])
@pytest.mark.parametrize("method", ["tasks/cancel", "tasks/resubscribe"])
async def test_the_agents_verdict_on_a_caller_passes_with_its_headers(world, method, status):
    agent, caller = await world.pair("1.0")
    agent.on["CancelTask"] = agent.on["SubscribeToTask"] = answering(
        {"error": {"code": -32099, "message": "No"}}, status, Retry_After="7"
    )
    response = await caller.post(method, {"id": "t"})
    assert (response.status, response.headers["Retry-After"]) == (status, "7")
    assert json.loads(response.body)["error"] == {"code": -32099, "message": "No"}


async def test_an_errors_details_reach_an_older_caller(world):
    agent, caller = await world.pair("1.0")
    details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "metadata": {"aisle": "4"}}]
    agent.on["CancelTask"] = refusing(-32001, "Gone", details)
    assert await caller.error("tasks/cancel", id="t") == {
        "code": -32001,
        "message": "Gone",
        "data": {"details": details},
    }


async def test_a_card_is_pure_for_1_0_and_can_be_revalidated(world):
    _, caller = await world.pair("0.3")
    combined, pure = (
        await caller.http("GET", CARD),
        await caller.having(A2A_Version="1.0").http("GET", CARD),
    )
    assert ("url" in json.loads(combined.body), "url" in json.loads(pure.body)) == (True, False)
    assert (pure.headers["Vary"], pure.headers["Cache-Control"]) == (
        "A2A-Version",
        "private, max-age=60",
    )
    for condition, status in [
        ({"If-None-Match": combined.headers["ETag"]}, 304),
        ({"If-None-Match": pure.headers["ETag"]}, 200),
        ({"If-Modified-Since": combined.headers["Last-Modified"]}, 304),
    ]:
        assert (await caller.http("GET", CARD, headers=condition)).status == status


async def test_a_cards_url_is_the_public_one_or_else_a_valid_host(world):
    agent, caller = await world.pair("0.3", {"public_url": "https://agents.example/"})
    response = await caller.having(Host="other.example").http("GET", CARD)
    assert json.loads(response.body)["url"] == "https://agents.example/r"
    assert response.headers["Cache-Control"].startswith("public")
    caller = await world.bridge(agent)
    assert (await caller.having(Host="other.example:81").card())[
        "url"
    ] == "http://other.example:81/r"
    assert (await caller.having(Host="a@b/<c>").http("GET", CARD)).status == 400


async def test_a_call_is_one_log_line_with_no_content(world, logs):
    agent, caller = await world.pair("0.3")
    agent.on["message/send"] = refusing(-32005, "Cannot read 'private words'")
    began = datetime.now(UTC)
    await caller.error("SendMessage", message=V10.message("private words"))
    ended = datetime.now(UTC)
    await eventually(lambda: logs[-1]["event"] == "call")
    [line] = [line for line in logs if line["event"] == "call"]
    assert began < line.pop("timestamp") < ended
    assert line.pop("ms") > 0
    assert line == {
        "event": "call",
        "log_level": "info",
        "route": "r",
        "operation": "send",
        "caller_version": "1.0",
        "caller_binding": "JSONRPC",
        "agent_version": "0.3",
        "agent_binding": "JSONRPC",
        "outcome": "content_type_not_supported",
    }


async def test_the_library_app_invites_a_body_that_waits_for_100_continue(world):
    agent, caller = await world.pair("0.3")
    agent.on["tasks/cancel"] = answering({"result": V03.task()})

    response = await caller.post("CancelTask", {"id": "t"}, expect100=True)

    assert json.loads(response.body)["result"]["id"] == V03.task()["id"]
