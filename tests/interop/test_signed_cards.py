"""The 1.0 SDKs check the bridge's signature with their own verifiers."""

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.support.process import BridgeProcess

from .harness import cards
from .harness.driver import SdkError
from .harness.plain_http import fetch_json
from .harness.sdks import JS_10_RPC, PYTHON_03_RPC, PYTHON_10_RPC

KEYS = {
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
}


def as_pem(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


@pytest.fixture(scope="module", params=KEYS)
def signing_bridge(request, scratch, agent_url):
    bridge = BridgeProcess(scratch / f"signing-{request.param}", {})
    (bridge.folder / "key.pem").write_bytes(as_pem(KEYS[request.param]()))
    bridge.configure(
        {
            "public_url": bridge.url,
            "signing": {"key_file": "key.pem", "key_id": "k1"},
            "routes": [{"name": "signed", "upstream": agent_url(PYTHON_03_RPC)}],
        }
    )
    with bridge:
        yield bridge


@pytest.fixture
def card(signing_bridge):
    return fetch_json(f"{signing_bridge.url}/signed/.well-known/agent-card.json", version="1.0")


@pytest.fixture(params=[PYTHON_10_RPC, JS_10_RPC], ids=str)
def verify(request, signing_bridge, connect):
    caller = connect(request.param, f"{signing_bridge.url}/signed/")
    jwks = fetch_json(f"{signing_bridge.url}/.well-known/jwks.json")
    assert [(key["kid"], "d" in key) for key in jwks["keys"]] == [("k1", False)]
    return lambda card: caller.call("verify_card", {"card": card, "jwks": jwks})


def test_the_signature_holds(card, verify):
    # The SDKs drop a requirement with no scopes before they check, which a signer has to match.
    assert card["securitySchemes"] == cards.SECURITY_10["securitySchemes"]
    assert not card["securityRequirements"][0]["schemes"]["bearer"].get("list")
    assert verify(card) == "verified"


def test_a_card_with_another_address_is_rejected(card, verify):
    card["supportedInterfaces"][0]["url"] = "https://elsewhere.example/"
    with pytest.raises(SdkError, match="No valid signature"):
        verify(card)


def test_a_card_with_another_security_scheme_is_rejected(card, verify):
    card["securitySchemes"]["key"]["apiKeySecurityScheme"]["location"] = "query"
    with pytest.raises(SdkError, match="No valid signature"):
        verify(card)
