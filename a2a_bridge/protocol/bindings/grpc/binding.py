"""The gRPC binding. Its envelope is the method's path, and errors travel beside the message."""

from typing import Any

from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.bindings.base import (
    GRPC,
    AgentRequest,
    Binding,
    CallerRequest,
    StreamWriter,
)
from a2a_bridge.protocol.bindings.grpc import messages, resource_names
from a2a_bridge.protocol.bindings.grpc.methods import METHODS
from a2a_bridge.protocol.bindings.grpc.status import write_status
from a2a_bridge.protocol.dialects.v1_0 import Dialect
from a2a_bridge.protocol.errors import A2AError, Malformed, Untranslatable
from a2a_bridge.protocol.hub import Event, Json, Operation


class Grpc(Binding):
    name = GRPC
    is_protobuf = True
    streams_as_sse = False

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self.methods = METHODS[self.version]
        # 0.3 has `tasks/ID` in place of an id.
        self._uses_resource_names = type(dialect) is not Dialect

    def request(self, operation: Operation, params: Json) -> AgentRequest:
        if (method := self.methods.get(operation)) is None:
            raise errors.UNSUPPORTED_OPERATION(f"A2A {self.version} has no {operation} operation")
        try:
            params = (
                resource_names.request_to_proto(operation, params)
                if self._uses_resource_names
                else params
            )
            body = messages.encode(params, method.request_type)
        except Malformed as fault:
            raise fault.blame_caller() from None
        return AgentRequest("POST", method.path, "", body)

    def forwarded(self, request: CallerRequest, body: bytes, tenant: str = "") -> AgentRequest:
        assert request.operation
        method = self.methods[request.operation]
        if request.tenant_is_route_name:
            message: Any = method.request_type.FromString(body)
            message.tenant = tenant
            body = message.SerializeToString()  # Protobuf keeps the fields that it does not know.
        return AgentRequest("POST", method.path, "", body)

    def tenant_in(self, body: bytes, operation: Operation) -> str:
        """Blank also where the body cannot be read, which the decode step goes on to report."""
        try:
            message = messages.parse(body, self.methods[operation].request_type)
        except Malformed:
            return ""
        return getattr(message, "tenant", "")

    def parse_request(self, body: bytes, operation: Operation | None) -> Any:
        assert operation
        params = messages.decode(body, self.methods[operation].request_type)
        if not self._uses_resource_names:
            return params
        resource_names.drop_absent_media_types(params, body)
        try:
            return resource_names.request_from_proto(operation, params)
        except Malformed as fault:
            raise Untranslatable(fault.field, fault.problem, {}) from None

    def parse_reply(self, body: bytes, operation: Operation | None) -> Any:
        assert operation
        result = messages.decode(body, self.methods[operation].response_type)
        if not self._uses_resource_names:
            return result
        resource_names.drop_absent_media_types(result, body)
        return resource_names.result_from_proto(operation, result)

    def open_reply(self, reply: Any, status: int) -> Any:
        return reply

    def reply(self, call_id: Any, result: Any, operation: Operation = Operation.SEND) -> bytes:
        result = (
            resource_names.result_to_proto(operation, result)
            if self._uses_resource_names
            else result
        )
        try:
            return messages.encode(result, self.methods[operation].response_type)
        except Malformed as fault:
            problem = f"The agent's reply cannot be sent over gRPC: {fault}"
            raise errors.INVALID_AGENT_RESPONSE(problem) from None

    def frame(self, event: bytes, sse_fields: bytes) -> bytes:
        return event

    def stream_writer(self, call_id: Any) -> StreamWriter:
        return _MessageWriter(self)

    def error(self, call_id: Any, error: A2AError) -> tuple[int, bytes]:
        """An error is no body on gRPC. This is its status as JSON, for people to read."""
        code, message, _ = write_status(error, self.version)
        return 200, jsontext.dumps({"error": {"status": code, "message": message}})


class _MessageWriter(StreamWriter):
    def __init__(self, binding: Grpc) -> None:
        self._write, self._encode = binding.dialect.event_writer(), binding.reply

    def write(self, events: list[Event], written: list[bytes]) -> None:
        for result in self._write(events):
            written.append(self._encode(None, result, Operation.STREAM))
