"""The one error type, and the kinds of it that `mappings/errors.yaml` lists."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

from a2a_bridge.protocol.vocabulary import ERRORS


@dataclass(frozen=True, eq=False)
class ErrorKind:
    name: str
    code: int
    reason: str
    grpc: str
    http: Mapping[str, int]
    status: int | None = None  # set where the HTTP status matters on JSON-RPC too

    def __call__(self, message: str, data: Any = None) -> "A2AError":
        return A2AError(self, message, data)


class _Marks(TypedDict, total=False):
    kind: ErrorKind
    code: int
    status: int | None
    headers: Mapping[str, str] | None
    had_no_effect: bool
    from_agent: bool
    needs_rediscovery: bool
    is_between_events: bool
    cause: str
    task_id: str
    verbatim: object
    grpc_status: object


class A2AError(Exception):
    """Why a call failed, in terms that every dialect and binding can write."""

    headers: Mapping[str, str] | None = None
    from_agent = False  # the message is the agent's, so it may hold content and is never logged
    needs_rediscovery = False  # the agent may no longer be what discovery found
    is_between_events = False  # a stream broke off, but no event was cut
    cause = ""  # for the operator only, never a caller: it may name an internal address
    task_id = ""  # for the log too: the task whose reply cannot be read, if that much is known
    verbatim: object = None  # the agent's own reply or event, for a caller who speaks as it does
    grpc_status: object = None  # A gRPC agent has ended the call with this.

    def __init__(self, kind: ErrorKind, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.code = kind.code
        self.status = kind.status
        self.message = message
        self.data = data
        # Whether the call is known to have had no effect.
        self.had_no_effect = kind not in _UNCERTAIN

    def mark(self, **marks: Unpack[_Marks]) -> "A2AError":
        """Changes the error in place, and returns it to be raised."""
        vars(self).update(marks)
        return self


def _kinds() -> dict[str, ErrorKind]:
    kinds = {name: ErrorKind(name, **dict(row)) for name, row in ERRORS.protocol.items()}
    for name, row in ERRORS.transport.items():
        like = kinds[row.like]
        kinds[name] = ErrorKind(name, like.code, like.reason, row.grpc, like.http, row.status)
    return kinds


KINDS = _kinds()
BY_CODE = {KINDS[name].code: KINDS[name] for name in ERRORS.protocol}
BY_REASON = {kind.reason: kind for kind in BY_CODE.values()}

TASK_NOT_FOUND = KINDS["task_not_found"]
PUSH_NOT_SUPPORTED = KINDS["push_not_supported"]
UNSUPPORTED_OPERATION = KINDS["unsupported_operation"]
CONTENT_TYPE_NOT_SUPPORTED = KINDS["content_type_not_supported"]
INVALID_AGENT_RESPONSE = KINDS["invalid_agent_response"]
EXTENDED_CARD_NOT_CONFIGURED = KINDS["extended_card_not_configured"]
EXTENSION_REQUIRED = KINDS["extension_required"]
VERSION_NOT_SUPPORTED = KINDS["version_not_supported"]
PARSE_ERROR = KINDS["parse_error"]
INVALID_REQUEST = KINDS["invalid_request"]
METHOD_NOT_FOUND = KINDS["method_not_found"]
INVALID_PARAMS = KINDS["invalid_params"]
INTERNAL_ERROR = KINDS["internal_error"]

UNAUTHENTICATED = KINDS["unauthenticated"]
FORBIDDEN = KINDS["forbidden"]
REFUSED = KINDS["refused"]
NO_SUCH_PATH = KINDS["no_such_path"]
CALLER_TOO_SLOW = KINDS["caller_too_slow"]
TOO_LARGE = KINDS["too_large"]
RATE_LIMITED = KINDS["rate_limited"]
AGENT_FAILED = KINDS["agent_failed"]
AGENT_UNAVAILABLE = KINDS["agent_unavailable"]
AGENT_TIMEOUT = KINDS["agent_timeout"]
CREDENTIALS_REFUSED = KINDS["credentials_refused"]
TOKEN_UNAVAILABLE = KINDS["token_unavailable"]
ISSUER_UNAVAILABLE = KINDS["issuer_unavailable"]
OVERLOADED = KINDS["overloaded"]
SHUTTING_DOWN = KINDS["shutting_down"]
STORE_UNAVAILABLE = KINDS["store_unavailable"]

# The agent's verdicts on the caller, by HTTP status. They pass with their headers.
DENIALS = {kind.status: kind for kind in (UNAUTHENTICATED, FORBIDDEN, RATE_LIMITED)}

_UNCERTAIN = {
    INTERNAL_ERROR,
    INVALID_AGENT_RESPONSE,
    AGENT_FAILED,
    AGENT_UNAVAILABLE,
    AGENT_TIMEOUT,
}


def agent_error(code: int, message: str, data: Any = None) -> A2AError:
    """An error as the agent stated it. A code of the agent's own is kept."""
    kind = KINDS[ERRORS.from_go[code]] if code in ERRORS.from_go else BY_CODE.get(code)
    kind = kind or INTERNAL_ERROR
    return kind(message, data).mark(code=code, from_agent=True)


GATEWAY_ERRORS = (AGENT_FAILED, AGENT_UNAVAILABLE, AGENT_TIMEOUT)
NOT_OFFERED = (METHOD_NOT_FOUND, UNSUPPORTED_OPERATION)
# These may mean that the agent now speaks another version.
NEED_REDISCOVERY = (METHOD_NOT_FOUND, VERSION_NOT_SUPPORTED)


class Malformed(Exception):
    """A value that cannot be read. Whoever knows which side sent it calls a `blame_` method."""

    def __init__(self, field: str, problem: str) -> None:
        self.field = field
        self.problem = problem

    def within(self, parent: str) -> "Malformed":
        return Malformed(f"{parent}.{self.field}" if self.field else parent, self.problem)

    def __str__(self) -> str:
        return f"{self.field or 'the value'} {self.problem}"

    def blame_caller(self) -> A2AError:
        violation = {"field": self.field, "description": self.problem}
        detail = {
            "@type": "type.googleapis.com/google.rpc.BadRequest",
            "fieldViolations": [violation],
        }
        return INVALID_PARAMS(f"Invalid parameters: {self}", [detail])

    def blame_agent(self) -> A2AError:
        return INVALID_AGENT_RESPONSE(f"The agent's reply cannot be read: {self}")


class Untranslatable(Malformed):
    """A body that may pass unchanged, but not be translated. `approximate_value` has its ids."""

    def __init__(self, field: str, problem: str, approximate_value: Any) -> None:
        super().__init__(field, problem)
        self.approximate_value = approximate_value
