"""Keys and certificates, read from their files. A fault is a `ValueError`."""

import ssl
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key

_BY_CURVE = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}


class SigningKey(NamedTuple):
    pem: bytes
    algorithm: str  # as JWS names it


def signing_key(file: Path) -> SigningKey:
    try:
        pem = file.read_bytes()
        key = load_pem_private_key(pem, password=None)
    except UnsupportedAlgorithm:
        key = None
    except (OSError, TypeError, ValueError):
        raise ValueError("key_file must be a readable, unencrypted PEM private key") from None
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _BY_CURVE:
        return SigningKey(pem, _BY_CURVE[key.curve.name])
    if isinstance(key, rsa.RSAPrivateKey):
        return SigningKey(pem, "RS256")
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return SigningKey(pem, "EdDSA")
    raise ValueError("key_file must be RSA, Ed25519, or EC on P-256, P-384 or P-521")


def load_tls_files(
    context: ssl.SSLContext, ca: Path | None, cert: Path | None, key: Path | None
) -> ssl.SSLContext:
    try:
        if ca:
            context.load_verify_locations(ca)
        if cert:
            context.load_cert_chain(cert, key, password="")  # never prompts
    except OSError as error:
        raise ValueError(f"needs PEM files, and an unencrypted key that fits: {error}") from None
    return context
