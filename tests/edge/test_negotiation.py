"""Which version and binding a request is taken for, and what is no request at all."""

import json

import pytest
from aiohttp import web

from ..support.wire import V03, V10


@pytest.fixture
async def old(world):
    agent, caller = await world.pair("0.3")
    agent.tasks["t"] = agent.on["message/send"] = V03.task()
    return agent, caller


@pytest.mark.parametrize(
    ("method", "stated", "expected"),
    [
        *(("GetTask", stated, V10.task()) for stated in ("", "1.0", "1.0.1", "1", " 1.0")),
        *(("tasks/get", stated, V03.task()) for stated in ("", "0.3", "0.3.0", "0.2")),
    ],
)
async def test_the_header_decides_and_else_the_method(old, method, stated, expected):
    _, caller = old
    assert await caller.having(A2A_Version=stated).result(method, id="t") == expected


@pytest.mark.parametrize(
    ("method", "stated"),
    [
        ("GetTask", "0.3"),
        ("GetTask", "2.0"),
        ("GetTask", "2.1"),
        ("tasks/get", "1.0"),
        ("x/y", "9"),
    ],
)
async def test_a_version_that_is_unknown_or_contradicts_the_method_is_refused(old, method, stated):
    _, caller = old
    assert (await caller.having(A2A_Version=stated).error(method, id="t"))["code"] == -32009
    reply = await caller.post(method, {"id": "t"}, path=f"?a2a-version={stated}")
    assert json.loads(reply.body)["error"]["code"] == -32009


async def test_a_route_offers_only_its_versions(world):
    _, caller = await world.pair("0.3", versions=["1.0"])
    assert "speaks 1.0" in (await caller.error("message/send", message=V03.message()))["message"]
    assert (await caller.http("GET", "/v1/tasks/t")).status == 400
    card = await caller.card()
    assert "url" not in card
    assert {one["protocolVersion"] for one in card["supportedInterfaces"]} == {"1.0"}


async def test_a_1_0_agent_is_told_the_version_that_a_hop_dropped(world):
    agent, caller = await world.pair("1.0")
    agent.tasks["t"] = V10.task()
    assert await caller.result("GetTask", id="t") == V10.task()
    assert agent.headers_of("GetTask")[-1]["A2A-Version"] == "1.0"


@pytest.mark.parametrize(
    "path", ["", "/", "//", "/v1/message:stream", "/message:send/", "/tasks/x:cancel"]
)
async def test_an_envelope_is_recognised_on_any_post_path(old, path):
    agent, caller = old
    message = V03.message(
        contextId="made-up", metadata={"vendor.example/Chat_History": [{"A": None}]}
    )
    response = await caller.post("message/send", {"message": message}, path=path)
    assert json.loads(response.body) == {"jsonrpc": "2.0", "id": "r1", "result": V03.task()}
    assert agent.got("message/send") == [{"message": message}]


@pytest.mark.parametrize(
    ("body", "code", "call_id"),
    [
        ("{", -32700, None),
        ("", -32700, None),
        ("[]", -32600, None),
        ('{"jsonrpc":"2.0","id":{},"method":"GetTask"}', -32600, None),
        ('{"jsonrpc":"1.0","id":3,"method":"GetTask"}', -32600, 3),
        ('{"jsonrpc":"2.0","id":3}', -32600, 3),
        ('{"jsonrpc":"2.0","method":"GetTask"}', -32602, None),
        ('{"jsonrpc":"2.0","id":3,"method":"GetTask","params":[1]}', -32602, 3),
        (r'{"jsonrpc":"2.0","id":3,"method":"GetTask","params":{"id":"\ud83d"}}', -32602, 3),
        (f'{{"jsonrpc":"2.0","id":{2**70},"method":"GetTask"}}', -32602, 2**70),
    ],
)
async def test_a_bad_envelope_gets_its_error(old, body, code, call_id):
    response = await old[1].http("POST", data=body, headers={"Content-Type": "application/json"})
    reply = json.loads(response.body)
    assert (response.status, reply["error"]["code"], reply["id"]) == (200, code, call_id)


async def test_a_body_that_is_not_json_and_does_not_claim_to_be(old):
    _, caller = old
    assert json.loads((await caller.http("POST", data="hello")).body)["error"]["code"] == -32005
    assert (await caller.http("POST", "/message:send", data="hello")).status == 415


async def test_an_extensions_method_goes_to_the_agent_unchanged(old):
    agent, caller = old
    agent.on["vendor/text"] = lambda _: web.Response(text="plain")
    assert (await caller.post("vendor/text")).body == b"plain"
    agent.on["vendor/ping"] = lambda params: params
    assert await caller.having(A2A_Version="1.0").result("vendor/ping", kind="x", n=1.5) == {
        "kind": "x",
        "n": 1.5,
    }


@pytest.mark.parametrize(
    "path", ["/admin", "/tasks/t/../../admin", "x", "/../healthz/x", "/tasks/a/b/c"]
)
@pytest.mark.parametrize("verb", ["GET", "POST"])
async def test_no_other_path_reaches_the_agent(old, verb, path):
    agent, caller = old
    assert (await caller.http(verb, path, json={"jsonrpc": "2.0", "method": "x"})).status == 404
    assert agent.requests == []


async def test_the_longest_prefix_wins(world):
    agents = {path: await world.agent("0.3") for path in ("/", "/r", "/r/deep")}
    routes = [
        {"name": f"n{len(path)}", "path": path, "upstream": one.url} for path, one in agents.items()
    ]
    origin = (await world.bridge(None, {"routes": routes})).url.removesuffix("/r")
    for path, agent in agents.items():
        agent.tasks["t"] = V03.task(contextId=path)
        assert (await world.caller(origin + path).result("GetTask", id="t"))["contextId"] == path
