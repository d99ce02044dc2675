"""What every binding does, towards agents and towards callers."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from a2a_bridge.protocol import jsontext, sse
from a2a_bridge.protocol.dialects.v1_0 import Dialect
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Event, Json, Operation

GRPC = "GRPC"  # The binding itself is imported only where it is used, since it needs an extra.


class AgentRequest(NamedTuple):
    verb: str
    path: str  # below the agent's endpoint, percent-encoded
    query: str
    body: bytes | None


class Binding:
    """One dialect in one envelope. There is one instance for each pair."""

    name: str  # This is how cards spell it.
    is_protobuf = False
    streams_as_sse = True

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.version = dialect.version
        self.is_grpc = self.name == GRPC

    def request(self, operation: Operation, params: Json) -> AgentRequest:
        raise NotImplementedError

    def forwarded(self, request: "CallerRequest", body: bytes, tenant: str = "") -> AgentRequest:
        """A caller's own request, for an agent that speaks as the caller does."""
        raise NotImplementedError

    def parse_request(self, body: bytes, operation: Operation | None) -> Any:
        return jsontext.loads(body)

    def parse_reply(self, body: bytes, operation: Operation | None) -> Any:
        """A reply or, for a stream, one event. It is still in its envelope and its dialect."""
        return jsontext.loads(body or b"null")

    def open_reply(self, reply: Any, status: int) -> Any:
        """The result inside a reply or an event. Raises the error inside it, if it holds one."""
        raise NotImplementedError

    def reply(self, call_id: Any, result: Any, operation: Operation = Operation.SEND) -> bytes:
        raise NotImplementedError

    def frame(self, event: bytes, sse_fields: bytes) -> bytes:
        """An agent's own event, ready to be sent on."""
        return sse.frame(event, sse_fields)

    def stream_writer(self, call_id: Any) -> "StreamWriter":
        return StreamWriter(self, call_id)

    def envelope_of_events(self, call_id: Any) -> tuple[bytes, bytes]:
        """What stands before and after each result in a stream."""
        return b"", b""

    def error(self, call_id: Any, error: A2AError) -> tuple[int, bytes]:
        """The HTTP status and the body."""
        raise NotImplementedError

    def error_event(self, call_id: Any, error: A2AError) -> bytes:
        return sse.frame(self.error(call_id, error)[1], sse.ERROR_EVENT_FIELD)


class StreamWriter:
    """Turns the events of one stream into bytes."""

    def __init__(self, binding: Binding, call_id: Any) -> None:
        before, after = binding.envelope_of_events(call_id)
        self._start, self._end = b"data: " + before, after + b"\n\n"
        self._write = binding.dialect.event_writer()

    def write(self, events: list[Event], written: list[bytes]) -> None:
        """Adds to `written`, which keeps the events before one that cannot be written."""
        for result in self._write(events):
            written.append(b"".join((self._start, jsontext.dumps(result), self._end)))


@dataclass(slots=True)
class CallerRequest:
    """A caller's request, out of its envelope but still in its own dialect."""

    binding: Binding
    operation: Operation | None = None
    params: Any = None
    id: Any = None
    path_params: Mapping[str, str] | None = None
    version: str = ""  # blank unless the caller states one
    path_tenant: str = ""  # on JSON-RPC, where it belongs in the params
    verb: str = "POST"
    query: str = ""  # It is sent on to the agent, and lacks A2A's own parameters.
    extensions: tuple[str, ...] = ()  # those that the query names
    query_params: Mapping[str, str] | None = None
    operation_query: str = ""  # the operation's parameters, as they were written
    # The other reading, where 0.1 and 0.3 share the method or the encoding of files is not known.
    alternative_binding: Binding | None = None
    # It has 0.3's method names but not its shapes, as from fasta2a's own client.
    is_fasta2a_shaped: bool = False
    # Why it cannot be translated, though it could pass unchanged.
    untranslatable: A2AError | None = None
    # A tenant among these names the route, and is not for the agent.
    route_names: Container[str] = ()
    tenant_is_route_name: bool = False
    parsed_body: Any = None  # On a route with ownership, it is kept until the call is planned.
    deadline: float = inf  # The caller gives up at this time, on the monotonic clock.
