"""Errors as gRPC statuses, in the form that each version's clients and servers go by."""

import re
from typing import NamedTuple

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings.grpc import failures, trailer
from a2a_bridge.protocol.dialects import details
from a2a_bridge.protocol.errors import BY_CODE, BY_REASON, KINDS, A2AError, ErrorKind
from a2a_bridge.protocol.hub import Json, Operation
from a2a_bridge.protocol.losses import count_loss
from a2a_bridge.protocol.vocabulary import ERRORS

# Past 8 kB of trailers, grpcio's clients start to report RESOURCE_EXHAUSTED in the error's place.
_MESSAGE_BYTES = 2000  # once percent-encoded
_TRAILER_BYTES = 4000  # before base64
_ESCAPED = re.compile(rb"[^ -$&-~]")

_TABLES = ERRORS.grpc
_BY_NAME = {name: KINDS[kind] for kind, name in _TABLES.names.items()}
_GENERIC_KINDS = (errors.INTERNAL_ERROR, errors.INVALID_REQUEST)


class Status(NamedTuple):
    code: str  # its name, such as NOT_FOUND
    message: str
    details: bytes = b""  # the value of `trailer.KEY`


def write_status(error: A2AError, version: str) -> Status:
    """Gives a code, a name before the text and an ErrorInfo. Each 0.3 client reads only one."""
    code, text = error.kind.grpc, error.message
    if version == "0.3":
        code = _TABLES.to_0_3.get(error.kind.name, code)
        text = f"{_TABLES.names[BY_CODE[error.kind.code].name]}: {text}"
    text = _clipped(text)
    return Status(code, text, trailer.write(code, text, _details(error), _TRAILER_BYTES))


def read_status(
    status: Status, version: str, operation: Operation, *, is_connected: bool = False
) -> A2AError:
    """If the bridge's channel `is_connected`, "failed to connect" is the agent's own error."""
    code, text = status.code, status.message
    data = trailer.read(status.details)
    info = details.error_info(data)
    name, colon, rest = text.partition(": ")
    named = _BY_NAME.get(name) if colon and version == "0.3" else None
    stated = BY_REASON.get(str(info.get("reason"))) or named
    if not (stated or status.details) and (
        failure := failures.to_a2a_error(code, text, version, is_connected=is_connected)
    ):
        return failure
    kind = stated or _by_status(code, operation)
    text = (rest if named else text) or "The agent reported an error"
    error = errors.agent_error(_own_code(info, kind) or kind.code, text, data or None)
    if code in _TABLES.transport and error.kind in _GENERIC_KINDS:
        kind = KINDS[_TABLES.transport[code]]
        own_code = kind.code if error.code == error.kind.code else error.code
        error = kind(text, error.data).mark(code=own_code, from_agent=True)
        # With no details, this may as well be an agent that ran out of something halfway.
        error.had_no_effect &= kind is not errors.RATE_LIMITED or bool(data)
    return error.mark(needs_rediscovery=error.kind in errors.NEED_REDISCOVERY)


def _by_status(code: str, operation: Operation) -> ErrorKind:
    meanings = _TABLES.by_status.get(code, {})
    return KINDS[meanings.get(operation) or meanings.get("any", errors.INTERNAL_ERROR.name)]


def _own_code(info: Json, kind: ErrorKind) -> int | None:
    """Returns `metadata.code` if it is negative or the kind is generic. Any other is user data."""
    metadata = info.get("metadata")
    text = str(metadata.get("code")) if type(metadata) is dict else ""
    is_code = re.fullmatch(r"-?[0-9]{1,10}", text) and (text[0] == "-" or kind in _GENERIC_KINDS)
    return int(text) if is_code else None


def _details(error: A2AError) -> list[Json]:
    """Clients type an error by its first ErrorInfo, so that one must be small and well formed."""
    (lead,) = details.typed(error.kind("").mark(code=error.code))
    given = details.typed(error)
    info = details.error_info(given)
    metadata = info.get("metadata", {})
    can_lead = (
        info | {"metadata": {}} == lead | {"metadata": {}}
        and type(metadata) is dict
        and all(type(item) is str for item in metadata.values())
        and lead.get("metadata", {}).items() <= metadata.items()
        and len(ascii(metadata)) < _TRAILER_BYTES - _MESSAGE_BYTES - 200
    )
    return [info, *(one for one in given if one is not info)] if can_lead else [lead, *given]


def _clipped(text: str) -> str:
    """HTTP/2 allows no space at a value's ends, and Python's clients compare the two copies."""
    data = text.strip()[: _MESSAGE_BYTES + 1].encode(errors="replace")
    if len(data) + 2 * len(_ESCAPED.findall(data)) <= _MESSAGE_BYTES:
        return data.decode()
    count_loss("error.message")
    while len(data) + 2 * len(_ESCAPED.findall(data)) > _MESSAGE_BYTES - 3:
        data = data[: len(data) * 9 // 10]
    return data.decode(errors="ignore") + "..."
