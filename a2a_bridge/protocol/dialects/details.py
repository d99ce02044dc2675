"""An error's `data`: any value before 1.0, and since then a list of typed details."""

from typing import Any

from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Json

_ERROR_INFO = "type.googleapis.com/google.rpc.ErrorInfo"
_VALUE = "type.googleapis.com/google.protobuf.Value"
_DOMAIN = "a2a-protocol.org"


def typed(error: A2AError) -> list[Json]:
    """The details for a 1.0 caller, led by an ErrorInfo. Untyped data rides in a Value."""
    details = error.data
    if not _are_details(details):
        details = [] if details is None else [{"@type": _VALUE, "value": details}]
    if error_info(details):
        return list(details)
    info: Json = {"@type": _ERROR_INFO, "reason": error.kind.reason, "domain": _DOMAIN}
    if error.code != error.kind.code:
        info["metadata"] = {"code": str(error.code)}  # HTTP+JSON has no other place for it
    return [info, *details]


def untyped(error: A2AError) -> Any:
    """The data for an older caller: an object, since the Go client can read nothing else."""
    data = error.data
    is_wrapped = _are_details(data) and [one["@type"] for one in data] == [_ERROR_INFO, _VALUE]
    if is_wrapped and data[0].get("metadata") in _trivial_metadata(error):
        data = data[1].get("value")
    if data is None or type(data) is dict:
        return data
    return {"details" if type(data) is list else "value": data}


def error_info(details: Any) -> Json:
    found = (one for one in details if one["@type"] == _ERROR_INFO) if _are_details(details) else ()
    return next(iter(found), {})


def _trivial_metadata(error: A2AError) -> tuple[object, ...]:
    return None, {}, {"code": str(error.code)}


def _are_details(data: Any) -> bool:
    return type(data) is list and all(type(item) is dict and "@type" in item for item in data)
