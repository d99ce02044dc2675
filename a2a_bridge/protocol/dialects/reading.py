"""Reads messages, tasks and events into the hub, by their shape rather than their label."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from a2a_bridge.protocol import ids
from a2a_bridge.protocol.dialects.parts import unnest_data
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import (
    Enum,
    Fields,
    Strings,
    at_index,
    in_utc,
    read_each,
    read_field,
    rename,
    require,
)
from a2a_bridge.protocol.hub import (
    ARTIFACT_UPDATE,
    MESSAGE,
    STATUS_UPDATE,
    TASK,
    UNKNOWN,
    Event,
    Json,
)
from a2a_bridge.protocol.losses import count_loss
from a2a_bridge.protocol.vocabulary import ENUMS, any_to_hub

MESSAGE_FIELDS = Fields(
    "message",
    kind=str,
    messageId=str,
    contextId=str,
    taskId=str,
    role=Enum,
    parts=list,
    metadata=dict,
    extensions=Strings,
    referenceTaskIds=Strings,
)
ARTIFACT_FIELDS = Fields(
    "artifact",
    artifactId=str,
    name=str,
    description=str,
    parts=list,
    metadata=dict,
    extensions=Strings,
)
STATUS_FIELDS = Fields("status", state=Enum, message=dict, timestamp=str)
TASK_FIELDS = Fields(
    "task", id=str, contextId=str, status=dict, artifacts=list, history=list, metadata=dict
)
STATUS_UPDATE_FIELDS = Fields(
    "statusUpdate", taskId=str, contextId=str, status=dict, final=bool, metadata=dict
)
ARTIFACT_UPDATE_FIELDS = Fields(
    "artifactUpdate",
    taskId=str,
    contextId=str,
    artifact=dict,
    append=bool,
    lastChunk=bool,
    metadata=dict,
)

_STATES = any_to_hub(ENUMS.states)
_ROLES = any_to_hub(ENUMS.roles)
_NO_ROLE = ("", "0", "ROLE_UNSPECIFIED")
_KINDS = {tag: kind for kind, tag in ENUMS.events.items()}
WRAPPERS = {kind: kind for kind in ENUMS.events} | {
    "status_update": STATUS_UPDATE,
    "artifact_update": ARTIFACT_UPDATE,
    "msg": MESSAGE,
}


@dataclass(slots=True)
class KnownIds:
    """The ids that a call has shown so far, for the replies and events that leave them out."""

    task_id: str = ""
    context_id: str = ""
    artifact_id: str = ""
    # For a dialect that has none.
    artifact_id_by_index: dict[Any, Any] = field(default_factory=dict)


class Reader:
    """A strict reader is for callers, who can mend a request. An agent's gaps are filled in."""

    def __init__(self, read_part: Callable[[Any, bool], None], *, strict: bool) -> None:
        self.strict = strict
        self._read_part = read_part

    def parts(self, parts: list[Any]) -> None:
        try:
            for part in parts:
                self._read_part(part, self.strict)
        except Malformed as fault:
            raise at_index(fault, "parts", parts, part) from None

    def message(self, message: Any) -> None:
        MESSAGE_FIELDS.normalize(message)
        message.pop("kind", None)
        message["role"] = _ROLES.get(message.get("role")) or self._odd_role(message)
        self.parts(message.get("parts") or self._find_parts(message))
        if not message.get("messageId"):
            if self.strict:
                raise Malformed("messageId", "is required")
            message["messageId"] = ids.derived(message["role"], message["parts"])

    def _odd_role(self, message: Json) -> str:
        role = message.get("role", "")
        if self.strict:
            raise Malformed("role", "must be the user or the agent" if role else "is required")
        if role in _NO_ROLE or role.lower() == "assistant":
            return ENUMS.roles["agent"].hub
        return _loosely(role, _ROLES, "role")

    def _find_parts(self, message: Json) -> list[Any]:
        if type(message.get("content")) is list:
            rename(message, "content", "parts")
            read_each(message, "parts", unnest_data)
        parts: list[Any] = message.setdefault("parts", [])
        if not parts and (self.strict or message.get("content")):
            raise Malformed("parts", "must hold at least one part")
        return parts

    def artifact(self, artifact: Any) -> None:
        ARTIFACT_FIELDS.normalize(artifact)
        self.parts(artifact.setdefault("parts", []))

    def status(self, status: Any) -> None:
        STATUS_FIELDS.normalize(status)
        state = status.get("state", UNKNOWN)
        status["state"] = _STATES.get(state) or _loosely(state, _STATES, "state")
        if "message" in status:
            read_field(status, "message", self.message)
        if "timestamp" in status:
            status["timestamp"] = in_utc(status["timestamp"])
            if status["timestamp"] is None:
                del status["timestamp"]
                count_loss("status.timestamp")

    def task(self, task: Json, known: KnownIds) -> None:
        TASK_FIELDS.normalize(task)
        _fill_status(task, "id")
        read_field(task, "status", self.status)
        read_each(task, "history", self.message)
        read_each(task, "artifacts", self.artifact)
        for position, artifact in enumerate(task.get("artifacts", ())):
            if not artifact.get("artifactId"):
                artifact["artifactId"] = _artifact_id(artifact, position)
        if not task.get("id"):
            task["id"] = known.task_id or ids.derived(task)
        known.task_id = task["id"]
        _fill_and_remember_context(task, known)

    def event(self, value: Any, known: KnownIds) -> Event:
        kind, value = unwrapped(value)
        if kind == ARTIFACT_UPDATE:
            self.artifact_update(value, known)
        elif kind == STATUS_UPDATE:
            self.status_update(value, known)
            return Event(kind, value, value.pop("final", False))
        elif kind == TASK:
            self.task(value, known)
        else:
            self.message(value)
        return Event(kind, value)

    def status_update(self, update: Json, known: KnownIds) -> None:
        STATUS_UPDATE_FIELDS.normalize(update)
        _fill_status(update, "taskId")
        read_field(update, "status", self.status)
        _fill_and_remember_ids(update, known)

    def artifact_update(self, update: Json, known: KnownIds) -> None:
        ARTIFACT_UPDATE_FIELDS.normalize(update)
        update.pop("final", None)
        artifact: Any = update.get("artifact")
        try:
            self.artifact(artifact)
        except Malformed as fault:
            raise fault.within("artifact") from None
        if not (name := artifact.get("artifactId")):
            continued = update.get("append") and known.artifact_id
            name = artifact["artifactId"] = continued or _artifact_id(artifact, 0)
        known.artifact_id = name
        _fill_and_remember_ids(update, known)


def _fill_status(value: Json, id_field: str) -> None:
    """ProtoJSON leaves out a status that was never set, which reads as the unknown state."""
    if value.get(id_field):
        value.setdefault("status", {})
    require(value, "status")


def unwrapped(value: Any) -> tuple[str, Json]:
    """Which of the four kinds of event a value is, and the object itself."""
    if type(value) is not dict:
        raise Malformed("", "must be an object")
    tag = value.pop("kind", None)
    if type(tag) is str and (kind := _KINDS.get(tag)) and type(value.get(kind)) is not dict:
        return kind, value
    if "status" not in value:
        for name, inner in value.items():
            if name in WRAPPERS and type(inner) is dict:
                if len(value) > 1 and sum(item is not None for item in value.values()) > 1:
                    count_loss("event.(unknown)")
                inner.pop("kind", None)
                return WRAPPERS[name], inner
    return _kind_by_fields(value), value


def _kind_by_fields(value: Json) -> str:
    if "artifact" in value:
        return ARTIFACT_UPDATE
    if "status" in value:
        is_update = value.keys() & {"final", "taskId", "task_id"} and "artifacts" not in value
        return STATUS_UPDATE if is_update else TASK
    if "parts" in value or "role" in value:
        return MESSAGE
    if "id" in value and value.keys() & {"contextId", "artifacts", "history"}:
        return TASK
    raise Malformed("", "is no task, message or update")


def _loosely(text: str, table: dict[str, str], name: str) -> str:
    """An enum value in a letter case or with a separator that no version uses."""
    word = text.strip().lower().replace("_", "-").removeprefix("task-state-").removeprefix("role-")
    if value := table.get(word.replace("cancelled", "canceled")):
        return value
    raise Malformed(name, "is not one that A2A defines")


def _artifact_id(artifact: Json, position: int) -> str:
    return ids.derived(position, artifact.get("name") or artifact["parts"])


def _fill_and_remember_ids(update: Json, known: KnownIds) -> None:
    task_id, context_id = known.task_id, known.context_id
    if task_id == update.get("taskId") and context_id == update.get("contextId") and context_id:
        return
    if not update.get("taskId"):
        update["taskId"] = update.pop("id") if type(update.get("id")) is str else known.task_id
        require(update, "taskId")
    known.task_id = update["taskId"]
    _fill_and_remember_context(update, known)


def _fill_and_remember_context(value: Json, known: KnownIds) -> None:
    if not value.get("contextId"):
        session = value.pop("sessionId") if type(value.get("sessionId")) is str else ""
        value["contextId"] = session or known.context_id or ids.context_of(known.task_id)
    known.context_id = value["contextId"]
