"""The envelopes around A2A's objects: JSON-RPC and HTTP+JSON."""

from a2a_bridge.protocol.bindings.base import AgentRequest, Binding, Request, StreamWriter
from a2a_bridge.protocol.bindings.jsonrpc import JsonRpc
from a2a_bridge.protocol.bindings.rest import Rest

__all__ = ["AgentRequest", "Binding", "JsonRpc", "Request", "Rest", "StreamWriter"]
