"""The JSON-RPC 2.0 binding."""

from itertools import count
from typing import Any

from a2a_bridge.protocol import jsontext, sse
from a2a_bridge.protocol.bindings.base import AgentRequest, Binding, CallerRequest
from a2a_bridge.protocol.dialects.v1_0 import Dialect
from a2a_bridge.protocol.errors import (
    INTERNAL_ERROR,
    UNSUPPORTED_OPERATION,
    A2AError,
    Malformed,
    agent_error,
)
from a2a_bridge.protocol.hub import Json, Operation
from a2a_bridge.protocol.vocabulary import OPERATIONS

_call_ids = count(1)


class JsonRpc(Binding):
    name = "JSONRPC"

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self.methods = {
            Operation(name): names.jsonrpc[self.version]
            for name, names in OPERATIONS.items()
            if self.version in names.jsonrpc
        }
        self.operations = {method: operation for operation, method in self.methods.items()}

    def envelope(self, call_id: Any, operation: Operation, params: Json) -> Json:
        if operation not in self.methods:
            raise UNSUPPORTED_OPERATION(f"A2A {self.version} has no {operation} operation")
        envelope = {"jsonrpc": "2.0", "id": call_id, "method": self.methods[operation]}
        if params or type(self.dialect) is Dialect:  # 1.0 always has them.
            envelope["params"] = params
        return envelope

    def request(self, operation: Operation, params: Json) -> AgentRequest:
        envelope = self.envelope(next(_call_ids), operation, params)
        return AgentRequest("POST", "", "", jsontext.dumps(envelope))

    def forwarded(self, request: CallerRequest, body: bytes, tenant: str = "") -> AgentRequest:
        return AgentRequest("POST", "", "", body)

    def open_reply(self, reply: Any, status: int) -> Any:
        if type(reply) is not dict:
            raise Malformed("the body", "is not a JSON-RPC response")
        if "error" in reply and reply["error"] is not None:
            raise self.dialect.read_error(_read_error(reply["error"], "jsonrpc" in reply))
        if "result" in reply:
            return reply["result"]
        # The Python 0.3 SDK answers a delete with neither member. Others skip the envelope.
        return None if "jsonrpc" in reply else reply

    def reply(self, call_id: Any, result: Any, operation: Operation = Operation.SEND) -> bytes:
        return jsontext.dumps({"jsonrpc": "2.0", "id": call_id, "result": result})

    def envelope_of_events(self, call_id: Any) -> tuple[bytes, bytes]:
        return b'{"jsonrpc":"2.0","id":%b,"result":' % jsontext.dumps(call_id), b"}"

    def error(self, call_id: Any, error: A2AError) -> tuple[int, bytes]:
        response = {"jsonrpc": "2.0", "id": call_id, "error": self.dialect.write_error(error)}
        return error.status or 200, jsontext.dumps(response)

    def error_event(self, call_id: Any, error: A2AError) -> bytes:
        # Unnamed, because some clients lose the code of an event that is named `error`.
        return sse.frame(self.error(call_id, error)[1])


def _read_error(error: Any, enveloped: bool) -> A2AError:
    fields = error if type(error) is dict else {"message": error}
    code, message = fields.get("code"), fields.get("message")
    if type(code) is not int or (code > 0 and not enveloped):
        if not enveloped:
            raise Malformed("the body", "holds an error that is not JSON-RPC's")
        code = INTERNAL_ERROR.code
    text = message if type(message) is str else "The agent reported an error"
    return agent_error(code, text, fields.get("data"))
