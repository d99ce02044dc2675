"""The statuses that a gRPC library makes up itself, which only their text tells from an agent's.

That text may hold the agent's address, so it is never passed on.
"""

import re

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError

# No library makes these up.
_ONLY_AGENTS = (
    "NOT_FOUND",
    "INVALID_ARGUMENT",
    "FAILED_PRECONDITION",
)
_NOT_CONNECTED = re.compile(r"failed to connect to all addresses|DNS resolution|errors resolving")
_BROKEN = re.compile(
    r"\b(ipv[46]|unix|dns):\S|Stream removed|RST_STREAM|GOAWAY|Socket closed|http2 header"
    r"|metadata size exceeds|(?i:(sent|send) message larger than max)"
)
_TOO_LARGE = re.compile(r"larger than max|exceeds maximum", re.IGNORECASE)
# As Python, JavaScript, Go, Java and .NET put it, and as grpcio reports a proxy's 404.
_NO_METHOD = re.compile(
    r"^$|Method not found|does not implement|unknown (service|method)|is unimplemented|status: 404"
)
_NOT_IMPLEMENTED = re.compile(r"method (\w+ )?not implemented", re.IGNORECASE)


def to_a2a_error(code: str, text: str, version: str, *, is_connected: bool) -> A2AError | None:
    """The error for a status with no A2A error in it. None if the agent chose that status."""
    if code in _ONLY_AGENTS:
        return None
    if code == "UNIMPLEMENTED":
        is_stub = _NOT_IMPLEMENTED.search(text)  # The service is there, so the version is right.
        if is_stub or version == "1.0" or _NO_METHOD.search(text):
            error = errors.METHOD_NOT_FOUND(f"The agent lacks this gRPC method of A2A {version}")
            return error.mark(from_agent=True, needs_rediscovery=not is_stub)
    if code == "DEADLINE_EXCEEDED":
        return errors.AGENT_TIMEOUT("The agent did not answer before the call's deadline")
    if code == "UNAVAILABLE" and not is_connected and _NOT_CONNECTED.match(text):
        return errors.AGENT_FAILED("The agent cannot be reached").mark(
            had_no_effect=True, cause=text
        )
    if code == "RESOURCE_EXHAUSTED" and _TOO_LARGE.search(text):
        if "CLIENT: Received" in text:
            return errors.AGENT_FAILED("The agent's reply is larger than limits.body_bytes")
        if "CLIENT: Sent" in text or not re.search(r"(?i)\bsen[dt]", text):
            return errors.TOO_LARGE("The request is larger than the agent accepts over gRPC")
    if code in ("UNAVAILABLE", "CANCELLED") or _BROKEN.search(text):
        kind = {"UNAUTHENTICATED": errors.UNAUTHENTICATED, "PERMISSION_DENIED": errors.FORBIDDEN}
        return kind.get(code, errors.AGENT_FAILED)(f"The call to the agent ended with gRPC {code}")
    return None
