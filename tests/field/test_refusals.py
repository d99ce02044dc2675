"""An agent's refusal is passed on as a refusal, also for a card."""

import json

import pytest
from aiohttp import web

from ..support.agents import refusing
from ..support.cards import card
from ..support.wire import V03, V10

CARD = "/.well-known/agent-card.json"


@pytest.mark.parametrize("status", [400, 402, 409, 451])
@pytest.mark.parametrize(
    ("path", "method"), [("", "SendMessage"), ("", "SendStreamingMessage"), ("/message:send", None)]
)
async def test_any_4xx_passes_with_its_headers_and_terms(pair, status, path, method):
    agent, caller = await pair("0.3")
    agent.on["message/send"] = agent.on["message/stream"] = lambda _: web.json_response(
        {"price": "5"}, status=status, headers={"X-Payment-Required": "terms"}
    )
    params = {"message": V10.message()}

    response = await (
        caller.post(method, params) if method else caller.http("POST", path, json=params)
    )

    assert (response.status, response.headers["X-Payment-Required"]) == (status, "terms")
    assert b'{"price":"5"}' in response.body


@pytest.mark.parametrize(("code", "status"), [(-31401, 401), (-31403, 403)])
async def test_the_go_servers_own_codes_are_denials(pair, code, status):
    agent, caller = await pair("0.3")
    agent.on["message/send"] = refusing(code)

    assert (await caller.post("SendMessage", {"message": V10.message()})).status == status


@pytest.fixture
async def guarded(pair):
    """Its card differs by caller, and alone names its endpoint."""
    agent, caller = await pair("0.3")
    agent.endpoint, agent.on["message/send"] = "/rpc", V03.task()

    async def show_card(request):
        name = request.headers.get("X-Key")
        if name not in ("ann", "bob"):
            return web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})
        return card("0.3", "http://inside/rpc", name=f"For {name}")

    agent.set_card(show_card)
    return caller


async def test_a_guarded_card_is_served_only_to_the_caller_it_was_fetched_for(guarded):
    for name in ("ann", "bob"):
        response = await guarded.having(X_Key=name).http("GET", CARD)
        served = json.loads(response.body)
        assert (served["name"], served["url"]) == (f"For {name}", guarded.url)
        assert response.headers["Cache-Control"] == "private, no-store"
    for stranger in (guarded, guarded.having(X_Key="eve")):
        response = await stranger.http("GET", CARD)
        assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")


async def test_a_call_finds_the_endpoint_in_a_guarded_card_though_a_stranger_came_first(guarded):
    await guarded.having(Authorization="Bearer eve").post("SendMessage", {"message": V10.message()})

    reply = await guarded.having(X_Key="ann").result("SendMessage", message=V10.message())

    assert reply == {"task": V10.task()}


async def test_a_webhook_too_large_to_store_is_refused_by_name(pair):
    _, caller = await pair("0.3")
    config = {"taskId": "t", "id": "x" * 100_000, "url": "http://127.0.0.1:1/"}

    error = await caller.error("CreateTaskPushNotificationConfig", **config)

    assert (error["code"], "must fit in 65536 bytes" in error["message"]) == (-32602, True)
