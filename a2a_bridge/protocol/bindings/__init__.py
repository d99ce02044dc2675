"""The envelopes around A2A's objects: JSON-RPC, HTTP+JSON and, in `grpc`, gRPC."""

from a2a_bridge.protocol.bindings.base import (
    GRPC,
    AgentRequest,
    Binding,
    CallerRequest,
    StreamWriter,
)
from a2a_bridge.protocol.bindings.jsonrpc import JsonRpc
from a2a_bridge.protocol.bindings.rest import Rest

__all__ = ["GRPC", "AgentRequest", "Binding", "CallerRequest", "JsonRpc", "Rest", "StreamWriter"]
