"""Signs a 1.0 card: a detached JWS over its RFC 8785 form."""

from typing import Any

import orjson
import rfc8785
from joserfc import jwk, jws

from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Json

_KEY_TYPES: dict[str, Any] = {"ES": jwk.ECKey, "RS": jwk.RSAKey, "Ed": jwk.OKPKey}
# 1.0 keeps these even when empty, being required or explicitly optional...
_ALWAYS_KEPT = {
    *("name", "version", "capabilities", "defaultInputModes", "defaultOutputModes", "skills"),
    *("id", "tags", "url", "organization", "scheme", "location", "flows", "openIdConnectUrl"),
    *("streaming", "pushNotifications", "extendedAgentCard", "documentationUrl", "iconUrl"),
}
_FLOW_FIELDS = {"scopes", "authorizationUrl", "tokenUrl", "deviceAuthorizationUrl"}
# ...and these only inside the object named.
_KEPT_IN = {
    "": {"description"},
    "skills": {"description"},
    "authorizationCode": _FLOW_FIELDS,
    "clientCredentials": _FLOW_FIELDS,
    "deviceCode": _FLOW_FIELDS,
}
_EMPTIES: tuple[object, ...] = (None, "", [], {})
_USERS_OWN = {"params", "scopes"}


class CardSigner:
    def __init__(self, pem: bytes, algorithm: str, key_id: str, jwks_url: str) -> None:
        key_type = _KEY_TYPES[algorithm[:2]]
        self._key = key_type.import_key(pem, {"kid": key_id, "use": "sig", "alg": algorithm})
        self._header = {"alg": algorithm, "typ": "JOSE", "kid": key_id, "jku": jwks_url}
        self.jwks = {"keys": [self._key.as_dict(private=False)]}

    def signed(self, card: Json) -> Json:
        """The specification and the official SDKs disagree on empty values, so each gets its own
        signature where that matters. A verifier needs only one that matches."""
        try:
            plain = _without_defaults(orjson.loads(jsontext.dumps(card)), "")
        except orjson.JSONDecodeError:
            raise Malformed("the card", "holds a number too large to sign").blame_agent() from None
        payloads = dict.fromkeys(map(rfc8785.dumps, (_without_empties(plain), plain)))
        return card | {"signatures": [self._signature(payload) for payload in payloads]}

    def _signature(self, payload: bytes) -> Json:
        compact = jws.serialize_compact(self._header, payload, self._key, [self._header["alg"]])
        protected, _, signature = compact.split(".")
        return {"protected": protected, "signature": signature}


def _without_defaults(value: Any, parent: str) -> Any:
    if parent in _USERS_OWN:
        return _as_doubles(value)
    if type(value) is list:
        return [_without_defaults(item, parent) for item in value]
    if type(value) is not dict:
        return value
    kept = _ALWAYS_KEPT | _KEPT_IN.get(parent, set())
    return {
        name: _without_defaults(item, name)
        for name, item in value.items()
        if item or name in kept or (type(item) is dict and name != "scopes")
    }


def _as_doubles(value: Any) -> Any:
    """RFC 8785, like protobuf, knows no other number."""
    if type(value) is dict:
        return {name: _as_doubles(item) for name, item in value.items()}
    if type(value) is list:
        return [_as_doubles(item) for item in value]
    return float(value) if type(value) is int else value


def _without_empties(value: Any) -> Any:
    if type(value) is dict:
        cleaned = {name: _without_empties(item) for name, item in value.items()}
        return {name: item for name, item in cleaned.items() if item not in _EMPTIES}
    if type(value) is list:
        return [item for item in map(_without_empties, value) if item not in _EMPTIES]
    return value
