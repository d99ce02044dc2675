"""The envelopes around A2A's objects: JSON-RPC and HTTP+JSON."""

from a2a_bridge.protocol import dialects
from a2a_bridge.protocol.bindings.base import Binding, HttpRequest, Incoming, StreamWriter
from a2a_bridge.protocol.bindings.jsonrpc import JsonRpc
from a2a_bridge.protocol.bindings.rest import Rest

__all__ = [
    "JSONRPC",
    "Binding",
    "HttpRequest",
    "Incoming",
    "JsonRpc",
    "Rest",
    "StreamWriter",
    "rest_bindings",
]

# By version, newest first.
JSONRPC = {each.version: JsonRpc(each) for each in (dialects.V10, dialects.V03, dialects.V01)}

REST_1_0 = Rest(dialects.V10)
_REST_0_3 = {"once": Rest(dialects.V03_REST), "twice": Rest(dialects.V03_REST_TWICE)}


def rest_bindings(base64: str) -> dict[str, Rest]:
    """By version, newest first. `base64` says how often 0.3 encodes a file."""
    return {"1.0": REST_1_0, "0.3": _REST_0_3["twice" if base64 == "twice" else "once"]}
