"""Who a caller is taken to be, and what the agent is told of that."""

import pytest

from ..support.cards import SECURED_0_3
from ..support.wire import V03
from .conftest import bearing, listed, made_task, status

TELL = {"caller_header": "X-Caller"}
BEHIND_PROXY = {"trusted_proxies": ["127.0.0.1"]}


def names_told(agent, method="message/send"):
    return [
        [text for name, text in headers.items() if "caller" in name.lower()]
        for headers in agent.headers_of(method)
    ]


@pytest.mark.parametrize(
    "forgery", [{}, {"X-Caller": "root"}, {"x_caller": "root"}, {"Connection": "X-Caller"}]
)
async def test_the_agent_is_told_the_verified_name_and_no_other(world, agent, issuer, forgery):
    caller = await world.bridge(agent, auth={"jwt": issuer.jwt}, agent=TELL)
    ann = bearing(caller, issuer.token())
    ann.headers |= forgery

    await made_task(ann)
    await ann.result("message/send", message=V03.message())
    await listed(ann)

    assert names_told(agent) == [["ann"], ["ann"]]
    assert names_told(agent, "tasks/get")[-1] == ["ann"]
    assert not any("root" in str(request.headers) for request in agent.requests)


async def test_a_caller_that_is_not_verified_cannot_name_itself(world, agent):
    caller = await world.bridge(agent, auth="none", caller_header="X-User", agent=TELL)

    await made_task(bearing(caller, "own").having(X_Caller="root", X_User="root"))

    assert names_told(agent) == [[]]


@pytest.mark.parametrize("settings", [{}, BEHIND_PROXY])
async def test_what_only_a_proxy_may_say_cannot_be_spelled_with_underscores(world, agent, settings):
    caller = await world.bridge(agent, settings, caller_header="X-User")
    caller.headers |= {"X_User": "root", "x_forwarded_for": "root", "X_Note": "kept"}

    await made_task(caller)

    [headers] = agent.headers_of("message/send")
    assert ("root" in str(headers), headers["X_Note"]) == (False, "kept")


async def test_a_name_stays_distinct_in_ascii(world, agent, issuer):
    caller = await world.bridge(agent, auth={"jwt": issuer.jwt}, agent=TELL)

    for name in ("Zoë Ng", "Zo%C3%AB Ng", "auth0|a@b.example"):
        await made_task(bearing(caller, issuer.token(sub=name)))

    assert names_told(agent) == [["Zo%C3%AB Ng"], ["Zo%25C3%25AB Ng"], ["auth0|a@b.example"]]


async def test_a_gateway_with_a_key_names_its_users(world, agent):
    route = {"auth": {"api_keys": {"gateway": "k1"}}, "caller_header": "X-User", "agent": TELL}
    ann = (await world.bridge(agent, BEHIND_PROXY, **route)).having(X_User="ann")

    assert await status(ann) == 401
    assert await status(ann.having(X_API_Key="k1")) == 200
    assert names_told(agent) == [["ann"]]


async def test_what_only_caller_header_guards_is_not_lent_to_the_unnamed(world, agent):
    # The application is served on loopback all the same: `listen` belongs to the serve command.
    settings = BEHIND_PROXY | {"listen": "192.0.2.1:80"}
    route = {"caller_header": "X-User", "agent": {"headers": {"Authorization": "Bearer lent"}}}
    caller = await world.bridge(agent, settings, **route)

    assert await status(caller) == 403
    assert agent.requests == []
    assert await status(caller.having(X_User="ann")) == 200


@pytest.mark.parametrize("sign", ["the token", "the card"])
async def test_no_list_is_passed_off_as_whole_where_tokens_rotate(world, agent, issuer, sign):
    if sign == "the card":
        agent.set_card(SECURED_0_3)
    ann = bearing(await world.bridge(agent), issuer.token() if sign == "the token" else "opaque")
    await made_task(ann)

    error = await ann.error("ListTasks")

    assert error["code"] == -32004
    assert "auth.jwt" in error["message"] and "caller_header" in error["message"]


async def test_a_steady_key_is_listed_on_a_card_that_also_names_oauth(world, agent):
    agent.set_card(SECURED_0_3)
    ann = (await world.bridge(agent)).having(X_Key="steady")

    assert [await made_task(ann)] == await listed(ann)


async def test_a_gateways_name_makes_a_rotating_token_listable(world, agent, issuer):
    ann = (await world.bridge(agent, BEHIND_PROXY, caller_header="X-User")).having(X_User="ann")

    task = await made_task(bearing(ann, issuer.token()))

    assert await listed(bearing(ann, issuer.token())) == [task]


async def test_an_agent_that_lists_for_itself_is_left_to_it(world, issuer):
    agent, caller = await world.pair("1.0")
    agent.on["ListTasks"] = {"tasks": [], "nextPageToken": "", "pageSize": 0, "totalSize": 0}

    assert await listed(bearing(caller, issuer.token())) == []
