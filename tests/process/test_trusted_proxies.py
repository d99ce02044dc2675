"""Only a trusted proxy may say where a request comes from, and from whom."""

import pytest

TRUSTED = {"trusted_proxies": ["127.0.0.0/8"]}
UNTRUSTED = {"trusted_proxies": ["192.0.2.0/24"]}
STANDARD = {"Forwarded": "for=203.0.113.9;proto=https;host=agents.example"}
CUSTOMARY = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "agents.example"}
CLAIMS = STANDARD | CUSTOMARY | {"X-User": "alice"}


@pytest.mark.parametrize("headers", [STANDARD, CUSTOMARY], ids=["forwarded", "x-forwarded"])
@pytest.mark.parametrize(
    ("config", "base"),
    [
        (TRUSTED, "https://agents.example"),
        (UNTRUSTED, "http://bridge.test"),
        ({}, "http://bridge.test"),
        (TRUSTED | {"public_url": "https://public.example"}, "https://public.example"),
    ],
    ids=["trusted", "untrusted", "default", "public-url"],
)
def test_the_urls_in_a_card(stage, config, base, headers):
    route = stage.route(top_level=config)

    interfaces = route.fetch_card(headers).json()["supportedInterfaces"]

    assert {one["url"].rstrip("/") for one in interfaces} == {f"{base}/{route.name}"}


@pytest.mark.parametrize("host", ['agents.example/"><b>', "caf\xe9.example", "a b"])
def test_a_forwarded_host_that_is_no_host_gets_no_card(stage, host):
    route = stage.route(top_level=TRUSTED)

    assert route.fetch_card({"X-Forwarded-Host": host}).status == 400


def test_the_claims_of_a_trusted_proxy_reach_the_agent(stage):
    route = stage.route(top_level=TRUSTED, caller_header="X-User")

    seen = route.round_trip(headers=CLAIMS | {"X-Forwarded-For": "203.0.113.9"}).headers

    assert {name: seen[name] for name in CLAIMS} == CLAIMS
    assert seen.get_all("X-Forwarded-For") == ["203.0.113.9, 127.0.0.1"]


def test_the_claims_of_anyone_else_are_stripped(stage):
    route = stage.route(top_level=UNTRUSTED, caller_header="X-User")

    seen = route.round_trip(headers=CLAIMS | {"X-Forwarded-For": "192.0.2.1"}).headers

    assert [name for name in CLAIMS if name in seen] == []
    assert seen.get_all("X-Forwarded-For") == ["127.0.0.1"]


@pytest.mark.parametrize(("config", "counts"), [(TRUSTED, [1, 0]), (UNTRUSTED, [0, 0])])
def test_caller_header_names_the_owner_of_a_task_only_from_a_trusted_proxy(stage, config, counts):
    route = stage.route(top_level=config, caller_header="X-User")
    route.round_trip(headers={"X-User": "alice"})
    route.agent.answer_all()
    listing = route.body("get") | {"method": "ListTasks", "params": {}}

    pages = [route.call(body=listing, headers={"X-User": name}).json() for name in ("alice", "bob")]

    assert [len(page["result"]["tasks"]) for page in pages] == counts
