"""The bridge's own credentials, in front of an agent that checks them on every request."""

import asyncio
import json

import pytest
from aiohttp import web

from a2a_bridge.agent.buffers import BUFFERS
from a2a_bridge.agent.tokens import PAUSE_SECONDS

from ..support.agents import answering, streaming
from ..support.cards import SECURED_0_3
from ..support.wire import V03, V10
from ..support.world import eventually
from .conftest import bearing, listed, made_task, send, status, statuses


class Guard:
    """Stands before an agent, and lets in the tokens for which `accepts` is true."""

    def __init__(self, agent):
        self.accepts = lambda token: token.startswith("granted-")
        self.refusal = lambda token: web.Response(status=401, text=f"{token} is no good")
        self.shown = []
        self._agent = agent

    async def handle(self, request):
        self.shown.append(token := request.headers.get("Authorization", "").removeprefix("Bearer "))
        await request.read()
        return await self._agent.handle(request) if self.accepts(token) else self.refusal(token)

    def revoke(self, revoked):
        self.accepts = lambda token: token != revoked


@pytest.fixture
async def guard(world, agent):
    return await world.host(Guard(agent))


@pytest.fixture
async def caller(world, guard, issuer, clock):
    return await world.bridge(guard, agent={"oauth": issuer.oauth | {"scope": ["read", "write"]}})


async def test_one_token_serves_discovery_the_card_calls_and_own_reads(caller, guard, issuer):
    ann = bearing(caller, "anns-own")

    assert await statuses([ann] * 20) == {200}
    await ann.card()
    assert len(await listed(ann)) == 20

    assert set(guard.shown) == set(issuer.granted)
    assert issuer.forms == [{"grant_type": "client_credentials", "scope": "read write"}]


async def test_routes_with_the_same_client_share_a_token(world, guard, issuer):
    routes = [{"name": f"r{n}", "upstream": guard.url} for n in range(3)]
    routes[2]["agent"] = {"oauth": {"scope": "more"}}
    settings = {"defaults": {"agent": {"oauth": issuer.oauth}}, "routes": routes}
    url = (await world.bridge(guard, settings)).url

    assert await statuses(world.caller(f"{url}{n}") for n in range(3)) == {200}
    assert len(issuer.granted) == 2


async def test_a_token_is_renewed_early_and_no_call_waits(caller, guard, issuer, clock):
    assert await status(caller) == 200
    issuer.open.clear()
    clock.ahead += 3000

    assert await statuses([caller] * 5) == {200}

    issuer.open.set()
    async with asyncio.timeout(10):
        while guard.shown[-1] == issuer.granted[0]:
            assert await status(caller) == 200
    assert len(issuer.granted) == 2


async def test_a_token_outlasts_its_issuer_until_it_expires(caller, guard, issuer, clock):
    issuer.grant["expires_in"] = "3600"
    assert await status(caller) == 200
    issuer.go_down()

    clock.ahead += 3000
    assert await status(caller) == 200
    clock.ahead += 600
    asked = len(guard.shown)
    response = await send(caller)
    assert (response.status, len(guard.shown)) == (502, asked)
    assert b"agent.oauth" in response.body

    issuer.answer = None
    clock.ahead += PAUSE_SECONDS
    assert await status(caller) == 200


async def test_each_refused_token_is_renewed_once_for_all_calls(caller, guard, agent, issuer):
    assert await status(caller) == 200

    for granted in (2, 3):
        guard.revoke(issuer.granted[-1])
        assert await statuses([caller] * 10) == {200}
        assert len(issuer.granted) == granted

    assert len(agent.got("message/send")) == 21


async def test_a_stream_and_a_large_message_are_sent_again_too(caller, guard, agent, issuer):
    agent.on["message/stream"] = streaming(V03.task())
    assert await status(caller) == 200

    guard.revoke(issuer.granted[-1])
    assert len(await caller.events("SendStreamingMessage", message=V10.message())) == 1
    guard.revoke(issuer.granted[-1])
    await caller.result("message/send", message=(large := V03.message("x" * 2**21)))

    assert agent.got("message/send")[-1]["message"] == large
    await eventually(lambda: BUFFERS.used == 0)


async def test_the_go_sdks_refusal_under_http_200_counts(caller, guard, issuer):
    error = {"jsonrpc": "2.0", "id": 1, "error": {"code": -31401, "message": "unauthenticated"}}
    guard.refusal = lambda _: web.json_response(error)
    assert await status(caller) == 200

    guard.revoke(issuer.granted[-1])

    assert await made_task(caller)


async def test_so_does_its_refusal_in_a_streams_first_event(caller, guard, agent, issuer):
    error = {"jsonrpc": "2.0", "id": 1, "error": {"code": -31401, "message": "unauthenticated"}}
    event = f"data: {json.dumps(error)}\n\n"
    guard.refusal = lambda _: web.Response(text=event, content_type="text/event-stream")
    agent.on["message/stream"] = streaming(V03.task())
    assert await status(caller) == 200

    guard.revoke(issuer.granted[-1])

    [first] = await caller.events("SendStreamingMessage", message=V10.message())
    assert first["task"]["status"]["state"] == "TASK_STATE_COMPLETED"


@pytest.mark.parametrize("is_found_first", [True, False])
async def test_an_agent_that_refuses_every_token_gives_502(
    caller, guard, issuer, clock, is_found_first
):
    if is_found_first:
        assert await status(caller) == 200
    guard.accepts, began = lambda _: False, clock()

    for method, message in [("SendMessage", V10.message()), ("message/send", V03.message())] * 10:
        response = await caller.post(method, {"message": message})

        assert (response.status, "WWW-Authenticate" in response.headers) == (502, False)
        error = json.loads(response.body)["error"]
        assert error["message"] == "The agent refuses the bridge's own credentials"
        assert b"granted-" not in response.body
    assert 2 <= len(issuer.granted) <= 2 + (clock() - began) // PAUSE_SECONDS


async def test_a_403_is_the_agents_verdict_and_passes(caller, guard, issuer):
    assert await status(caller) == 200
    guard.accepts, guard.refusal = lambda _: False, lambda _: web.Response(status=403)

    assert await status(caller) == 403
    assert len(issuer.granted) == 1


async def test_the_secret_goes_in_the_form_where_the_issuer_insists(caller, issuer, clock):
    issuer.takes_basic = False

    assert await status(caller) == 200
    clock.ahead += 3600
    assert await status(caller) == 200

    assert ["client_secret" in form for form in issuer.forms] == [False, True, True]


@pytest.mark.parametrize(
    "grant",
    [{"access_token": "a\r\nX-Evil: 1"}, {"access_token": 7}, {"token_type": "DPoP"}],
    ids=["two lines", "a number", "not bearer"],
)
async def test_a_grant_with_no_usable_token_gives_502(caller, guard, issuer, logs, grant):
    issuer.grant |= grant

    assert await status(caller) == 502

    assert guard.shown == []
    assert any("no bearer token" in line.get("cause", "") for line in logs)


@pytest.mark.parametrize(
    "text", [b"granted-2", b"granted-2\r\n", b"\xef\xbb\xbfgranted-2\n", b" Bearer granted-2 "]
)
async def test_a_token_file_is_read_again_when_it_changes(world, guard, tmp_path, text):
    (path := tmp_path / "token").write_text("granted-1")
    caller = await world.bridge(guard, agent={"token_file": path})
    assert (await status(caller), set(guard.shown)) == (200, {"granted-1"})

    for half_done in (path.unlink, path.touch):
        half_done()
        assert (await status(caller), guard.shown[-1]) == (200, "granted-1")
    path.write_bytes(text)

    assert (await status(caller), guard.shown[-1]) == (200, "granted-2")


async def test_a_refused_token_file_is_read_once_more_and_then_gives_502(world, guard, tmp_path):
    def refuse_and_renew(_):
        path.write_text("granted-2")
        return web.Response(status=401)

    (path := tmp_path / "token").write_text("granted-1")
    caller = await world.bridge(guard, agent={"token_file": path})
    assert await status(caller) == 200
    guard.refusal, guard.shown = refuse_and_renew, []

    guard.revoke("granted-1")
    assert await status(caller) == 200
    guard.revoke("granted-2")
    assert await status(caller) == 502

    assert guard.shown == ["granted-1", "granted-2", "granted-2"]


async def test_a_token_file_with_no_token_gives_502(world, guard, tmp_path):
    (path := tmp_path / "token").write_text('{"token": "granted-1"}')

    response = await send(await world.bridge(guard, agent={"token_file": path}))

    assert (response.status, b"agent.token_file" in response.body) == (502, True)


@pytest.mark.parametrize(
    ("lent", "own", "challenge", "expected"),
    [
        ("Authorization", {}, "Bearer", 502),
        ("Authorization", {"Authorization": "Bearer own"}, "Bearer", 502),
        ("X-API-Key", {}, "", 502),
        ("X-API-Key", {}, "Bearer", 401),
        ("X-API-Key", {"Authorization": "Bearer own"}, "", 401),
        ("X-Team", {}, "", 401),
    ],
)
async def test_a_401_passes_on_only_if_the_caller_might_mend_it(
    world, guard, lent, own, challenge, expected
):
    guard.accepts = lambda _: True
    caller = (await world.bridge(guard, agent={"headers": {lent: "fixed"}})).having(**own)
    assert await status(caller) == 200

    guard.accepts = lambda _: False
    guard.refusal = lambda _: web.Response(status=401, headers={"WWW-Authenticate": challenge})

    assert await status(caller) == expected


@pytest.mark.parametrize(
    ("security", "expected"),
    [([{"bearer": [], "key": []}], 401), ([{"bearer": []}, {"key": []}], 502)],
    ids=["both", "either"],
)
async def test_a_401_passes_on_where_the_card_also_wants_the_callers_key(
    caller, guard, agent, security, expected
):
    agent.set_card(SECURED_0_3 | {"security": security})
    assert await status(caller) == 200

    guard.accepts = lambda _: False

    assert await status(caller) == expected


async def test_credentials_that_do_not_open_the_card_still_make_calls(caller, agent):
    agent.set_card(answering(401, {}))

    assert await status(caller) == 200
    assert (await caller.http("GET", "/.well-known/agent-card.json")).status == 502


async def test_the_card_outlasts_a_refusal_of_the_bridge(caller, guard, monkeypatch):
    monkeypatch.setattr("a2a_bridge.agent.agent.CARD_SECONDS", 0)
    served = await caller.card()

    guard.accepts, guard.shown = lambda _: False, []

    assert await caller.card() == served
    assert guard.shown


async def test_every_instance_gets_the_one_token(world, agent, issuer):
    guards = [await world.host(Guard(agent)) for _ in range(2)]
    caller = await world.bridge([one.url for one in guards], agent={"oauth": issuer.oauth})

    assert await statuses([caller] * 10) == {200}

    assert [set(one.shown) for one in guards] == [set(issuer.granted)] * 2
    assert len(issuer.granted) == 1
