"""Each version's service and its methods. No other module imports the SDK's generated protos."""

from typing import NamedTuple

from a2a.compat.v0_3 import a2a_v0_3_pb2
from a2a.types import a2a_pb2
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.vocabulary import OPERATIONS


class Method(NamedTuple):
    path: str
    request_type: type[Message]
    response_type: type[Message]
    is_streaming: bool


def _method(method: MethodDescriptor) -> Method:
    return Method(
        f"/{method.containing_service.full_name}/{method.name}",
        GetMessageClass(method.input_type),
        GetMessageClass(method.output_type),
        method.server_streaming,
    )


# By version, newest first.
SERVICES: dict[str, ServiceDescriptor] = {
    "1.0": a2a_pb2.DESCRIPTOR.services_by_name["A2AService"],
    "0.3": a2a_v0_3_pb2.DESCRIPTOR.services_by_name["A2AService"],
}
METHODS = {
    version: {
        Operation(name): _method(service.methods_by_name[names.grpc[version]])
        for name, names in OPERATIONS.items()
        if version in names.grpc
    }
    for version, service in SERVICES.items()
}
VERSION_OF_PATH = {
    method.path: version for version, methods in METHODS.items() for method in methods.values()
}
