"""How the bridge follows an issuer's keys, and what it does while the issuer is down."""

import asyncio

import pytest
from aiohttp import web

from a2a_bridge.callers.issuer_keys import FRESH_SECONDS, REFETCH_SECONDS, RETRY_SECONDS

from ..support.issuer import new_key
from ..support.process import free_port
from ..support.world import eventually
from .conftest import bearing, send, status, statuses


@pytest.fixture
async def caller(world, agent, issuer, clock):
    return await world.bridge(agent, auth={"jwt": issuer.jwt})


@pytest.fixture
async def ann(caller, issuer):
    """A caller whose token has been accepted once."""
    ann = bearing(caller, issuer.token())
    assert await status(ann) == 200
    return ann


async def test_fifty_routes_and_many_calls_share_one_fetch(world, agent, issuer):
    routes = [
        {"name": f"r{n}", "upstream": agent.url, "auth": {"jwt": {"audience": f"a{n}"}}}
        for n in range(50)
    ]
    settings = {"defaults": {"auth": {"jwt": issuer.jwt}}, "routes": routes}
    url = (await world.bridge(agent, settings)).url

    callers = [bearing(world.caller(f"{url}{n}"), issuer.token(aud=f"a{n}")) for n in range(50)]

    assert await statuses(callers) == {200}
    assert issuer.key_fetches == 1


@pytest.mark.parametrize("keeps_id", [False, True])
async def test_a_rotated_key_works_at_once_and_the_old_one_ends(caller, ann, issuer, keeps_id):
    issuer.keys = [new_key(kid=issuer.keys[0].kid) if keeps_id else new_key()]

    assert await statuses(bearing(caller, issuer.token()) for _ in range(10)) == {200}
    assert issuer.key_fetches == 2
    assert await status(ann) == 401


async def test_a_stray_token_does_not_hold_up_a_rotation(caller, ann, issuer):
    assert await status(bearing(caller, issuer.token(new_key()))) == 401

    issuer.keys.append(new_key())

    assert await status(bearing(caller, issuer.token())) == 200


async def test_unknown_keys_cause_fetches_at_a_bounded_rate(caller, ann, issuer, clock):
    began = clock()
    for _ in range(40):
        assert await status(bearing(caller, issuer.token(new_key()))) == 401
    assert issuer.key_fetches <= 3 + (clock() - began) // REFETCH_SECONDS

    issuer.keys.append(new_key())
    clock.ahead += REFETCH_SECONDS

    assert await status(bearing(caller, issuer.token())) == 200


async def test_stale_keys_serve_while_new_ones_are_fetched(ann, issuer, clock):
    issuer.keys = [new_key()]
    issuer.open.clear()
    clock.ahead += FRESH_SECONDS

    assert await status(ann) == 200

    issuer.open.set()
    async with asyncio.timeout(10):
        while await status(ann) != 401:
            pass


async def test_a_withdrawn_key_does_not_open_a_route_that_has_been_idle(ann, issuer, clock):
    issuer.keys = [new_key()]
    clock.ahead += 2 * FRESH_SECONDS

    assert await status(ann) == 401


async def test_known_keys_go_on_working_while_the_issuer_is_down(caller, ann, issuer, clock):
    forged = issuer.token(new_key(kid=issuer.keys[0].kid))
    issuer.go_down()
    clock.ahead += 100 * FRESH_SECONDS

    assert await status(ann) == 200
    assert await status(bearing(caller, issuer.token(sub="bob"))) == 200
    assert await status(bearing(caller, forged)) == 401
    assert await status(bearing(caller, issuer.token(new_key()))) == 503


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda: web.Response(status=500), "answers HTTP 500"),
        (lambda: web.Response(status=401), "answers HTTP 401"),
        (lambda: web.Response(status=302, headers={"Location": "/keys"}), "answers HTTP 302"),
        (lambda: web.Response(text="<html>"), "names the issuer None"),
        (lambda: web.json_response({"issuer": "https://x.example"}), "'https://x.example'"),
        (lambda: web.Response(body=b" " * 2**21), "more than 1 MiB"),
    ],
    ids=range(6),
)
async def test_an_issuer_that_is_down_gives_503_until_it_is_back(
    caller, agent, issuer, clock, logs, answer, cause
):
    issuer.answer, ann = answer, bearing(caller, issuer.token())

    response = await send(ann)

    assert (response.status, response.headers["Retry-After"]) == (503, "1")
    assert issuer.url.encode() not in response.body
    assert agent.requests == []
    [warning] = [line for line in logs if line["event"] == "cannot fetch an issuer's keys"]
    assert cause in warning["cause"]
    issuer.answer = None
    clock.ahead += RETRY_SECONDS
    assert await status(ann) == 200


async def test_an_issuer_that_is_down_is_not_asked_at_every_call(world, agent, issuer, clock):
    jwt = issuer.jwt | {"jwks_url": f"{issuer.url}/keys"}
    ann = bearing(await world.bridge(agent, auth={"jwt": jwt}), issuer.token())
    issuer.answer, began = lambda: web.json_response({"keys": "none"}), clock()

    assert {await status(ann) for _ in range(30)} == {503}
    assert 1 <= issuer.key_fetches <= 1 + (clock() - began) // RETRY_SECONDS


async def test_an_issuer_that_cannot_be_reached_leaves_keys_and_the_card_working(
    world, agent, issuer
):
    jwt = issuer.jwt | {"jwks_url": f"http://127.0.0.1:{free_port()}/keys"}
    caller = await world.bridge(agent, auth={"jwt": jwt, "api_keys": {"crm": "k1"}})
    ann = bearing(caller, issuer.token())

    assert await status(ann) == 503
    assert await status(caller.having(X_API_Key="k1")) == 200
    assert (await ann.card())["name"] == "Ledger"


async def test_an_issuer_that_never_answers_gives_503(world, agent, issuer, monkeypatch, logs):
    monkeypatch.setattr("a2a_bridge.agent.http.issuers._SECONDS", 0.05)
    caller = await world.bridge(agent, auth={"jwt": issuer.jwt})
    issuer.open.clear()

    assert await status(bearing(caller, issuer.token())) == 503
    assert any("does not answer within" in line.get("cause", "") for line in logs)


async def test_a_caller_who_leaves_does_not_end_the_fetch_for_others(caller, issuer):
    issuer.open.clear()
    leaving, staying = (
        asyncio.create_task(status(bearing(caller, issuer.token()))) for _ in range(2)
    )
    await eventually(lambda: issuer.asked)

    leaving.cancel()
    await asyncio.wait([leaving])
    issuer.open.set()

    assert await staying == 200
