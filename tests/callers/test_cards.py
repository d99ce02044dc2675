"""What a route's card asks of its callers."""

import pytest

from ..support.cards import BASICS, SECURED_0_3, card

KEYS = {"api_keys": {"crm": "k1"}}
JWT = {"issuer": "https://id.example/", "audience": "agents"}
OWN_KEYS = JWT | {"jwks_url": "https://id.example/keys"}
LENT = {"headers": {"Authorization": "Bearer lent"}}
METADATA = "https://id.example/.well-known/openid-configuration"


async def test_the_card_is_public_and_names_the_schemes_in_every_version(world, agent):
    caller = await world.bridge(agent, auth=KEYS | {"jwt": JWT})

    new, old = await caller.having(A2A_Version="1.0").card(), await caller.card("agent.json")

    assert new["securitySchemes"] == {
        "oidc": {"openIdConnectSecurityScheme": {"openIdConnectUrl": METADATA}},
        "bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer", "bearerFormat": "JWT"}},
        "apiKey": {"apiKeySecurityScheme": {"location": "header", "name": "X-API-Key"}},
    }
    assert new["securityRequirements"] == [
        {"schemes": {name: {}}} for name in new["securitySchemes"]
    ]
    assert old["security"] == [{"oidc": []}, {"bearer": []}, {"apiKey": []}]
    assert old["securitySchemes"]["apiKey"].items() >= {"type": "apiKey", "in": "header"}.items()
    assert old["authentication"] == {"schemes": ["Bearer", "apiKey", "openIdConnect"]}
    assert await caller.having(Authorization="Bearer junk").card("agent.json") == old


@pytest.mark.parametrize(
    ("route", "security", "left_out"),
    [
        ({"auth": "none"}, [{"oauth": ["read_all"], "cert": []}, {"key": []}], set()),
        (
            {"auth": KEYS},
            [{"apiKey": [], "oauth": ["read_all"], "cert": []}, {"apiKey": [], "key": []}],
            set(),
        ),
        ({"auth": {"jwt": OWN_KEYS}}, [{"bearer": [], "key": []}], {"oauth", "oidc"}),
        (
            {"auth": {"jwt": OWN_KEYS | {"forward": True}}},
            [{"bearer_": [], "oauth": ["read_all"], "cert": []}, {"bearer_": [], "key": []}],
            set(),
        ),
        (
            {"auth": KEYS, "agent": LENT},
            [{"apiKey": [], "cert": []}, {"apiKey": [], "key": []}],
            {"oauth", "oidc", "bearer"},
        ),
        ({"auth": KEYS, "agent": {"headers": {"x-key": "lent"}}}, [{"apiKey": []}], {"key"}),
    ],
    ids=["none", "passed on", "withheld", "forwarded", "partly lent", "lent"],
)
async def test_the_agents_own_schemes_stay_where_callers_must_meet_them(
    world, agent, route, security, left_out
):
    agent.set_card(SECURED_0_3)

    served = await (await world.bridge(agent, **route)).card()

    assert served["security"] == security
    assert SECURED_0_3["securitySchemes"].keys() - served["securitySchemes"].keys() == left_out


async def test_a_token_that_the_bridge_gets_is_asked_of_no_caller(world, agent, issuer):
    skill = BASICS["skills"][0] | {"security": [{"Bearer": ["sums"]}]}
    agent.set_card(card("0.3", authentication={"schemes": ["Bearer"]}, skills=[skill]))

    served = await (await world.bridge(agent, agent={"oauth": issuer.oauth})).card()

    assert not served.keys() & {"security", "securitySchemes", "authentication"}
    assert served["skills"] == BASICS["skills"]


async def test_the_extended_card_names_the_same_schemes(world, agent):
    agent.set_card(card("0.3", supportsAuthenticatedExtendedCard=True))
    agent.on["agent/getAuthenticatedExtendedCard"] = card("0.3", name="More")
    crm = (await world.bridge(agent, auth=KEYS)).having(X_API_Key="k1")

    extended = await crm.result("GetExtendedAgentCard")

    assert extended["name"] == "More"
    assert extended["securityRequirements"] == [{"schemes": {"apiKey": {}}}]
