"""Turns tasks into updates and updates into tasks, all in the hub."""

from typing import Any, cast

from a2a_bridge.protocol import ids
from a2a_bridge.protocol.fields import sortable
from a2a_bridge.protocol.hub import (
    AGENT,
    ARTIFACT_UPDATE,
    COMPLETED,
    MESSAGE,
    STATUS_UPDATE,
    TASK,
    WORKING,
    Artifact,
    Event,
    Json,
    Message,
    Status,
    Task,
)


def blank(task_id: str, context_id: str) -> Task:
    """A task of which nothing is known but that the agent is at work on it."""
    return {"id": task_id, "contextId": context_id, "status": {"state": WORKING}}


def from_message(message: Message) -> Task:
    """A direct reply, for a version that can only be answered with a task."""
    task_id = message.get("taskId") or ids.derived("task", message["messageId"])
    return {
        "id": task_id,
        "contextId": message.get("contextId") or ids.context_of(task_id),
        "status": {"state": COMPLETED, "message": message},
    }


def joined(messages: list[Message]) -> Message:
    """One Message of the parts of many. An echo of the user's own is not part of the answer."""
    own = [message for message in messages if message["role"] == AGENT] or messages
    whole: Any = {}
    metadata: Json = {}
    for message in own:
        whole = message | whole
        metadata |= cast(Json, message).get("metadata", {})
    whole["parts"] = [part for message in own for part in message["parts"]]
    return cast(Message, whole | ({"metadata": metadata} if metadata else {}))


def is_older(status: Status, other: Status) -> bool:
    """False unless both have a time."""
    time, others = status.get("timestamp"), other.get("timestamp")
    return bool(time and others and sortable(time) < sortable(others))


def status_update(task: Task, status: Status, *, last: bool = False) -> Event:
    return Event(STATUS_UPDATE, _ids_of(task) | {"status": status}, last)


def artifact_update(task: Task, artifact: Artifact, *, append: bool = False) -> Event:
    return Event(ARTIFACT_UPDATE, _ids_of(task) | {"artifact": artifact, "append": append})


def as_updates(task: Task, *, last: bool = False) -> list[Event]:
    """The updates that bring any earlier view of a task up to this one."""
    status = status_update(task, task["status"], last=last)
    if "metadata" in task:
        status.value["metadata"] = task["metadata"]
    return [*(artifact_update(task, artifact) for artifact in task.get("artifacts", ())), status]


def apply(task: Task, event: Event) -> None:
    """Folds an event into a task, as a client would. The event's lists are left as they are."""
    if event.kind == ARTIFACT_UPDATE:
        artifacts = {artifact["artifactId"]: artifact for artifact in task.get("artifacts", ())}
        add_chunk(artifacts, event.value)
        task["artifacts"] = list(artifacts.values())
    elif event.kind == STATUS_UPDATE:
        if "message" in task["status"]:
            task.setdefault("history", []).append(task["status"]["message"])
        task["status"] = event.value["status"]
        if "metadata" in event.value:
            task["metadata"] = task.get("metadata", {}) | event.value["metadata"]
    elif event.kind == MESSAGE:
        task.setdefault("history", []).append(event.value)
    elif event.kind == TASK:
        task.update(detached(event.value))


def detached(task: Task) -> Task:
    """A copy that later folding does not reach. The parts and messages themselves are shared."""
    copy = task.copy()
    if "history" in task:
        copy["history"] = list(task["history"])
    if "artifacts" in task:
        copy["artifacts"] = [with_parts(one, one["parts"]) for one in task["artifacts"]]
    return copy


def with_parts(artifact: Artifact, parts: list[Json]) -> Artifact:
    return {**artifact, "parts": list(parts)}


def add_chunk(artifacts: dict[str, Artifact], update: Json) -> None:
    chunk = update["artifact"]
    if update.get("append") and chunk["artifactId"] in artifacts:
        artifacts[chunk["artifactId"]]["parts"] += chunk["parts"]
    else:
        artifacts[chunk["artifactId"]] = with_parts(chunk, chunk["parts"])


def _ids_of(task: Task) -> Json:
    return {"taskId": task["id"], "contextId": task["contextId"]}


def without_message(status: Status) -> Status:
    copy = status.copy()
    copy.pop("message", None)
    return copy
