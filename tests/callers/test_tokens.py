"""Which tokens a route with `auth.jwt` takes."""

import asyncio
import json
import random
import time
from base64 import urlsafe_b64encode

import pytest
from joserfc import jwk
from yarl import URL

from a2a_bridge.callers import tokens

from ..support.issuer import AUDIENCE, new_key
from ..support.wire import V01, V03, V10
from .conftest import bearing, listed, made_task, send, status


@pytest.fixture
async def caller(world, agent, issuer):
    return await world.bridge(agent, auth={"jwt": issuer.jwt})


def encoded(value):
    text = value if isinstance(value, bytes) else json.dumps(value).encode()
    return urlsafe_b64encode(text).decode().rstrip("=")


def with_part(token, position, value):
    parts = token.split(".")
    parts[position] = encoded(value)
    return ".".join(parts)


def signed_with_secret(issuer, secret):
    return issuer.token(jwk.OctKey.import_key(secret), {"alg": "HS256", "kid": issuer.keys[0].kid})


def bad_tokens(issuer):
    """Each with the words that say what is wrong with it."""
    now, key = time.time(), issuer.keys[0]
    shared = new_key("oct", 256)
    issuer.other_entries.append(shared.as_dict(private=True))
    stranger = new_key(kid=key.kid)
    own_key_in_header = {"jwk": stranger.as_dict(private=False), "jku": f"{issuer.url}/lure"}
    return [
        ("has expired", issuer.token(exp=now - 1)),
        ("does not say when", issuer.token(exp=None)),
        ("does not say when", issuer.token(exp="never")),
        ("not valid yet", issuer.token(nbf=now + 120)),
        ("another issuer", issuer.token(iss="https://other.example")),
        ("another issuer", issuer.token(iss=issuer.url + "/")),
        ("another issuer", issuer.token(iss=None)),
        ("another issuer", issuer.token(iss=[issuer.url])),
        ("another audience", issuer.token(aud="other")),
        ("another audience", issuer.token(aud=["other", AUDIENCE + "/x"])),
        ("another audience", issuer.token(aud=None)),
        ("another audience", issuer.token(aud=[])),
        ("no name", issuer.token(sub=None)),
        ("no name", issuer.token(sub="")),
        ("no name", issuer.token(sub=["ann"])),
        ("no name", issuer.token(sub=True)),
        ("no name", issuer.token(sub="ann\r\nX-Admin: 1")),
        ("no name", issuer.token(sub="ann ")),
        ("asymmetric", f"{encoded({'alg': 'none'})}.{encoded(issuer.claims())}."),
        ("asymmetric", with_part(issuer.token(), 0, {"alg": "NONE", "kid": key.kid})),
        ("asymmetric", issuer.token(shared, {"alg": "HS256"})),
        ("asymmetric", signed_with_secret(issuer, key.as_der(private=False).hex())),
        ("not signed by", issuer.token(stranger)),
        ("not signed by", issuer.token(stranger, own_key_in_header)),
        ("not signed by", issuer.token(new_key())),
        ("not signed by", with_part(issuer.token(), 1, issuer.claims(sub="bob"))),
        ("not signed by", with_part(issuer.token(), 2, b"")),
        ("not signed by", with_part(issuer.token(), 2, bytes(64))),
        ("not signed by", with_part(issuer.token(), 0, {"alg": "RS256", "kid": key.kid})),
        ("not a signed JWT", with_part(issuer.token(), 0, {"alg": "ES256", "crit": ["x"], "x": 1})),
        ("not a signed JWT", with_part(issuer.token(), 0, ["alg"])),
        ("not a signed JWT", with_part(issuer.token(), 0, b"[" * 5000)),
        ("not a signed JWT", "opaque"),
        ("not a signed JWT", "a.b.c.d.e"),
        ("not a signed JWT", "é" * 2000),
    ]


async def test_a_bad_token_gets_401_with_the_reason_and_the_agent_hears_nothing(
    caller, agent, issuer
):
    for words, token in bad_tokens(issuer):
        response = await send(bearing(caller, token))

        message = json.loads(response.body)["error"]["message"]
        assert (response.status, words in message) == (401, True), (words, message)
        challenge = f'Bearer realm="r", error="invalid_token", error_description="{message}"'
        assert response.headers["WWW-Authenticate"] == challenge
    assert agent.requests == []
    assert await status(bearing(caller, issuer.token())) == 200


async def test_no_header_of_a_token_makes_the_bridge_fail(caller, issuer):
    rng, token = random.Random(13), issuer.token()
    names = ["alg", "kid", "crit", "b64", "typ", "jwk", "jku", "x5c", "zip"]
    values = [None, 0, True, False, "", "b64", [], ["b64"], [1], [[]], {}, {"kty": 1}, "\ud800"]
    for _ in range(150):
        header = {"alg": "ES256"} | {name: rng.choice(values) for name in rng.sample(names, 2)}

        assert await status(bearing(caller, with_part(token, 0, header))) == 401, header


@pytest.mark.parametrize(
    ("verb", "path", "body"),
    [
        ("POST", "", {"method": "SendMessage", "params": {"message": V10.message()}}),
        ("POST", "", {"method": "message/stream", "params": {"message": V03.message()}}),
        ("POST", "", {"method": "tasks/send", "params": V01.send()}),
        ("POST", "", {"method": "an/extension"}),
        ("POST", "/message:stream", {"message": V10.message()}),
        ("GET", "/v1/tasks/t", None),
        ("GET", "/extendedAgentCard", None),
        ("GET", "/agent/authenticatedExtendedCard", None),
    ],
)
async def test_a_call_with_no_token_is_challenged(caller, agent, verb, path, body):
    body = body if path else {"jsonrpc": "2.0", "id": 1} | body

    response = await caller.http(verb, path, json=body)

    assert (response.status, response.headers["WWW-Authenticate"]) == (401, 'Bearer realm="r"')
    assert b"needs a bearer token" in response.body
    assert agent.requests == []


async def test_the_refusal_comes_before_the_body(caller):
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(caller.url).port)
    writer.write(b"POST /r HTTP/1.1\r\nHost: b\r\nExpect: 100-continue\r\n")
    writer.write(b"Content-Length: 1000000\r\n\r\n")

    assert await asyncio.wait_for(reader.readline(), 10) == b"HTTP/1.1 401 Unauthorized\r\n"
    writer.close()


@pytest.mark.filterwarnings("ignore:EdDSA is deprecated")
async def test_tokens_as_issuers_really_make_them(caller, issuer):
    rsa, edwards = new_key("RSA", 2048), new_key("OKP", "Ed25519")
    unnamed = jwk.generate_key("EC", "P-384")
    issuer.keys[:0] = [rsa, edwards, unnamed]
    issuer.other_entries += [{"kty": "AKP"}, {"kty": "RSA", "n": "!"}, {"kty": "EC"}, "junk"]
    good = [
        issuer.token(rsa, {"alg": "RS256", "nonce": "n", "x5t": "t"}),
        issuer.token(rsa, {"alg": "PS512", "typ": "at+jwt"}),
        issuer.token(edwards, {"alg": "EdDSA"}),
        issuer.token(unnamed, {"alg": "ES384"}),
        issuer.token(header={"kid": None}),
        issuer.token(aud=["other", AUDIENCE]),
        issuer.token(nbf=time.time() + 3, iat=time.time() + 3),
        issuer.token(sub=7),
        issuer.token(groups=["a group with a long name"] * 200),
    ]

    for token in good:
        assert await status(bearing(caller, token)) == 200, token
    assert await status(caller.having(Authorization=f"bearer   {issuer.token()}")) == 200
    assert issuer.key_fetches == 1


async def test_a_refreshed_token_is_the_same_caller(caller, issuer):
    task = await made_task(bearing(caller, issuer.token()))

    assert await listed(bearing(caller, issuer.token())) == [task]
    assert await listed(bearing(caller, issuer.token(sub="bob"))) == []


async def test_another_claim_can_name_the_caller(world, agent, issuer):
    caller = await world.bridge(agent, auth={"jwt": issuer.jwt | {"claim": "azp"}})

    task = await made_task(bearing(caller, issuer.token(azp="crm")))

    assert await listed(bearing(caller, issuer.token(azp="crm", sub="bob"))) == [task]
    assert await status(bearing(caller, issuer.token())) == 401


async def test_a_remembered_token_still_expires(caller, issuer, monkeypatch):
    expires = time.time() + 600
    ann = bearing(caller, issuer.token(exp=expires))
    assert await status(ann) == 200

    monkeypatch.setattr(time, "time", lambda: expires)

    assert await status(ann) == 401


async def test_only_the_latest_tokens_are_remembered(caller, issuer, monkeypatch):
    decoded, decode = [], tokens.jwt.decode
    monkeypatch.setattr(tokens, "MAX_REMEMBERED", 2)
    monkeypatch.setattr(
        tokens.jwt, "decode", lambda *a, **k: decoded.append(a[0].decode()) or decode(*a, **k)
    )
    first, second, third = (issuer.token() for _ in range(3))

    for token in (first, first, second, first, third, second, first):
        assert await status(bearing(caller, token)) == 200

    assert decoded == [first, second, third, first]


async def test_a_token_remembered_by_one_route_opens_no_other(world, agent, issuer):
    routes = [
        {"name": "r", "upstream": agent.url},
        {"name": "r2", "upstream": agent.url, "auth": {"jwt": {"audience": "other"}}},
    ]
    settings = {"defaults": {"auth": {"jwt": issuer.jwt}}, "routes": routes}
    ann = bearing(await world.bridge(agent, settings), issuer.token())
    assert await status(ann) == 200

    ann.url += "2"

    assert await status(ann) == 401


@pytest.mark.parametrize("forward", [False, True])
async def test_the_agent_gets_the_token_only_if_it_is_forwarded(world, agent, issuer, forward):
    caller = await world.bridge(agent, auth={"jwt": issuer.jwt | {"forward": forward}})
    ann = bearing(caller, token := issuer.token())

    await ann.card()
    await made_task(ann)
    await ann.result("message/send", message=V03.message())
    await listed(ann)

    shown = [headers.get("Authorization") for headers in agent.headers_of("message/send")]
    assert shown == [f"Bearer {token}" if forward else None] * 2
    assert any(token in str(request.headers) for request in agent.requests) is forward
