"""Verifies callers' JWTs. joserfc checks signatures and claims, and this remembers its verdicts."""

import time
import warnings
from collections import OrderedDict
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

from joserfc import jwk, jws, jwt
from joserfc.errors import ClaimError, JoseError, SecurityWarning

from a2a_bridge.callers.issuer_keys import IssuerKeys
from a2a_bridge.config.auth import Jwt, is_caller_name
from a2a_bridge.protocol.hub import Json
from a2a_bridge.store import Keys

MAX_REMEMBERED = 10_000
_CLOCK_SKEW_SECONDS = 10  # An issuer whose clock is ahead makes tokens that are not yet valid.
# With a shared secret, whoever can verify a token can make one (RFC 8725, 2.1).
_ALGORITHMS = (
    *("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"),
    *("EdDSA", "Ed25519", "Ed448"),
)
_CLAIM_FAULTS = {
    "iss": "is from another issuer",
    "aud": "is for another audience",
    "exp": "has expired, or does not say when it does",
    "nbf": "is not valid yet",
}
# joserfc lets Python's own errors through for text that is not a JWS at all.
_UNREADABLE = (JoseError, ValueError, TypeError, RecursionError)


class VerifiedCaller(NamedTuple):
    name: str
    identity: str  # This is a keyed hash of the name and of who vouches for it.
    token: str = ""  # It is here only if the agent is to get it.


class BadToken(Exception):
    """Its text completes "The token ...", and quotes nothing of the token."""


class _Verified(NamedTuple):
    caller: VerifiedCaller
    expires: float
    keys: list[jwk.Key]


class _Registry(jws.JWSRegistry):
    max_header_length = 2**14  # A header may hold a certificate chain.


# RFC 7515, section 4: a header parameter that is not understood is ignored, unless it is critical.
_REGISTRY = _Registry(algorithms=_ALGORITHMS, strict_check_header=False)


class TokenVerifier:
    def __init__(self, settings: Jwt, issuer_keys: IssuerKeys, keys: Keys) -> None:
        self._settings = settings
        self._issuer_keys = issuer_keys
        self._keys = keys
        self._verified: OrderedDict[bytes, _Verified] = OrderedDict()
        self._claims = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW_SECONDS,
            iss={"essential": True, "value": settings.issuer},
            aud={"essential": True, "values": settings.audience},
            exp={"essential": True},
        )

    async def verify(self, token: str) -> VerifiedCaller:
        """Raises `BadToken`, or `A2AError` if only the issuer could tell and it is down."""
        encoded = token.encode(errors="replace")
        digest = sha256(encoded).digest()
        known = self._verified.get(digest)
        if known and time.time() < known.expires and known.keys is self._issuer_keys.known():
            return known.caller
        claims, keys = await self._signed_claims(encoded)
        caller = self._caller_in(claims)
        self._verified[digest] = _Verified(caller, claims["exp"], keys)
        if len(self._verified) > MAX_REMEMBERED:
            self._verified.popitem(last=False)
        return caller

    async def _signed_claims(self, token: bytes) -> tuple[Json, list[jwk.Key]]:
        key_id, keys = _key_id_of(token), self._issuer_keys.known()
        if (claims := _decode(token, key_id, keys)) is not None:
            return claims, keys
        outage = await self._issuer_keys.fetch_again()
        tried, keys = keys, self._issuer_keys.known()
        if keys is not tried and (claims := _decode(token, key_id, keys)) is not None:
            return claims, keys
        # A token that names a known key needs no issuer to be found false.
        if outage and not (key_id and any(key.kid == key_id for key in keys)):
            raise outage
        raise BadToken("is not signed by any of the issuer's keys")

    def _caller_in(self, claims: Json) -> VerifiedCaller:
        try:
            self._claims.validate({name: claims[name] for name in _CLAIM_FAULTS if name in claims})
        except ClaimError as error:
            raise BadToken(_CLAIM_FAULTS[error.claim.partition(",")[0]]) from None
        if claims["exp"] <= time.time():  # The allowance for clocks lengthens no token's life.
            raise BadToken(_CLAIM_FAULTS["exp"])
        name = claims.get(self._settings.claim)
        name = str(name) if type(name) is int else name
        if type(name) is not str or not is_caller_name(name):
            raise BadToken("has no name for its caller in the claim that auth.jwt.claim names")
        return VerifiedCaller(name, self._keys.digest("jwt", self._settings.issuer, name))


def _key_id_of(token: bytes) -> Any:
    """Refuses what no key could make good, so that it causes no fetch."""
    try:
        header = jws.extract_compact(token, registry=_REGISTRY).headers()
        _REGISTRY.check_header(header)
    except _UNREADABLE:
        raise BadToken("is not a signed JWT") from None
    if header["alg"] not in _ALGORITHMS:
        raise BadToken("is not signed with an asymmetric algorithm")
    return header.get("kid")


def _decode(token: bytes, key_id: Any, keys: list[jwk.Key]) -> Json | None:
    """The claims, if one of the keys has signed them. Naming the key is optional on both sides."""
    # joserfc warns of the name EdDSA, which is the issuer's choice and no fault.
    with warnings.catch_warnings(action="ignore", category=SecurityWarning):
        for key in keys:
            if key_id is None or key.kid in (key_id, None):
                with suppress(*_UNREADABLE):
                    return jwt.decode(token, key, registry=_REGISTRY).claims
    return None
