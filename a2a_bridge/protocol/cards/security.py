"""Security schemes and requirements. Nothing here may drop or weaken a requirement.

They are held in 0.3's form, which is the wider one: there an OAuth scheme may have many flows.
"""

from itertools import islice, product
from typing import Any

from a2a_bridge.protocol.cards.lenient import salvage
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import Fields, rename
from a2a_bridge.protocol.hub import Json
from a2a_bridge.protocol.vocabulary import ENUMS

Requirement = dict[str, list[str]]

_MAX_ALTERNATIVES = 256
_WRAPPERS = {kind: wrapper for wrapper, kind in ENUMS.schemes.items()}
_KINDS = {
    spelling.lower(): kind for kind, wrapper in _WRAPPERS.items() for spelling in (kind, wrapper)
}


def _fields(**types: type) -> Fields:
    return Fields("securityScheme", description=str, **types)


# Each type's fields, and the defaults of those that it requires.
_SCHEMES: dict[str, tuple[Fields, Json]] = {
    "apiKey": (_fields(name=str, location=str), {"name": "", "location": "header"}),
    "http": (_fields(scheme=str, bearerFormat=str), {"scheme": ""}),
    "oauth2": (_fields(flows=dict, oauth2MetadataUrl=str), {}),
    "openIdConnect": (_fields(openIdConnectUrl=str), {"openIdConnectUrl": ""}),
    "mutualTLS": (_fields(), {}),
}
# Each flow's required URLs, in order of preference.
_FLOW_URLS = {
    "authorizationCode": ("authorizationUrl", "tokenUrl"),
    "clientCredentials": ("tokenUrl",),
    "deviceCode": ("deviceAuthorizationUrl", "tokenUrl"),
    "implicit": ("authorizationUrl",),
    "password": ("tokenUrl",),
}
_FLOWS = Fields("flows", **dict.fromkeys(_FLOW_URLS, dict))
_OWN_FIELDS = {"authorizationCode": {"pkceRequired": bool}}
_FLOW = {
    name: Fields(
        "flow", refreshUrl=str, scopes=dict, **dict.fromkeys(urls, str), **_OWN_FIELDS.get(name, {})
    )
    for name, urls in _FLOW_URLS.items()
}


def read_scheme(given: Any) -> Json:
    kind, body = _unwrapped(_unwrap_oneof(given, "scheme"))
    rename(body, "in", "location")
    fields, defaults = _SCHEMES[kind]
    if kind != "oauth2":
        body.pop("flows", None)
    scheme = salvage(_without_blanks(body), fields, **defaults) | {"type": kind}
    if kind == "apiKey":
        place = scheme.pop("location").lower()
        scheme["in"] = place if place in ("query", "cookie") else "header"
    elif kind == "oauth2":
        flows = _FLOWS.drop_unknown(salvage(_unwrap_oneof(scheme.get("flows"), "flow"), _FLOWS))
        scheme["flows"] = {name: _read_flow(name, flows[name]) for name in _FLOW if name in flows}
    return scheme


def _without_blanks(value: Json) -> Json:
    return {name: item for name, item in value.items() if item != ""}


def _unwrap_oneof(value: Any, name: str) -> Json:
    """The JavaScript 1.0 SDK can publish a choice in its in-memory form."""
    if type(value) is not dict:
        return {}
    choice: Any = value.get(name)
    is_case = type(choice) is dict and type(choice.get("$case")) is str
    return {choice["$case"]: choice.get("value")} if is_case else value


def _unwrapped(scheme: Json) -> tuple[str, Json]:
    for name, body in scheme.items():
        plain = name.replace("_", "").lower()
        if plain.endswith("securityscheme") and plain in _KINDS and type(body) is dict:
            return _KINDS[plain], body
    stated = str(scheme.pop("type", ""))
    if kind := _KINDS.get(stated.replace("_", "").lower()):
        return kind, scheme
    for field, kind in (
        ("flows", "oauth2"),
        ("in", "apiKey"),
        ("openIdConnectUrl", "openIdConnect"),
    ):
        if field in scheme:
            return kind, scheme
    return "http", {"scheme": stated} | scheme  # such as `type: bearer`


def _read_flow(name: str, flow: Json) -> Json:
    if type(flow.get("scopes")) is list:
        flow["scopes"] = dict.fromkeys(map(str, flow["scopes"]), "")
    flow = salvage(
        _without_blanks(flow), _FLOW[name], scopes={}, **dict.fromkeys(_FLOW_URLS[name], "")
    )
    scopes = {scope: text if type(text) is str else "" for scope, text in flow["scopes"].items()}
    return flow | {"scopes": scopes}


def take_requirements(card_or_skill: Json) -> list[Requirement]:
    """Removes a card's or a skill's requirements, under either version's name, and reads them."""
    names = ("securityRequirements", "security_requirements", "security")
    readings = [
        [_read_requirement(one) for one in (given if type(given) is list else [given])]
        for given in filter(None, [card_or_skill.pop(name, None) for name in names])
    ]
    return max(readings, key=any, default=[])  # the first that asks for anything


def _read_requirement(given: Any) -> Requirement:
    if type(given) is str:
        return {given: []}
    if type(given) is not dict:
        raise Malformed("security", "must list objects")
    schemes = given.get("schemes")
    if type(schemes) is list and len(given) == 1 and schemes:
        return {name: [] for name in _read_scopes(schemes)}
    schemes = schemes if type(schemes) is dict else given
    return {name: _read_scopes(scopes) for name, scopes in schemes.items()}


def _read_scopes(given: Any) -> list[str]:
    """A name, a list of them, a wrapper around the list, or a map from name to description."""
    if type(given) is dict:
        given = [item if key in ("list", "scopes") else key for key, item in given.items()]
    if type(given) is list:
        return [scope for one in given for scope in _read_scopes(one)]
    return [str(given)] if given else []


class OneFlowSchemes:
    """1.0 allows a scheme one flow, so a scheme with more becomes several alternatives."""

    def __init__(self, schemes: dict[str, Json]) -> None:
        self.schemes = dict(schemes)
        self._names = {name: [name] for name in schemes}
        for name, scheme in schemes.items():
            for position, (flow, body) in enumerate(scheme.get("flows", {}).items()):
                alias = self._add_name(name, flow) if position else name
                self.schemes[alias] = scheme | {"flows": {flow: body}}

    def requirements(self, requirements: list[Requirement]) -> list[Json]:
        written = []
        for requirement in requirements:
            scopes = [{"list": one} if one else {} for one in requirement.values()]
            choices = product(*(self._names.get(name, [name]) for name in requirement))
            for names in islice(choices, _MAX_ALTERNATIVES):
                written.append({"schemes": dict(zip(names, scopes, strict=True))})
        return written

    def _add_name(self, name: str, flow: str) -> str:
        alias = f"{name}_{flow}"
        while alias in self.schemes:
            alias += "_"
        self._names[name].append(alias)
        return alias


def wrapped(scheme: Json) -> Json:
    """A scheme in 1.0's form, with only the fields that 1.0 defines."""
    body = {name: item for name, item in scheme.items() if name != "type"}
    rename(body, "in", "location")
    _SCHEMES[scheme["type"]][0].drop_unknown(body)
    if "flows" in body:
        body["flows"] = {
            name: _FLOW[name].drop_unknown(dict(flow)) for name, flow in body["flows"].items()
        }
    return {_WRAPPERS[scheme["type"]]: body}
