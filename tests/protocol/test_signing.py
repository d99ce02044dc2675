from base64 import urlsafe_b64encode
from decimal import Decimal

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from joserfc import jwk, jws

from a2a_bridge.config.keys import signing_key
from a2a_bridge.protocol.cards.signing import CardSigner
from a2a_bridge.protocol.errors import A2AError


@pytest.fixture
def signer_with(tmp_path):
    def signer_with(key):
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        (tmp_path / "key").write_bytes(key.private_bytes(*form, serialization.NoEncryption()))
        return CardSigner(*signing_key(tmp_path / "key"), "k", "https://b/k")

    return signer_with


@pytest.mark.parametrize(
    ("make_key", "algorithm"),
    [
        (lambda: ec.generate_private_key(ec.SECP256R1()), "ES256"),
        (lambda: rsa.generate_private_key(65537, 2048), "RS256"),
        (ed25519.Ed25519PrivateKey.generate, "EdDSA"),
    ],
)
@pytest.mark.filterwarnings("ignore:EdDSA is deprecated")
def test_a_card_is_signed_as_the_specification_and_as_the_sdks_read_it(
    signer_with, make_key, algorithm
):
    signer = signer_with(make_key())
    capabilities = {"streaming": False, "extensions": []}
    signed = signer.signed(
        {"name": "é", "description": "", "capabilities": capabilities, "skills": []}
    )
    payloads = [
        '{"capabilities":{"streaming":false},"name":"é"}',
        '{"capabilities":{"streaming":false},"description":"","name":"é","skills":[]}',
    ]
    assert "d" not in signer.jwks["keys"][0]
    for payload, signature in zip(payloads, signed["signatures"], strict=True):
        encoded = urlsafe_b64encode(payload.encode()).decode().rstrip("=")
        compact = f"{signature['protected']}.{encoded}.{signature['signature']}"
        verified = jws.deserialize_compact(
            compact, jwk.KeySet.import_key_set(signer.jwks), [algorithm]
        )
        assert verified.protected == {
            "alg": algorithm,
            "typ": "JOSE",
            "kid": "k",
            "jku": "https://b/k",
        }


def test_a_key_on_another_curve_is_refused(signer_with):
    with pytest.raises(ValueError, match="EC on P-256"):
        signer_with(ec.generate_private_key(ec.SECP256K1()))


@pytest.mark.parametrize("number", [Decimal("1e999"), 10**400], ids=["fraction", "integer"])
def test_a_number_that_has_no_canonical_form_is_named(signer_with, number):
    signer = signer_with(ec.generate_private_key(ec.SECP256R1()))
    with pytest.raises(A2AError, match="a number too large to sign"):
        signer.signed({"capabilities": {"extensions": [{"params": {"n": number}}]}})
