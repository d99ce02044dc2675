"""Works out what a request is: its binding, its version and its operation."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any
from urllib.parse import unquote, unquote_plus

from multidict import istr
from pydantic.alias_generators import to_snake

from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.bindings import JSONRPC, Binding, Incoming, Rest, rest_bindings
from a2a_bridge.protocol.bindings.rest import routes_of
from a2a_bridge.protocol.clients import recognise_client
from a2a_bridge.protocol.dialects.params import PARAMS
from a2a_bridge.protocol.dialects.v0_3_rest import has_file_encoded_once
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import Enum
from a2a_bridge.protocol.hub import SENDS, Json, Operation
from a2a_bridge.protocol.vocabulary import ENUMS

VERSION_HEADER = istr("A2A-Version")

_VERSION = re.compile(r"([0-9]+)(?:\.([0-9]+))?(?:\.[0-9]+)?")
_METHODS = {
    method: [binding for binding in JSONRPC.values() if method in binding.operations]
    for each in JSONRPC.values()
    for method in each.operations
}
_SERVICE_NAMES = {VERSION_HEADER.lower(): "version"} | {
    name.lower(): "extensions" for name in ENUMS.extension_headers.values()
}
_ROUTES_0_2 = routes_of("0.2").values()
# Each spelling of a parameter that may stand in a query, and its proper name.
_QUERY_NAMES = {
    operation: {
        spelling: name
        for name, kind in fields.types.items()
        if kind in (str, int, bool, Enum)
        for spelling in (name, to_snake(name))
    }
    for operation, (fields, _) in PARAMS.items()
}
_QUERY_NAMES[Operation.LIST]["lastUpdatedAfter"] = "statusTimestampAfter"  # as Go's client has it


def major_minor(stated: str) -> str:
    """The version that a header or card names. 0.2 is a part of 0.3, and a later 1.x is 1.0."""
    if stated in JSONRPC or not (found := _VERSION.fullmatch(stated.strip())):
        return stated.strip()
    version = "1.0" if found[1] == "1" else f"{found[1]}.{found[2] or 0}"
    return "0.3" if version == "0.2" else version


def service_parameters(query: str) -> tuple[str, tuple[str, ...], str]:
    """The version and the extensions, which a query may give in place of headers, and the rest."""
    values, _, rest = _take(query, _SERVICE_NAMES)
    extensions = filter(None, map(str.strip, values.get("extensions", "").split(",")))
    return values.get("version", ""), tuple(uri for uri in extensions if uri.isprintable()), rest


def _take(query: str, names: dict[str, str]) -> tuple[dict[str, str], str, str]:
    """The values of the named parameters, those parameters as written, and the rest."""
    values: dict[str, str] = {}
    taken: list[str] = []
    rest: list[str] = []
    for pair in filter(None, query.split("&")):
        name, _, text = pair.partition("=")
        if proper := names.get(unquote_plus(name)) or names.get(name.lower()):
            values[proper] = unquote_plus(text)
        (taken if proper else rest).append(pair)
    return values, "&".join(taken), "&".join(rest)


def _has_untagged_parts(params: Any) -> bool:
    message = params.get("message") if type(params) is dict else None
    parts = message.get("parts") if type(message) is dict and "kind" not in message else None
    first = parts[0] if type(parts) is list and parts else None
    return type(first) is dict and not first.keys() & {"kind", "type"}


def _choose_encoding(incoming: Incoming, headers: Mapping[str, str]) -> None:
    """A file that is not base64 inside settles it. Otherwise only the client's signature can."""
    depth = recognise_client(headers).base64
    if depth != "once" and not has_file_encoded_once(incoming.params):
        twice = rest_bindings("twice")["0.3"]
        incoming.binding, incoming.twin = (twice, None) if depth else (incoming.binding, twice)


class Negotiator:
    """Reads the requests of one route."""

    def __init__(self, offered: Sequence[str], rest_base64: str) -> None:
        self._offered = offered
        self._usual = "0.3" if "0.3" in offered else offered[0]
        self._rest = rest_bindings(rest_base64)
        self._finds_encoding = rest_base64 == "auto"

    def locate(self, verb: str, path: str, query: str, version: str) -> Incoming | None:
        """What the request line alone says. None if the path is not A2A's."""
        if not path:
            return self._unread(version, query) if verb == "POST" else None
        incoming = self._match(verb, path, version)
        if incoming is None and verb == "POST" and path.count("/") == 1:
            incoming = self._unread(version, query)  # The Java client appends its tenant.
            incoming.path_tenant = unquote(path[1:])
        if incoming and incoming.operation:
            names = _QUERY_NAMES[incoming.operation] if verb != "POST" else {}
            incoming.query_params, incoming.own_query, incoming.query = _take(query, names)
            incoming.verb = verb
        return incoming

    def read(
        self, incoming: Incoming, body: bytes, version: str, headers: Mapping[str, str]
    ) -> None:
        """Adds what the body says. After a fault, `incoming` holds enough to answer it."""
        is_rest = isinstance(incoming.binding, Rest)
        is_json = "json" in headers.get("Content-Type", "json").lower()
        value = self._parse(incoming, body, is_json) if body or not is_rest else None
        value = {} if is_rest and value is None else value  # Go's client writes null for no body.
        if not is_rest or (type(value) is dict and "jsonrpc" in value):
            self._open_envelope(incoming, value, version)
        elif type(value) is dict:
            incoming.params = {
                **value,
                **(incoming.query_params or {}),
                **(incoming.path_params or {}),
            }
            if self._finds_encoding and incoming.binding is self._rest["0.3"]:
                _choose_encoding(incoming, headers)
        else:
            raise Malformed("the body", "must be an object").blame_caller()
        self._check_version(incoming.binding, version)

    def _unread(self, version: str, query: str) -> Incoming:
        return Incoming(JSONRPC.get(version or self._usual) or JSONRPC["1.0"], query=query)

    def _match(self, verb: str, path: str, version: str) -> Incoming | None:
        new, old = self._rest["1.0"], self._rest["0.3"]
        tenant, _, below_tenant = path[1:].partition("/")
        readings: list[tuple[Rest, str, Json]] = [
            (new, path, {}),
            (old, path, {}),
            (new, "/" + below_tenant, {"tenant": unquote(tenant)}),
        ]
        if version == "1.0":  # then /v1 can only be a tenant
            readings.append(readings.pop(1))
        for binding, subpath, found in readings:
            for route in binding.routes.values():
                if (params := route.match(verb, subpath)) is not None:
                    return Incoming(binding, route.operation, path_params=found | params)
        if any(route.match(verb, path) is not None for route in _ROUTES_0_2):
            # A card in the schema's form, which is also how the Python SDK has it in 0.3.
            return Incoming(rest_bindings("twice")["0.3"], Operation.EXTENDED_CARD)
        return None

    def _parse(self, incoming: Incoming, body: bytes, is_json: bool) -> Any:
        try:
            return jsontext.loads(body)
        except jsontext.HalfSurrogate as fault:
            incoming.inexact = fault.blame_caller()
            return fault.outline
        except jsontext.NotJson as fault:
            if is_json:
                raise errors.PARSE_ERROR(f"Parse error: {fault}") from None
            error = errors.CONTENT_TYPE_NOT_SUPPORTED("The body must be application/json")
            raise error.mark(status=415 if incoming.operation else None) from None
        except Malformed as fault:
            raise errors.INVALID_REQUEST(f"Invalid request: {fault}") from None

    def _open_envelope(self, incoming: Incoming, envelope: Any, version: str) -> None:
        if isinstance(incoming.binding, Rest):
            incoming.binding, incoming.operation = self._unread(version, "").binding, None
        if type(envelope) is not dict:
            raise errors.INVALID_REQUEST("Invalid request: send one JSON-RPC object, not a batch")
        call_id, method = envelope.get("id"), envelope.get("method")
        if call_id is not None and type(call_id) not in (str, int, Decimal):
            raise errors.INVALID_REQUEST("Invalid request: id must be a string or a number")
        incoming.id = call_id
        if type(method) is not str or not method:
            raise errors.INVALID_REQUEST("Invalid request: method must be a string")
        if speakers := _METHODS.get(method):
            if len(speakers) > 1:
                wanted = [version] if version else self._offered
                speakers = [each for each in speakers if each.version in wanted] or speakers
                incoming.twin = speakers[1] if len(speakers) > 1 else None
            incoming.binding = speakers[0]
            incoming.operation = speakers[0].operations[method]
        if envelope.get("jsonrpc") != "2.0":
            raise errors.INVALID_REQUEST('Invalid request: jsonrpc must be "2.0"')
        params = envelope.get("params")
        incoming.params = {} if params is None else params
        if incoming.operation and incoming.binding.version == "0.3":
            is_send = incoming.operation in SENDS
            incoming.is_loose = _has_untagged_parts(params) if is_send else call_id is None

    def _check_version(self, binding: Binding, stated: str) -> None:
        version = stated or binding.version
        if version not in self._offered:
            offered = ", ".join(self._offered)
            problem = f"A2A version {version[:20]!a} is not supported; this agent speaks {offered}"
        elif version != binding.version:
            problem = f"{VERSION_HEADER} says {version}, but this is an A2A {binding.version} call"
        else:
            return
        raise errors.VERSION_NOT_SUPPORTED(problem)
