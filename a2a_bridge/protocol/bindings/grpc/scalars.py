"""The fields that ProtoJSON spells as one string, number or boolean."""

from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

import pybase64
from google.protobuf.timestamp_pb2 import Timestamp

from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import in_utc

_EPOCH = datetime(1970, 1, 1)
_SECOND = timedelta(seconds=1)
_SECONDS = range((datetime.min - _EPOCH) // _SECOND, (datetime.max - _EPOCH) // _SECOND + 1)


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


def write_time(given: Any, depth: int) -> dict[str, int]:
    text = in_utc(given) if type(given) is str else None
    if text is None:
        raise Malformed("", "must be an ISO 8601 time")
    return {"seconds": _seconds_of(text[:19]), "nanos": int(text[20:-1].ljust(9, "0"))}


def read_time(time: Timestamp) -> str:
    """Gives the text that `ToJsonString` does, with 0, 3, 6 or 9 digits of a fraction."""
    seconds, nanos = time.seconds, time.nanos
    if seconds not in _SECONDS or not 0 <= nanos < 10**9:
        raise Malformed("", "is not a time in the years 1 to 9999")
    fraction = f".{nanos:09}".removesuffix("000").removesuffix("000") if nanos else ""
    return f"{_text_of(seconds)}{fraction}Z"


# Most times are the present one, so on a busy route the calendar is seldom consulted.
@lru_cache(maxsize=64)
def _seconds_of(text: str) -> int:
    return (datetime.fromisoformat(text) - _EPOCH) // _SECOND


@lru_cache(maxsize=64)
def _text_of(seconds: int) -> str:
    return (_EPOCH + seconds * _SECOND).isoformat()
