import json

import pytest
from aiohttp import web

from a2a_bridge.agent import agent as agent_module

from ..support.agents import refusing
from ..support.cards import card
from ..support.process import free_port
from ..support.wire import V01, V03, V10

NEW_NAME, OLD_NAME = "/.well-known/agent-card.json", "/.well-known/agent.json"
DONE = {"task": V10.task()}


async def old_agent(world, endpoint="/"):
    agent = await world.agent("0.3")
    agent.endpoint, agent.on["message/send"] = endpoint, V03.task()
    return agent


def send(caller):
    return caller.result("SendMessage", message=V10.message())


@pytest.mark.parametrize(
    ("claimed", "endpoint"),
    [
        ("http://0.0.0.0:7001/", "/"),
        ("https://elsewhere.invalid/rpc", "/rpc"),
        ("localhost:8080", "/"),
        ("localhost:8080/rpc", "/rpc"),
        ("/rpc", "/rpc"),
        ("rpc", "/rpc"),
        ("//elsewhere.invalid//elsewhere.invalid/rpc", "/"),
        ("http://elsewhere.invalid/wrong", "/"),
        ("http://elsewhere.invalid/rpc", "/rpc/"),
        ("http://[broken", "/"),
        (None, "/"),
    ],
)
async def test_only_the_path_of_a_cards_url_is_believed(world, claimed, endpoint):
    agent = await old_agent(world, endpoint)
    agent.set_card(card("0.3", claimed))
    caller = await world.bridge(agent)
    assert await send(caller) == DONE
    served = await caller.card()
    assert {one["url"] for one in served["supportedInterfaces"]} == {served["url"]} == {caller.url}


@pytest.mark.parametrize(
    "claimed", ["http://a/admin", "http://a/x/depot/../../admin", "../../admin"]
)
async def test_the_endpoint_must_lie_under_an_upstream_with_a_path(world, claimed):
    agent = await old_agent(world, "/x/depot")
    agent.set_card(card("0.3", claimed))
    caller = await world.bridge(f"{agent.url}/x/depot")
    assert await send(caller) == DONE
    assert not [request for request in agent.requests if "admin" in request.raw_path]
    assert "depot" not in json.dumps(await caller.card())


@pytest.mark.parametrize("base", ["", "/arn%3Aa%2F1"])
async def test_escapes_in_the_agents_path_and_query_stay_as_written(world, base):
    agent = await old_agent(world)
    agent.set_card(card("0.3", "http://a/arn%3Aa%2F1/rpc?code=x%3D%2F"))
    agent.pages["/arn%3Aa%2F1/rpc"] = agent.answer
    assert await send(await world.bridge(agent.url + base)) == DONE
    assert agent.requests[-1].raw_path == "/arn%3Aa%2F1/rpc?code=x%3D%2F"


async def test_the_search_for_a_card_goes_on_past_any_refusal(world):
    agent = await old_agent(world, "/x")
    agent.pages = {
        f"/x{NEW_NAME}": web.Response(status=405),
        f"/x{OLD_NAME}": web.Response(text="<html>"),
        OLD_NAME: card("0.3"),
    }
    caller = await world.bridge(f"{agent.url}/x")
    assert (await caller.card())["name"] == (await caller.card("agent.json"))["name"] == "Ledger"


@pytest.mark.parametrize("status", [401, 403, 429, 503])
@pytest.mark.parametrize(("claimed", "served"), [("http://a/x/rpc", 200), ("http://a/other", 502)])
async def test_a_neighbours_card_does_not_stand_in_for_one_that_is_withheld(
    world, status, claimed, served
):
    async def withhold(_):
        return web.Response(status=status)

    agent = await old_agent(world, "/x")
    agent.pages = {f"/x{NEW_NAME}": withhold, NEW_NAME: card("0.3", claimed)}
    caller = await world.bridge(f"{agent.url}/x")
    assert (await caller.http("GET", NEW_NAME)).status == (
        status if served != 200 and status < 500 else served
    )
    assert await send(caller) == DONE


async def test_a_cards_redirect_is_followed_on_the_same_origin_only(world):
    agent, other = await old_agent(world), await world.agent("0.3")
    agent.pages = {
        NEW_NAME: web.Response(status=302, headers={"Location": other.url + NEW_NAME}),
        OLD_NAME: web.Response(status=301, headers={"Location": "/card"}),
        "/card": card("0.3", name="Moved"),
    }
    assert (await (await world.bridge(agent)).card())["name"] == "Moved"
    assert other.requests == []


@pytest.mark.parametrize(("claims", "speaks"), [("0.3", "1.0"), ("1.0", "0.3"), ("0.1", "1.0")])
async def test_a_read_corrects_a_card_that_misstates_the_version(world, claims, speaks):
    agent = await world.agent(speaks)
    method, reply = {"1.0": ("SendMessage", DONE), "0.3": ("message/send", V03.task())}[speaks]
    agent.on[method] = reply
    agent.set_card(card(claims))
    assert await send(await world.bridge(agent)) == DONE
    assert [name for name, _, _ in agent.calls if "send" in name.lower()] == [method]


@pytest.mark.parametrize(
    ("push_method", "send_method"),
    [
        ("tasks/pushNotification/get", "tasks/send"),
        ("tasks/pushNotificationConfig/get", "message/send"),
    ],
)
@pytest.mark.parametrize("marks", [{}, {"authentication": {"schemes": []}}])
async def test_a_card_with_no_version_is_told_by_its_push_method(
    world, marks, push_method, send_method
):
    agent = await world.agent("0.3")
    agent.set_card(card("0.3", protocolVersion=None, **marks))
    agent.on |= {push_method: refusing(-32003), send_method: V03.task()}
    assert await send(await world.bridge(agent)) == DONE


async def test_a_0_1_agent_that_can_only_send_and_get_is_found_at_its_first_message(world):
    agent = await world.agent("0.1")
    agent.set_card(card("0.3", protocolVersion=None))
    agent.on["tasks/send"] = {"id": "t", "sessionId": "c", "status": {"state": "completed"}}
    assert await send(await world.bridge(agent)) == DONE
    assert [params["message"]["parts"] for params in agent.got("tasks/send")] == [
        V01.message()["parts"]
    ]


async def test_one_refused_message_does_not_make_a_0_3_agent_a_0_1_one(world):
    agent, caller = await world.pair("0.3")
    assert (await caller.error("SendMessage", message=V10.message()))["code"] == -32601
    assert agent.got("tasks/send") == []


async def test_a_guarded_agent_is_probed_again_with_a_callers_credentials(world):
    agent = await world.agent("1.0")
    agent.set_card(card("0.3"))
    agent.on["SendMessage"] = DONE

    async def guard(request):
        if "Authorization" not in request.headers:
            return web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})
        return await agent.answer(request)

    agent.pages["/"] = guard
    caller = await world.bridge(agent)
    refused = await caller.post("SendMessage", {"message": V10.message()})
    assert (refused.status, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert await send(caller.having(Authorization="Bearer ann")) == DONE
    assert not [
        one for one in agent.requests if one.method == "GET" and "Authorization" in one.headers
    ]


async def test_the_bridge_starts_before_its_agent(world):
    port = free_port()
    caller = await world.bridge(f"http://127.0.0.1:{port}")
    assert (await caller.post("GetTask", {"id": "t"})).status == 502
    assert (await caller.http("GET", NEW_NAME)).status == 502
    (await world.agent("0.3", port)).tasks["t"] = V03.task()
    assert await caller.result("GetTask", id="t") == V10.task()


async def test_an_agent_is_followed_through_an_upgrade_with_no_failed_call(world):
    agent = await old_agent(world)
    caller = await world.bridge(agent)
    await send(caller)
    agent.on = {"GetTask": refusing(-32001), "SendMessage": DONE}
    agent.set_card(card("1.0", name="Upgraded"))
    assert await caller.result("message/send", message=V03.message()) == V03.task()
    assert len(agent.got("SendMessage")) == 1
    assert (await caller.card())["name"] == "Upgraded"


async def test_doubt_is_rationed(world):
    agent, caller = await world.pair("0.3")
    for _ in range(5):
        assert (await caller.error("CancelTask", id="t"))["code"] == -32601
    assert len([request for request in agent.requests if request.method == "GET"]) == 2


async def test_a_message_is_not_sent_again_when_a_later_read_finds_the_agent_changed(world):
    agent, caller = await world.pair("0.3")

    def accept_and_upgrade(_):
        agent.on = {"GetTask": refusing(-32001), "SendMessage": DONE}
        return V03.task("working")

    agent.on["message/send"] = accept_and_upgrade
    assert await send(caller) == {"task": V10.task("working")}
    assert agent.got("SendMessage") == []


async def test_a_pinned_agent_needs_no_card_and_gets_no_probe(world):
    agent = await old_agent(world, "/rpc")
    agent.pages = {}
    caller = await world.bridge(agent, agent={"version": "0.3", "endpoint": "/rpc"})
    assert await send(caller) == DONE
    assert [name for name, _, _ in agent.calls] == ["message/send"]


async def test_a_pinned_endpoint_has_the_binding_that_the_card_gives_it(world):
    agent, caller = await world.pair("1.0", agent={"version": "1.0", "endpoint": "/rest"})
    cards = card("1.0", "http://a/rpc"), card("1.0", "http://a/rest/", "HTTP+JSON")
    agent.set_card(
        card("1.0", supportedInterfaces=[one["supportedInterfaces"][0] for one in cards])
    )
    agent.pages["/rest/tasks/t"] = V10.task()
    assert await caller.result("tasks/get", id="t") == V03.task()


async def test_the_card_is_served_though_no_probe_succeeds(world):
    agent, caller = await world.pair("0.3")
    agent.endpoint = "/nowhere"
    assert (await caller.card())["name"] == "Ledger"


async def test_a_changed_card_is_noticed_and_the_last_one_outlives_the_agents(world, monkeypatch):
    monkeypatch.setattr(agent_module, "CARD_SECONDS", 0)
    agent, caller = await world.pair("0.3")
    await caller.card()
    agent.set_card(card("0.3", name="Renamed"))
    assert (await caller.card())["name"] == "Renamed"
    agent.pages = {}
    assert (await caller.card())["name"] == "Renamed"


async def test_the_bridge_sends_the_tenant_that_an_older_caller_cannot(world):
    agent, caller = await world.pair("1.0")
    interface = card("1.0")["supportedInterfaces"][0] | {"tenant": "acme"}
    agent.set_card(card("1.0", supportedInterfaces=[interface]))
    agent.tasks["t"] = V10.task()
    assert await caller.result("tasks/get", id="t") == V03.task()
    assert agent.got("GetTask")[-1] == {"id": "t", "tenant": "acme"}
    assert (await caller.card())["supportedInterfaces"][0]["tenant"] == "acme"


async def test_an_oauth_card_with_no_caller_header_is_warned_of(world, logs):
    agent, caller = await world.pair("0.3")
    agent.set_card(card("0.3", securitySchemes={"id": {"type": "oauth2", "flows": {}}}))
    await caller.card()
    assert [line["route"] for line in logs if "takes OAuth tokens" in line["event"]] == ["r"]
