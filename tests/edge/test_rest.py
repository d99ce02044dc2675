"""HTTP+JSON, for callers and towards agents."""

import json
from urllib.parse import quote

import pytest
from aiohttp import web

from ..support.agents import refusing, streaming
from ..support.cards import SECURED_0_3, card
from ..support.wire import V03, V10

AWKWARD_IDS = {
    "a/b": "a%2Fb",
    "urn:x:cancel": "urn%3Ax%3Acancel",
    "..": "%2E%2E",
    "é?#%": "%C3%A9%3F%23%25",
}


@pytest.mark.parametrize(("task_id", "segment"), AWKWARD_IDS.items())
async def test_an_id_stays_one_segment_in_both_directions(world, task_id, segment):
    old, caller = await world.pair("0.3")
    old.tasks[task_id] = V03.task(id=task_id)
    assert json.loads((await caller.http("GET", f"/tasks/{segment}")).body)["id"] == task_id
    new, caller = await world.pair(
        "1.0", agent={"version": "1.0", "endpoint": "/", "binding": "http+json"}
    )
    new.pages[f"/tasks/{segment}"] = V10.task(id=task_id)
    assert await caller.result("tasks/get", id=task_id) == V03.task(id=task_id)
    assert (await caller.http("GET", f"/tasks/{segment}")).status == 200


async def test_a_tenant_and_the_query_reach_a_json_rpc_agent(world):
    agent, caller = await world.pair("1.0")
    agent.tasks["t"] = V10.task()
    await caller.http("GET", f"/{quote('a b')}/tasks/t?history_length=2&key=x%2By&A2A-Version=1.0")
    _, params, request = agent.calls[-1]
    assert params == {"id": "t", "tenant": "a b", "historyLength": 2}
    assert request.rel_url.raw_query_string == "key=x%2By"


async def test_params_reach_a_rest_agent_in_its_path_and_query(world):
    agent, caller = await world.pair("1.0")
    agent.set_card(card("1.0", "http://inside/api", "HTTP+JSON"))
    agent.endpoint = None
    agent.pages["/api/acme/tasks"] = {"tasks": [V10.task()]}
    page = await caller.result(
        "ListTasks", tenant="acme", includeArtifacts=True, contextId="a&b", status=3
    )
    assert page == {"tasks": [V10.task()], "nextPageToken": "", "pageSize": 1, "totalSize": 1}
    expected = {"includeArtifacts": "true", "contextId": "a&b", "status": "TASK_STATE_COMPLETED"}
    assert dict(agent.requests[-1].query) == expected


async def test_0_3_rest_is_its_own_dialect(world):
    agent, caller = await world.pair("1.0")
    agent.on["SendMessage"] = {"task": V10.task("canceled", history=[V10.message()])}
    message = {"message_id": "m", "role": "ROLE_USER", "content": [{"text": "hi"}]}
    reply = json.loads(
        (await caller.http("POST", "/v1/message:send", json={"request": message})).body
    )
    assert agent.got("SendMessage") == [{"message": V10.message()}]
    assert reply["task"]["status"] == {"state": "TASK_STATE_CANCELLED"}
    assert reply["task"]["history"] == [
        {"messageId": "m", "role": "ROLE_USER", "content": [{"text": "hi"}]}
    ]


async def test_each_version_gets_its_own_error_body(world):
    agent, caller = await world.pair("0.3")
    agent.on["tasks/cancel"] = refusing(-32002, "Too late")
    old, new = [await caller.http("POST", f"{prefix}/tasks/t:cancel") for prefix in ("/v1", "")]
    assert (old.status, json.loads(old.body)) == (409, {"code": -32002, "message": "Too late"})
    error = json.loads(new.body)["error"]
    assert (new.status, error["code"], error["status"]) == (400, 400, "FAILED_PRECONDITION")
    assert error["details"][0]["reason"] == "TASK_NOT_CANCELABLE"


async def test_a_bad_parameter_is_named(world):
    _, caller = await world.pair("0.3")
    response = await caller.http("GET", "/tasks?pageSize=many")
    violation = json.loads(response.body)["error"]["details"][1]["fieldViolations"][0]
    assert (response.status, violation["field"]) == (400, "pageSize")


@pytest.mark.parametrize("verb", ["GET", "POST"])
async def test_a_streams_later_error_is_a_named_event(world, verb):
    agent, caller = await world.pair("1.0")
    agent.on["SubscribeToTask"] = streaming({"task": V10.task("working")}, "data: {cut")
    first, last, _ = (await caller.http(verb, "/v1/tasks/t:subscribe")).body.split(b"\n\n")
    assert json.loads(first.removeprefix(b"data: ")) == {"task": V10.task("working")}
    assert json.loads(last.removeprefix(b"event: error\ndata: "))["code"] == -32006


@pytest.mark.parametrize("asked", ["application/json", "application/a2a+json"])
async def test_the_content_type_is_the_one_asked_for(world, asked):
    agent, caller = await world.pair("0.3")
    agent.tasks["t"] = V03.task()
    assert (await caller.having(Accept=asked).http("GET", "/tasks/t")).content_type == asked


async def test_the_extended_card_of_0_2_is_a_plain_document_on_both_sides(world):
    agent, caller = await world.pair("0.3")
    agent.set_card(card("0.2", supportsAuthenticatedExtendedCard=True))

    async def extended(request):
        return SECURED_0_3 if "Authorization" in request.headers else web.Response(status=401)

    agent.pages["/agent/authenticatedExtendedCard"] = extended
    assert (await caller.post("GetExtendedAgentCard")).status == 401
    caller = caller.having(Authorization="Bearer ann")
    assert len((await caller.result("GetExtendedAgentCard"))["securityRequirements"]) == 3
    response = await caller.http("GET", "/agent/authenticatedExtendedCard")
    assert json.loads(response.body)["security"] == SECURED_0_3["security"]
    assert response.headers["Cache-Control"] == "no-store"
