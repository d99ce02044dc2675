"""The `grpc-status-details-bin` trailer: an error's typed details, in a google.rpc.Status."""

from contextlib import suppress

from google.protobuf import json_format
from google.protobuf.any_pb2 import Any as Packed
from google.protobuf.message import DecodeError
from google.protobuf.struct_pb2 import Struct, Value
from google.rpc import code_pb2, error_details_pb2, status_pb2  # type: ignore[import-untyped]

from a2a_bridge.protocol.bindings.grpc import values
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Json
from a2a_bridge.protocol.losses import count_loss

KEY = "grpc-status-details-bin"

_PREFIX = "type.googleapis.com/"
_VALUE = _PREFIX + Value.DESCRIPTOR.full_name
_STRUCT = _PREFIX + Struct.DESCRIPTOR.full_name
_STANDARD = [
    _PREFIX + one.full_name for one in error_details_pb2.DESCRIPTOR.message_types_by_name.values()
]


def write(code: str, message: str, details: list[Json], max_bytes: int) -> bytes:
    """A detail that protobuf cannot hold or that has no room is left out, and counted."""
    status = status_pb2.Status(code=code_pb2.Code.Value(code), message=message)
    room = max_bytes - status.ByteSize()
    for detail in details:
        try:
            packed = _pack(detail)
        except Malformed:
            packed = None
        if packed is None or (size := packed.ByteSize() + 3) > room:
            count_loss("error.data")
        else:
            status.details.append(packed)
            room -= size
    data: bytes = status.SerializeToString()
    return data


def read(data: bytes) -> list[Json]:
    details = []
    try:
        for packed in status_pb2.Status.FromString(data).details:
            try:
                details.append(_unpack(packed))
            except (Malformed, DecodeError, json_format.Error, ValueError):
                count_loss("error.data")
    except DecodeError:
        count_loss("error.data")
    return details


def _pack(detail: Json) -> Packed:
    packed = Packed()
    if detail["@type"] in _STANDARD:
        with suppress(json_format.Error, TypeError, ValueError):
            return json_format.ParseDict(detail, Packed())
    if detail["@type"] == _VALUE and detail.keys() == {"@type", "value"}:
        packed.Pack(values.write_value(detail["value"], 0))
    elif detail["@type"] == _STRUCT and detail.keys() == {"@type", "value"}:
        packed.Pack(values.write_struct(detail["value"], 0))
    else:  # With no proto to go by, it rides in a Struct beside the name of its type.
        packed.Pack(values.write_struct(detail, 0))
    return packed


def _unpack(packed: Packed) -> Json:
    if packed.type_url in _STANDARD:
        return dict(json_format.MessageToDict(packed))  # It gives an OrderedDict.
    if packed.type_url == _VALUE:
        return {"@type": _VALUE, "value": values.read_value(Value.FromString(packed.value))}
    if packed.type_url == _STRUCT:
        fields = values.read_struct(Struct.FromString(packed.value))
        return fields if "@type" in fields else {"@type": _STRUCT, "value": fields}
    raise Malformed("a detail", "has a type that the bridge does not know")
