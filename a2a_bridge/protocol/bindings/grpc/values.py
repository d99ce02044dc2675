"""What users own, in `data` and `metadata`, to and from protobuf's Struct and Value.

A fault's path ends at that field, since the keys inside it are content and faults are logged.
`depth` counts the messages around the one that is written.
"""

from contextlib import suppress
from decimal import Decimal
from math import isfinite
from typing import Any

from google.protobuf.struct_pb2 import NULL_VALUE, Struct, Value

from a2a_bridge.protocol.bindings.grpc.wire import MAX_DEPTH, TOO_DEEP
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Json

_MAX_WHOLE = 2**53
_NOT_FINITE = "holds NaN or infinity, which JSON cannot carry"


def read_struct(struct: Struct) -> Json:
    """Protobuf loses the order of keys and varies it between processes, so they are sorted."""
    fields = struct.fields
    return {key: read_value(fields[key]) for key in sorted(fields)}


def read_value(value: Value) -> Any:
    kind = value.WhichOneof("kind")
    if kind == "string_value":
        return value.string_value
    if kind == "number_value":
        number = value.number_value
        if not isfinite(number):
            raise Malformed("", _NOT_FINITE)
        # Typed readers refuse 1.0 for an integer, and a double cannot tell it from 1.
        return int(number) if number.is_integer() and abs(number) <= _MAX_WHOLE else number
    if kind == "struct_value":
        return read_struct(value.struct_value)
    if kind == "list_value":
        return [read_value(item) for item in value.list_value.values]
    return value.bool_value if kind == "bool_value" else None


def write_struct(given: Any, depth: int) -> Struct:
    if type(given) is not dict:
        raise Malformed("", "must be an object")
    struct = Struct()
    _fill_struct(struct, given, depth)
    return struct


def write_value(given: Any, depth: int) -> Value:
    value = Value()
    _fill(value, given, depth)
    return value


def write_text(text: Any, depth: int = 0) -> str:
    if not isinstance(text, str):
        raise Malformed("", "must be a string")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise Malformed("", "holds half of a UTF-16 surrogate pair") from None
    return text


def _fill_struct(struct: Struct, given: Json, depth: int) -> None:
    fields = struct.fields
    for key, item in given.items():
        _fill(fields[write_text(key)], item, depth + 2)  # A map's entry is a message too.


def _fill(value: Value, given: Any, depth: int) -> None:
    if depth > MAX_DEPTH or (depth == MAX_DEPTH and type(given) in (dict, list)):
        raise Malformed("", TOO_DEEP)
    if isinstance(given, str):
        value.string_value = write_text(given)
    elif type(given) is dict:
        value.struct_value.SetInParent()
        _fill_struct(value.struct_value, given, depth + 1)
    elif type(given) is list:
        value.list_value.SetInParent()
        add = value.list_value.values.add
        for item in given:
            _fill(add(), item, depth + 2)
    elif type(given) is bool:
        value.bool_value = given
    elif given is None:
        value.null_value = NULL_VALUE
    else:
        value.number_value = _double(given)


def _double(number: int | float | Decimal) -> float:
    """A number crosses if it comes back equal, written in the fewest digits that name it."""
    if type(number) is int and abs(number) <= _MAX_WHOLE:
        return number
    if type(number) is float:
        if not isfinite(number):
            raise Malformed("", _NOT_FINITE)
        return number
    with suppress(OverflowError, ValueError):
        double = float(number)
        if isfinite(double) and Decimal(repr(double)) == number:
            return double
    raise Malformed("", "holds a number that gRPC cannot carry exactly; send it as a string")
