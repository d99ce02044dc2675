"""Works out what a request is: its binding, its version and its operation."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any
from urllib.parse import unquote, unquote_plus

from multidict import istr
from pydantic.alias_generators import to_snake

from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.bindings import GRPC, Binding, CallerRequest, Rest
from a2a_bridge.protocol.clients import quirks_of_client
from a2a_bridge.protocol.dialects.v0_3_rest import has_file_encoded_once
from a2a_bridge.protocol.dialects.v1_0 import PARAMS
from a2a_bridge.protocol.errors import Malformed, Untranslatable
from a2a_bridge.protocol.fields import Enum
from a2a_bridge.protocol.hub import SENDS, Json, Operation
from a2a_bridge.protocol.registry import (
    DEFAULT_VERSION,
    EXTENDED_CARD_0_2,
    JSONRPC,
    NEWEST,
    REST_0_3,
    REST_0_3_TWICE,
    REST_1_0,
    VERSION_0_3,
    bindings_named,
    served_as,
)
from a2a_bridge.protocol.vocabulary import ENUMS

VERSION_HEADER = istr("A2A-Version")
EXTENSION_HEADER_NAMES = {name.lower() for name in ENUMS.extension_headers.values()}
DIGEST_HEADERS = tuple(
    map(istr, ("Content-Digest", "Content-MD5", "Digest", "Repr-Digest", "ETag"))
)
_EXTENSION_HEADERS = tuple(dict.fromkeys(map(istr, ENUMS.extension_headers.values())))

_METHODS = {
    method: [binding for binding in JSONRPC.values() if method in binding.operations]
    for each in JSONRPC.values()
    for method in each.operations
}
_SERVICE_NAMES = {VERSION_HEADER.lower(): "version"} | {
    name.lower(): "extensions" for name in ENUMS.extension_headers.values()
}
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


def extensions_in(headers: Mapping[str, str]) -> tuple[str, ...]:
    """The URIs under any version's header."""
    if not any(map(headers.__contains__, _EXTENSION_HEADERS)):
        return ()
    lists = (
        text for name, text in headers.items() if _SERVICE_NAMES.get(name.lower()) == "extensions"
    )
    uris = map(str.strip, writable(",".join(lists)).split(","))
    return tuple(dict.fromkeys(uri for uri in uris if uri and uri.isprintable()))


def writable(text: str) -> str:
    """aiohttp reads any bytes in a header, but writes only UTF-8. Others were meant as Latin-1."""
    return "".join(chr(ord(c) - 0xDC00) if "\udc80" <= c <= "\udcff" else c for c in text)


def _service_parameters(query: str) -> tuple[str, tuple[str, ...], str]:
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


def _choose_base64_depth(request: CallerRequest, headers: Mapping[str, str]) -> None:
    """Chooses single or double base64, by a file's content if that shows it, else by the SDK."""
    depth = quirks_of_client(headers).base64
    if depth != "once" and not has_file_encoded_once(request.params):
        twice = bindings_named(request.binding.name, "twice")[VERSION_0_3]
        if depth:
            request.binding = twice
        else:
            request.alternative_binding = twice


class Negotiator:
    """Reads the requests of one route."""

    def __init__(
        self, offered: Sequence[str], rest_base64: str, checks_ownership: bool = False
    ) -> None:
        self._offered = offered
        self._usual = DEFAULT_VERSION if DEFAULT_VERSION in offered else offered[0]
        # Duplicate keys are then refused, or the agent could read an id that the bridge missed.
        self._checks_ownership = checks_ownership
        self._old_rest = REST_0_3_TWICE if rest_base64 == "twice" else REST_0_3
        self._detects_base64_depth = rest_base64 == "auto"
        self._base64 = "once" if self._detects_base64_depth else rest_base64

    def locate(self, verb: str, path: str, query: str, stated: str) -> CallerRequest | None:
        """What the request line and the version header say. None if the path is not A2A's."""
        in_query, extensions, query = _service_parameters(query) if query else ("", (), "")
        version = stated or in_query
        version = version if version in JSONRPC or not version else served_as(version)
        if request := self._locate(verb, path, query, version):
            request.version, request.extensions = version, extensions
        return request

    def _locate(self, verb: str, path: str, query: str, version: str) -> CallerRequest | None:
        if not path:
            return self._provisional_request(version, query) if verb == "POST" else None
        request = self._match(verb, path, version)
        if request is None and verb == "POST" and path.count("/") == 1:
            # The Java client appends its tenant.
            request = self._provisional_request(version, query)
            request.path_tenant = unquote(path[1:])
        if request and request.operation:
            names = _QUERY_NAMES[request.operation] if verb != "POST" else {}
            request.query_params, request.operation_query, request.query = _take(query, names)
            request.verb = verb
        return request

    def read(self, request: CallerRequest, body: bytes, headers: Mapping[str, str]) -> None:
        """Adds what the body says. After a fault, `request` holds enough to answer it."""
        if request.binding.is_grpc:
            return self._read_grpc(request, body, headers)
        is_rest, version = isinstance(request.binding, Rest), request.version
        is_json = "json" in headers.get("Content-Type", "json").lower()
        value = self._parse(request, body, is_json) if body or not is_rest else None
        value = {} if is_rest and value is None else value  # Go's client writes null for no body.
        if self._checks_ownership and body:
            request.parsed_body = value
        if not is_rest or (type(value) is dict and "jsonrpc" in value):
            self._open_envelope(request, value, version)
        elif type(value) is dict:
            request.params = {
                **value,
                **(request.query_params or {}),
                **(request.path_params or {}),
            }
            if self._detects_base64_depth and request.binding is REST_0_3:
                _choose_base64_depth(request, headers)
        else:
            raise Malformed("the body", "must be an object").blame_caller()
        return self._check_version(request.binding, version)

    def _read_grpc(self, request: CallerRequest, body: bytes, headers: Mapping[str, str]) -> None:
        """The method has given the version and the operation."""
        version = request.binding.version
        self._check_version(request.binding, served_as(headers.get(VERSION_HEADER, "")))
        request.binding = bindings_named(GRPC, self._base64)[version]
        try:
            request.params = request.binding.parse_request(body, request.operation)
        except Untranslatable as fault:
            request.params, request.untranslatable = fault.approximate_value, fault.blame_caller()
        except Malformed as fault:
            raise errors.INVALID_REQUEST(f"Invalid request: {fault}") from None
        if request.route_names and request.params.get("tenant") in request.route_names:
            request.tenant_is_route_name = True
            del request.params["tenant"]
        if self._detects_base64_depth and version == VERSION_0_3:
            _choose_base64_depth(request, headers)

    def _provisional_request(self, version: str, query: str) -> CallerRequest:
        return CallerRequest(JSONRPC.get(version or self._usual) or JSONRPC[NEWEST], query=query)

    def _match(self, verb: str, path: str, version: str) -> CallerRequest | None:
        new, old = REST_1_0, self._old_rest
        tenant, _, below_tenant = path[1:].partition("/")
        readings: list[tuple[Rest, str, Json]] = [
            (new, path, {}),
            (old, path, {}),
            (new, "/" + below_tenant, {"tenant": unquote(tenant)}),
        ]
        if version == NEWEST:  # then /v1 can only be a tenant
            readings.append(readings.pop(1))
        for binding, subpath, found in readings:
            for route in binding.routes.values():
                if (params := route.match(verb, subpath)) is not None:
                    return CallerRequest(binding, route.operation, path_params=found | params)
        if EXTENDED_CARD_0_2.match(verb, path) is not None:
            # A card in the schema's form, which is also how the Python SDK has it in 0.3.
            return CallerRequest(REST_0_3_TWICE, Operation.EXTENDED_CARD)
        return None

    def _parse(self, request: CallerRequest, body: bytes, is_json: bool) -> Any:
        try:
            return jsontext.loads(body, self._checks_ownership)
        except Untranslatable as fault:
            request.untranslatable = fault.blame_caller()
            return fault.approximate_value
        except jsontext.NotJson as fault:
            if is_json:
                raise errors.PARSE_ERROR(f"Parse error: {fault}") from None
            error = errors.CONTENT_TYPE_NOT_SUPPORTED("The body must be application/json")
            raise error.mark(status=415 if request.operation else None) from None
        except Malformed as fault:
            raise errors.INVALID_REQUEST(f"Invalid request: {fault}") from None

    def _open_envelope(self, request: CallerRequest, envelope: Any, version: str) -> None:
        if isinstance(request.binding, Rest):
            request.binding, request.operation = (
                self._provisional_request(version, "").binding,
                None,
            )
        if type(envelope) is not dict:
            raise errors.INVALID_REQUEST("Invalid request: send one JSON-RPC object, not a batch")
        call_id, method = envelope.get("id"), envelope.get("method")
        if call_id is not None and type(call_id) not in (str, int, Decimal):
            raise errors.INVALID_REQUEST("Invalid request: id must be a string or a number")
        request.id = call_id
        if type(method) is not str or not method:
            raise errors.INVALID_REQUEST("Invalid request: method must be a string")
        if speakers := _METHODS.get(method):
            if len(speakers) > 1:
                wanted = [version] if version else self._offered
                speakers = [each for each in speakers if each.version in wanted] or speakers
                request.alternative_binding = speakers[1] if len(speakers) > 1 else None
            request.binding = speakers[0]
            request.operation = speakers[0].operations[method]
        if envelope.get("jsonrpc") != "2.0":
            raise errors.INVALID_REQUEST('Invalid request: jsonrpc must be "2.0"')
        params = envelope.get("params")
        request.params = {} if params is None else params
        if request.operation and request.binding.version == VERSION_0_3:
            is_send = request.operation in SENDS
            request.is_fasta2a_shaped = _has_untagged_parts(params) if is_send else call_id is None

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
