import copy

import pytest

from a2a_bridge.protocol.cards import Interface, combined_card, read_card, v1_card
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.losses import LOSSES

from ..support.cards import BASICS, DEVICE_FLOW, SECURED_0_3, SECURED_1_0, TOKEN_URL, card

BRIDGE = [Interface("https://bridge/a", "JSONRPC", version) for version in ("1.0", "0.3", "0.1")]


def pure(given):
    return v1_card(read_card(copy.deepcopy(given)), BRIDGE)


def combined(given):
    return combined_card(read_card(copy.deepcopy(given)), BRIDGE)


def test_a_pure_card_holds_only_what_1_0_defines():
    capabilities = BASICS["capabilities"] | {"stateTransitionHistory": True}
    grpc = [{"url": "agent.internal:50051", "transport": "GRPC"}]
    given = card("0.3", capabilities=capabilities, additionalInterfaces=grpc, pricing="free")
    assert pure(given) == BASICS | {
        "supportedInterfaces": [
            {"url": "https://bridge/a", "protocolBinding": "JSONRPC", "protocolVersion": version}
            for version in ("1.0", "0.3")
        ]
    }


def test_a_combined_card_has_both_versions_fields_and_no_trace_of_the_agents_address():
    written = combined(SECURED_1_0 | {"pricing": "free"})
    assert (written["url"], written["protocolVersion"]) == ("https://bridge/a", "0.3.0")
    assert written["preferredTransport"] == "JSONRPC"
    assert written["supportedInterfaces"][0]["protocolVersion"] == "1.0"
    assert written["pricing"] == "free"
    assert written["capabilities"]["extensions"][0]["params"] == {"snake_case": 1}
    assert "agent.internal" not in repr(written)


def test_the_agents_signatures_are_removed():
    assert "signatures" not in pure(SECURED_1_0) | combined(SECURED_1_0)


def test_the_extended_card_flag_is_written_where_each_version_looks():
    assert pure(SECURED_0_3)["capabilities"]["extendedAgentCard"] is True
    given = card("1.0", capabilities={"extendedAgentCard": True})
    assert combined(given)["supportsAuthenticatedExtendedCard"] is True


def test_every_scheme_goes_up_and_two_flows_become_two_alternatives():
    def oauth(flow, scopes):
        return {
            "oauth2SecurityScheme": {"flows": {flow: {"tokenUrl": TOKEN_URL, "scopes": scopes}}}
        }

    written = pure(SECURED_0_3)
    assert written["securitySchemes"] == {
        "key": {"apiKeySecurityScheme": {"location": "header", "name": "X-Key"}},
        "bearer": {"httpAuthSecurityScheme": {"scheme": "bearer", "bearerFormat": "JWT"}},
        "oidc": {"openIdConnectSecurityScheme": {"openIdConnectUrl": "https://id.example/"}},
        "cert": {"mtlsSecurityScheme": {}},
        "oauth": oauth("clientCredentials", {"read_all": "Read"}),
        "oauth_password": oauth("password", {}),
    }
    assert written["securityRequirements"] == [
        {"schemes": {"oauth": {"list": ["read_all"]}, "cert": {}}},
        {"schemes": {"oauth_password": {"list": ["read_all"]}, "cert": {}}},
        {"schemes": {"key": {}}},
    ]


def test_a_0_3_reader_finds_its_agents_security_unchanged():
    written = combined(SECURED_0_3)
    assert written["security"] == SECURED_0_3["security"]
    for name, scheme in SECURED_0_3["securitySchemes"].items():
        assert written["securitySchemes"][name].items() >= scheme.items()


def test_schemes_go_down_in_both_forms():
    written = combined(SECURED_1_0)
    assert written["security"] == [{"tv": ["watch"], "key": []}]
    assert written["securitySchemes"]["key"] == {
        "type": "apiKey",
        "in": "query",
        "name": "k",
        **SECURED_1_0["securitySchemes"]["key"],
    }
    assert written["securitySchemes"]["tv"]["flows"] == {"deviceCode": DEVICE_FLOW}
    assert written["authentication"] == {"schemes": ["apiKey", "oauth2"]}


@pytest.mark.parametrize(
    "requirement",
    [
        {"schemes": {"id": ["pay"], "cert": None}},
        {"schemes": {"id": {"list": ["pay"]}, "cert": {}}},
        {"id": ["pay"], "cert": []},
        {"id": {"scopes": ["pay"]}, "cert": {"list": None}},
        {"id": {"pay": "Pays a bill"}, "cert": []},
        {"id": "pay", "cert": []},
    ],
)
@pytest.mark.parametrize("name", ["security", "securityRequirements", "security_requirements"])
def test_no_scope_is_lost_however_it_is_written(name, requirement):
    given = card("1.0", skills=[{"id": "s", name: [requirement]}], **{name: [requirement]})
    for owner in (combined(given), combined(given)["skills"][0]):
        assert owner["security"] == [{"id": ["pay"], "cert": []}]
    for owner in (pure(given), pure(given)["skills"][0]):
        schemes = {"id": {"list": ["pay"]}, "cert": {}}
        assert owner["securityRequirements"] == [{"schemes": schemes}]


def test_the_in_memory_form_of_the_javascript_sdk_is_read():
    flows = {"flow": {"$case": "deviceCode", "value": DEVICE_FLOW}}
    scheme = {"scheme": {"$case": "oauth2SecurityScheme", "value": {"flows": flows}}}
    written = pure(card("1.0", securitySchemes={"tv": scheme}))
    assert written["securitySchemes"]["tv"] == SECURED_1_0["securitySchemes"]["tv"]


@pytest.mark.parametrize(
    "stated",
    [
        {"securityRequirements": [{}], "security": [{"id": []}]},
        {"securityRequirements": [{"schemes": ["id"]}]},
        {"security": ["id"], "authentication": None},
        {"security": {"id": []}, "authentication": {"schemes": []}},
        {"authentication": {"schemes": ["bearer"]}},
        {"authentication": ["Bearer"]},
        {"authentication": {"type": "bearer"}},
        {"authentication": {"schemes": [{"scheme": "bearer"}]}},
    ],
)
def test_every_version_finds_a_requirement_wherever_it_is_stated(stated):
    schemes = {
        name: {"type": "http", "scheme": kind}
        for name, kind in [("id", "bearer"), ("unused", "basic")]
    }
    given = card("0.3", securitySchemes=schemes, **stated)
    assert pure(given)["securityRequirements"] == [{"schemes": {"id": {}}}]
    assert combined(given)["security"] == [{"id": []}]
    assert combined(given)["authentication"]["schemes"] == ["bearer"]


def test_a_requirement_that_cannot_be_read_is_refused_and_not_dropped():
    with pytest.raises(Malformed, match=r"skills\.security must list objects"):
        pure(card("0.3", skills=[{"id": "s", "security": [7]}]))


@pytest.mark.parametrize(
    ("details", "place"),
    [
        ({"credentials": '{"in": "query", "name": "k"}'}, {"location": "query", "name": "k"}),
        ({"apiKeyHeader": "X-Acme"}, {"location": "header", "name": "X-Acme"}),
        ({"credentials": "ask us"}, {"location": "header", "name": "X-API-Key"}),
    ],
)
def test_the_place_of_a_0_1_api_key(details, place):
    written = pure(card("0.1", authentication={"schemes": ["ApiKey"]} | details))
    assert written["securitySchemes"] == {"ApiKey": {"apiKeySecurityScheme": place}}


@pytest.mark.parametrize(
    ("change", "label"),
    [
        ({"skills": ["sum"]}, "card.skills"),
        ({"capabilities": {"extensions": ["urn:x"]}}, "capabilities.extensions"),
        ({"securitySchemes": {"id": {"flows": {"psychic": {}}}}}, "flows.(unknown)"),
    ],
)
def test_what_a_card_loses_is_counted(change, label):
    before = LOSSES.copy()
    combined(card("0.3", **change))
    assert dict(LOSSES - before) == {label: 1}


def test_a_field_is_not_mended_from_one_that_is_spelt_like_it():
    assert pure({"Version": "build-7"} | card("0.3", version=2))["version"] == "2"


def test_0_1_authentication_becomes_requirements():
    written = combined(card("0.1", authentication={"schemes": ["Bearer", "ApiKey"]}))
    assert written["security"] == [{"Bearer": []}, {"ApiKey": []}]
    assert written["securitySchemes"]["Bearer"]["scheme"] == "Bearer"


def test_a_sloppy_card_is_made_whole():
    given = {
        "name": "Bare",
        "version": 2,
        "description": None,
        "default_input_modes": "text",
        "capabilities": {"push_notifications": True, "streaming": "sometimes"},
        "provider": {"organization": "Example"},
        "skills": [{"name": "echo", "tags": ["a", 1]}, "junk"],
    }
    written = pure(given)
    del written["supportedInterfaces"]
    assert written == {
        "name": "Bare",
        "version": "2",
        "description": "",
        "defaultInputModes": ["text"],
        "defaultOutputModes": ["text/plain"],
        "capabilities": {"pushNotifications": True},
        "provider": {"organization": "Example", "url": ""},
        "skills": [{"id": "echo", "name": "echo", "description": "", "tags": ["a"]}],
    }
