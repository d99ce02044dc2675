"""The HTTP+JSON binding: routes, and each version's error body."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote, urlencode

from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.bindings.base import AgentRequest, Binding, CallerRequest
from a2a_bridge.protocol.dialects import details
from a2a_bridge.protocol.dialects.v1_0 import Dialect
from a2a_bridge.protocol.errors import (
    BY_REASON,
    DENIALS,
    INTERNAL_ERROR,
    KINDS,
    A2AError,
    Malformed,
    agent_error,
)
from a2a_bridge.protocol.hub import Json, Operation
from a2a_bridge.protocol.losses import count_loss
from a2a_bridge.protocol.vocabulary import ERRORS, OPERATIONS

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class RestRoute:
    def __init__(self, operation: Operation, line: str) -> None:
        self.operation = operation
        *self.verbs, self.template = line.split()
        self.names: list[str] = _PLACEHOLDER.findall(self.template)
        # An encoded colon in an id is part of the id, unless only a verb can be meant.
        colon = ":" if "GET" in self.verbs else "(?::|%3[Aa])"
        pattern = _PLACEHOLDER.sub(r"(?P<\1>[^/]+)", self.template.replace(":", colon))
        self._pattern = re.compile(pattern)

    def match(self, verb: str, path: str) -> dict[str, str] | None:
        found = self._pattern.fullmatch(path) if verb in self.verbs else None
        return {name: unquote(text) for name, text in found.groupdict().items()} if found else None

    def path(self, params: Mapping[str, Any]) -> str:
        tenant = "/" + _segment(params["tenant"]) if params.get("tenant") else ""
        return tenant + self.template.format_map({n: _segment(params[n]) for n in self.names})


def _segment(text: str) -> str:
    """Whatever an id holds, it stays one path segment."""
    return text.replace(".", "%2E") if text in (".", "..") else quote(text, safe="")


def routes_of(version: str) -> dict[Operation, RestRoute]:
    return {
        Operation(name): RestRoute(Operation(name), names.rest[version])
        for name, names in OPERATIONS.items()
        if version in names.rest
    }


class Rest(Binding):
    name = "HTTP+JSON"

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self.routes = routes_of(self.version)
        self._has_typed_errors = type(dialect) is Dialect  # 1.0 writes a google.rpc.Status.

    def request(self, operation: Operation, params: Json) -> AgentRequest:
        route = self.routes[operation]
        verb, path = route.verbs[0], route.path(params)
        rest = {name: item for name, item in params.items() if name not in (*route.names, "tenant")}
        if verb == "POST":
            return AgentRequest(verb, path, "", jsontext.dumps(rest))
        return AgentRequest(verb, path, _query(rest), None)

    def forwarded(self, request: CallerRequest, body: bytes, tenant: str = "") -> AgentRequest:
        assert request.operation
        path = self.routes[request.operation].path(request.path_params or {})
        is_empty = body in (b"", b"null", b"null\n")
        return AgentRequest(request.verb, path, request.operation_query, None if is_empty else body)

    def open_reply(self, reply: Any, status: int) -> Any:
        if type(reply) is dict:
            if type(reply.get("error")) is dict:
                raise _read_error(reply["error"], status)
            # Gateways write their own errors in the form of 0.3, but never with its codes.
            has_code = type(reply.get("code")) is int and reply["code"] < 0
            if type(reply.get("message")) is str and (has_code or not self._has_typed_errors):
                raise _read_error(reply, status)
        if status >= 300:
            raise Malformed("the body", "is not an A2A error")
        return reply

    def reply(self, call_id: Any, result: Any, operation: Operation = Operation.SEND) -> bytes:
        return jsontext.dumps(result)

    def error(self, call_id: Any, error: A2AError) -> tuple[int, bytes]:
        status = error.status or error.kind.http[self.version]
        body = self.dialect.write_error(error)
        if self._has_typed_errors:
            fields = {"code": status, "status": error.kind.grpc, "message": error.message}
            body = {"error": fields | {"details": body["data"]}}
        return status, jsontext.dumps(body)


def _query(params: Json) -> str:
    scalars = {name: item for name, item in params.items() if type(item) in (str, int, bool)}
    if len(scalars) < len(params):
        count_loss("params.metadata" if "metadata" in params else "params.(unknown)")
    spelled = {n: str(item).lower() if type(item) is bool else item for n, item in scalars.items()}
    return urlencode(spelled, quote_via=quote)


def _read_error(error: Json, status: int) -> A2AError:
    """Reads 1.0's form, JavaScript's 0.3 form with a code, and Python's with none."""
    data = error.get("details", error.get("data"))
    message = error.get("message")
    text = message if type(message) is str else "The agent reported an error"
    if status < 300 and type(error.get("code")) is int and (kind := DENIALS.get(error["code"])):
        return kind(text, data).mark(from_agent=True)  # The Go SDK refuses a stream in an event.
    return agent_error(_code(error, details.error_info(data), status), text, data)


def _code(error: Json, info: Json, status: int) -> int:
    metadata, stated = info.get("metadata"), error.get("code")
    own_code = str(metadata.get("code")) if type(metadata) is dict else ""
    if re.fullmatch(r"-[0-9]{1,9}", own_code):
        return int(own_code)
    if kind := BY_REASON.get(str(info.get("reason"))):
        return kind.code
    if type(stated) is int and stated < 0:
        return stated
    name = ERRORS.by_status.get(stated if type(stated) is int and status < 300 else status)
    if name is None and status > 500:
        raise Malformed("the body", "is not an A2A error")
    return KINDS[name].code if name else INTERNAL_ERROR.code
