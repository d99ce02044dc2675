"""The fields that ProtoJSON spells as one string, number or boolean."""

from datetime import datetime, timedelta
from typing import Any

import pybase64
from google.protobuf.timestamp_pb2 import Timestamp

from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import in_utc

_EPOCH = datetime(1970, 1, 1)
_SECOND = timedelta(seconds=1)


def write_bool(given: Any, depth: int) -> bool:
    if type(given) is not bool:
        raise Malformed("", "must be true or false")
    return given


def write_int32(given: Any, depth: int) -> int:
    if type(given) is not int or not -(2**31) <= given < 2**31:
        raise Malformed("", "must be an integer that fits in 32 bits")
    return given


def write_enum(numbers: dict[str, int], given: Any, depth: int) -> int:
    if type(given) is int:
        return write_int32(given, depth)
    if not isinstance(given, str) or given not in numbers:
        raise Malformed("", "is not one that A2A defines")
    return numbers[given]


def write_bytes(given: Any, depth: int) -> bytes:
    try:
        return pybase64.b64decode(given, validate=True)
    except (TypeError, ValueError):
        raise Malformed("", "is not base64") from None


def write_time(given: Any, depth: int) -> Timestamp:
    text = in_utc(given) if type(given) is str else None
    if text is None:
        raise Malformed("", "must be an ISO 8601 time")
    seconds = (datetime.fromisoformat(text[:19]) - _EPOCH) // _SECOND
    return Timestamp(seconds=seconds, nanos=int(text[20:-1].ljust(9, "0")))


def read_time(time: Timestamp) -> str:
    try:
        return time.ToJsonString()
    except ValueError:
        raise Malformed("", "is not a time in the years 1 to 9999") from None
