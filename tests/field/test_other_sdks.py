"""What the Go, Java and JavaScript SDKs need, and how files cross 0.3 HTTP+JSON."""

import json
from base64 import b64encode

import pytest

from ..support.agents import answering, refusing, streaming
from ..support.cards import SECURED_0_3, card
from ..support.wire import V03, V10

CARD = "/.well-known/agent-card.json"


@pytest.mark.parametrize(("verb", "path"), [("GET", "/tasks/t"), ("POST", "/tasks/t:cancel")])
async def test_a_body_of_null_is_no_body(pair, verb, path):
    agent, caller = await pair("0.3")
    agent.tasks["t"] = agent.on["tasks/cancel"] = V03.task()

    assert json.loads((await caller.http(verb, path, data=b"null")).body) == V10.task()


@pytest.mark.parametrize(("data", "key"), [([{"@type": "x"}], "details"), ("why", "value")])
async def test_an_errors_data_is_an_object_for_0_3(pair, data, key):
    agent, caller = await pair("1.0")
    agent.on["CancelTask"] = refusing(-32002, "Too late", data)

    assert (await caller.error("tasks/cancel", id="t"))["data"] == {key: data}


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("Go-http-client/1.1", {"oauth": ["read_all"], "cert": []}),
        ("node", {"oauth": {"list": ["read_all"]}, "cert": {}}),
    ],
)
async def test_scopes_are_in_the_form_that_the_client_reads(pair, program, expected):
    agent, caller = await pair("0.3")
    agent.set_card(SECURED_0_3)

    response = await caller.having(User_Agent=program).http("GET", CARD)

    assert json.loads(response.body)["securityRequirements"][0]["schemes"] == expected
    assert "User-Agent" in response.headers["Vary"]


async def test_the_java_client_finds_card_and_endpoint_under_the_tenant(pair):
    agent, caller = await pair("1.0")
    interface = card("1.0")["supportedInterfaces"][0] | {"tenant": "acme"}
    agent.set_card(card("1.0", supportedInterfaces=[interface]))
    agent.tasks["t"] = V10.task()

    response = await caller.post("GetTask", {"id": "t"}, "/acme")

    assert json.loads(response.body)["result"] == V10.task()
    assert agent.got("GetTask")[-1] == {"id": "t", "tenant": "acme"}
    assert (await caller.http("GET", f"/acme{CARD}")).status == 200
    assert (await caller.http("GET", f"/other{CARD}")).status == 404
    assert (await caller.post("GetTask", {"id": "t"}, "/other")).status == 404


async def test_a_1_0_agent_gets_no_member_that_only_0_3_has(pair):
    agent, caller = await pair("1.0")
    agent.tasks["t"], agent.on["SubscribeToTask"] = V10.task(), streaming({"task": V10.task()})

    await caller.result("tasks/get", id="t", metadata={"a": 1})
    await caller.events("tasks/resubscribe", id="t", metadata={"a": 1}, historyLength=2)

    assert agent.got("GetTask")[-1] == agent.got("SubscribeToTask")[-1] == {"id": "t"}


async def test_javascript_finds_the_card_with_no_closing_slash_unless_in_doubt(world, pair, stage):
    _, caller = await pair("0.3", path="/team/billing")
    parent = world.caller(f"{stage.bridge.url}/team")
    assert (await parent.card())["url"] == caller.url

    await pair("0.3", path="/team/stock")
    assert (await parent.http("GET", CARD)).status == 404


def encoded(content, times):
    return encoded(b64encode(content), times - 1) if times else content.decode()


def rest_message(text):
    return {"messageId": "m", "role": "ROLE_USER", "content": [{"file": {"fileWithBytes": text}}]}


HTTPX = {"User-Agent": "billing/2", "Accept-Encoding": "gzip, deflate", "Connection": "keep-alive"}


@pytest.mark.parametrize(
    ("headers", "content", "times"),
    [
        ({"User-Agent": "python-httpx/0.28"}, b"aGk=", 2),
        (HTTPX, b"\xff\x00", 2),
        ({"User-Agent": "python-httpx/0.28"}, b"\xff\x00", 1),
        ({"User-Agent": "node"}, b"aGk=", 1),
        (HTTPX | {"Sec-Fetch-Mode": "cors"}, b"aGk=", 1),
        ({"User-Agent": "curl/8"}, b"aGk=", 1),
    ],
)
async def test_a_callers_files_cross_unaltered_with_no_setting(pair, headers, content, times):
    agent, caller = await pair("1.0")
    agent.on["SendMessage"] = lambda params: {"message": params["message"]}
    message = rest_message(encoded(content, times))

    response = await caller.http(
        "POST", "/v1/message:send", json={"message": message}, headers=headers
    )

    assert agent.got("SendMessage")[0]["message"]["parts"] == [{"raw": encoded(content, 1)}]
    assert json.loads(response.body) == {"message": message}


@pytest.mark.parametrize("pinned", [{}, {"version": "0.3", "endpoint": "/"}])
@pytest.mark.parametrize(
    ("not_found", "times"), [({"message": "No"}, 2), ({"code": -32001, "message": "No"}, 1)]
)
async def test_an_agents_encoding_is_told_by_the_form_of_its_errors(pair, pinned, not_found, times):
    agent, caller = await pair("0.3", agent=pinned)
    agent.set_card(card("0.3", "http://a/", "HTTP+JSON"))
    reply = {"message": rest_message(encoded(b"aGk=", times))}
    agent.pages |= {"/v1/tasks/*": answering(404, not_found), "/v1/message:send": reply}
    message = V10.message(parts=[{"raw": encoded(b"aGk=", 1)}])

    assert await caller.result("SendMessage", message=message) == {"message": message}
    assert json.loads(agent.bodies[-1])["message"] == reply["message"]
