"""Reads only the ids and the state of a result or an event, whose bytes pass on as they are."""

from typing import Any

from a2a_bridge.protocol.dialects.reading import KnownIds, Reader, unwrapped
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import ARTIFACT_UPDATE, MESSAGE, STATUS_UPDATE, Event, Json

_IDS = {"id": "id", "sessionId": "sessionId", "taskId": "taskId", "contextId": "contextId"}
_IDS |= {"task_id": "taskId", "context_id": "contextId"}


def read_outline(result: Any, reader: Reader, known: KnownIds) -> Event | None:
    """A task comes as a status update. None if it names nothing that `known` does not have."""
    try:
        kind, value = unwrapped(result)
    except Malformed:
        return None
    outline: Json = {}
    for name in filter(value.__contains__, _IDS):
        if type(value[name]) is str:
            outline[_IDS[name]] = value[name]
    if kind == MESSAGE:
        return Event(kind, outline)
    if "id" in outline and not outline.get("taskId"):
        outline["taskId"] = outline.pop("id")
    task_id = outline.get("taskId") or None
    if kind == ARTIFACT_UPDATE and task_id in (None, known.task_id) and known.context_id:
        return None
    status = value["status"] if type(value.get("status")) is dict else {}
    for parts in (("state", "timestamp"), ()):  # A state that no version has reads as unknown.
        update = outline | {"status": {name: status[name] for name in parts if name in status}}
        try:
            reader.status_update(update, known)
        except Malformed:
            continue
        if kind == ARTIFACT_UPDATE:
            return Event(kind, {name: update[name] for name in ("taskId", "contextId")})
        return Event(STATUS_UPDATE, update)
    return None
