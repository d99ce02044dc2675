"""Whether a reply is the one that the agent gave, in the caller's version."""

from datetime import UTC, datetime
from typing import Any

import orjson

from benchmarks.peers.versions import Json


class WrongReply(Exception):
    pass


class ErrorReply(WrongReply):
    def __init__(self, status: int, error: Json) -> None:
        super().__init__(f"HTTP {status}, error {error}")
        self.status = status
        self.code = error["code"]


def result_of(status: int, body: bytes, request_id: int) -> Json:
    try:
        reply = orjson.loads(body)
    except orjson.JSONDecodeError:
        raise WrongReply(f"HTTP {status}, not JSON: {body[:100]!r}") from None
    expect([reply.get("jsonrpc"), reply.get("id")], ["2.0", request_id])
    if "error" in reply:
        raise ErrorReply(status, reply["error"])
    expect(status, 200)
    return reply["result"]


def timestamp_of(value: Json) -> str:
    """The caller cannot foresee it, and so asks only that it be recent."""
    timestamp = value["status"]["timestamp"]
    if abs((datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()) > 600:
        raise WrongReply(f"the timestamp {timestamp} is not of this run")
    return timestamp


def expect(actual: Any, expected: Any) -> None:
    if not _matches(actual, expected):
        raise WrongReply(f"expected {expected!s:.600}\nbut got  {actual!s:.600}")


def _matches(actual: Any, expected: Any) -> bool:
    """Equal, but for fields that only spell out a default, such as `"append": false`."""
    if actual == expected:
        return True
    if isinstance(actual, list) and isinstance(expected, list):
        return len(actual) == len(expected) and all(map(_matches, actual, expected))
    if isinstance(actual, dict) and isinstance(expected, dict):
        has_extras = any(value for key, value in actual.items() if key not in expected)
        return not has_extras and all(_matches(actual.get(key), expected[key]) for key in expected)
    return False
