import pytest
from aiohttp import web

from ..support.wire import V03
from .conftest import bearing, listed, made_task, send, status

CARD = "/.well-known/agent-card.json"
KEYS = {"crm": ["old-key-of-crm", "new-key-of-crm"], "ann": "key-of-ann"}


@pytest.fixture
async def caller(world, agent):
    return await world.bridge(agent, auth={"api_keys": KEYS})


@pytest.mark.parametrize("key", ["", "ann", "key-of-an", "KEY-OF-ANN", "key-of-ann2", "kéy"])
async def test_a_wrong_key_is_challenged(caller, agent, key):
    response = await send(caller.having(X_API_Key=key))

    assert response.status == 401
    assert response.headers["WWW-Authenticate"] == 'ApiKey realm="r", header="X-API-Key"'
    assert agent.requests == []


async def test_the_caller_is_the_name_and_not_the_key(caller):
    task = await made_task(caller.having(X_API_Key="old-key-of-crm"))

    assert await listed(caller.having(x_api_key="new-key-of-crm")) == [task]
    assert await listed(caller.having(X_API_Key="key-of-ann")) == []


async def test_the_key_never_reaches_the_agent_but_other_credentials_do(caller, agent):
    async def private_card(request):
        return card if request.headers.get("Authorization") else web.Response(status=401)

    card, ann = agent.pages[CARD], bearing(caller.having(X_API_Key="key-of-ann"), "its-own")
    agent.pages[CARD] = private_card

    await ann.card()
    await ann.having(X_API_Key="key-of-nobody").card()
    await made_task(ann)
    await ann.result("message/send", message=V03.message())
    await listed(ann)

    assert not any("key-of" in str(request.headers) for request in agent.requests)
    assert {one["Authorization"] for one in agent.headers_of("message/send")} == {"Bearer its-own"}


async def test_a_key_can_be_a_bearer_token_beside_jwts(world, agent, issuer):
    auth = {"api_keys": KEYS, "api_key_header": "authorization"}
    caller = await world.bridge(agent, auth=auth | {"jwt": issuer.jwt | {"forward": True}})

    assert await status(bearing(caller, "key-of-ann")) == 200
    assert await status(bearing(caller, token := issuer.token())) == 200
    assert await status(bearing(caller, "key-of-nobody")) == 401

    shown = [headers.get("Authorization") for headers in agent.headers_of("message/send")]
    assert shown == [None, f"Bearer {token}"]


async def test_a_key_does_not_take_an_unverified_token_to_the_agent(world, agent, issuer):
    auth = {"api_keys": KEYS, "jwt": issuer.jwt | {"forward": True}}
    ann = (await world.bridge(agent, auth=auth)).having(X_API_Key="key-of-ann")

    await made_task(bearing(ann, issuer.token(aud="other")))

    assert "Authorization" not in agent.headers_of("message/send")[0]


async def test_a_key_and_a_token_with_one_name_are_two_callers(world, agent, issuer):
    caller = await world.bridge(agent, auth={"api_keys": KEYS, "jwt": issuer.jwt})

    await made_task(caller.having(X_API_Key="key-of-ann"))

    assert await listed(bearing(caller, issuer.token(sub="ann"))) == []
    challenge = (await send(caller)).headers["WWW-Authenticate"]
    assert challenge == 'Bearer realm="r", ApiKey realm="r", header="X-API-Key"'
