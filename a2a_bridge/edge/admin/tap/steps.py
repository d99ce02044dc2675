"""One step of a tapped call: kept as raw bytes on the call's path, and read and masked off it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from a2a_bridge.edge.admin.tap.masking import Mask, masked_headers
from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.bindings import Binding
from a2a_bridge.protocol.errors import A2AError, Malformed, Untranslatable
from a2a_bridge.protocol.hub import Json, Operation

MAX_BODY_BYTES = 2**20  # Reading a larger one would hold up other calls.
_OVERHEAD_BYTES = 1024


class Body(NamedTuple):
    data: bytes
    parse: Callable[[bytes], Any] = jsontext.loads
    is_protobuf: bool = False


def request_body(data: bytes | None, binding: Binding, operation: Operation | None) -> Body:
    parse = partial(binding.parse_request, operation=operation)
    return Body(data or b"", parse, binding.is_protobuf)


def reply_body(data: bytes, binding: Binding, operation: Operation | None) -> Body:
    """It may be one event of a stream."""
    return Body(data, partial(binding.parse_reply, operation=operation), binding.is_protobuf)


def grpc_status_body(error: A2AError) -> Body | None:
    """The status with which a gRPC agent has ended the call, as JSON."""
    if not isinstance(error.grpc_status, tuple):
        return None
    code, message, _ = error.grpc_status
    return Body(jsontext.dumps({"error": {"status": code, "message": message}}))


@dataclass(slots=True)
class Step:
    facts: Json  # They are safe to show as they are.
    headers: Mapping[str, str] | None = None
    body: Body | None = None
    secrets: set[str] = field(default_factory=set)
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.facts["at"] = time.time()
        self.size = _OVERHEAD_BYTES + (sum(map(len, self.headers.values())) if self.headers else 0)
        if self.body and len(self.body.data) > MAX_BODY_BYTES:
            self.facts["body"] = f"<{len(self.body.data):,} bytes, too many to show>"
            self.body = None
        elif self.body:
            self.size += len(self.body.data)

    def line(self, *, shows_content: bool) -> bytes:
        shown, mask = self.facts, Mask(shows_content=shows_content, secrets=self.secrets)
        if self.headers:
            shown["headers"] = masked_headers(self.headers.items())
        if self.body and self.body.data:
            data, parse, is_protobuf = self.body
            try:
                shown["body"] = mask.body(parse(data))
            except Untranslatable as fault:
                shown |= {"body": mask.body(fault.approximate_value), "fault": str(fault)}
            except Malformed as fault:
                # In broken protobuf, nothing marks the credentials.
                shown["body"] = mask.unreadable(data, is_text=not is_protobuf)
                shown["fault"] = str(fault)
        return jsontext.dumps(shown) + b"\n"
