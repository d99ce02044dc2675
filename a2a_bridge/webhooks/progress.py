"""Keeps a task from going backwards, when an agent's notifications come late or out of order."""

from collections.abc import Iterable

from a2a_bridge.protocol import tasks
from a2a_bridge.protocol.hub import (
    STATUS_UPDATE,
    TASK,
    TERMINAL,
    WORKING,
    Event,
    Message,
    Status,
    Task,
)
from a2a_bridge.protocol.vocabulary import ENUMS

_SUBMITTED = ENUMS.states["submitted"].hub


def is_behind(status: Status, other: Status) -> bool:
    """Times settle only what the states leave open, since many agents give none."""
    has_ended, other_has_ended = status["state"] in TERMINAL, other["state"] in TERMINAL
    if has_ended != other_has_ended:
        return other_has_ended
    if (status["state"], other["state"]) == (_SUBMITTED, WORKING):
        return not tasks.is_older(other, status)
    return tasks.is_older(status, other)


def is_late(event: Event, task: Task) -> bool:
    return event.kind in (TASK, STATUS_UPDATE) and is_behind(event.value["status"], task["status"])


def fold(task: Task, event: Event) -> Task:
    """The task after an event. A late one gives its content, but not its status."""
    folded = tasks.detached(task)
    if not is_late(event, task):
        tasks.apply(folded, event)
        # Two snapshots with one status can be ordered only by their chunks.
        if event.kind == TASK and folded["status"] == task["status"]:
            _add_artifacts(folded, task)
        return folded
    messages = [event.value["status"].get("message")]
    if event.kind == TASK:
        _add_artifacts(folded, event.value)
        messages[:0] = event.value.get("history", ())
    _add_messages(folded, messages)
    return folded


def caught_up(task: Task, other: Task) -> Task:
    """A copy of one view of a task, with the status and artifacts in which another is ahead."""
    task = tasks.detached(task)
    _add_artifacts(task, other)
    if is_behind(task["status"], other["status"]):
        task["status"] = other["status"]
    return task


def merged_with_seen(task: Task, seen: Task) -> Task:
    """A copy of a folded task, with all that the webhook has already seen in a read one."""
    joined = tasks.detached(seen) | caught_up(task, seen)
    if "history" in seen:
        joined["history"] = list(seen["history"])
        _add_messages(joined, task.get("history", ()))
    if "metadata" in seen:
        joined["metadata"] = seen["metadata"] | task.get("metadata", {})
    return joined


def artifacts_are_consistent(task: Task, other: Task) -> bool:
    """Whether each artifact that both have differs only in how far it has got."""
    theirs = {one["artifactId"]: one["parts"] for one in other.get("artifacts", ())}
    return all(
        part == their_part
        for one in task.get("artifacts", ())
        for part, their_part in zip(one["parts"], theirs.get(one["artifactId"], ()), strict=False)
    )


def _add_messages(task: Task, messages: Iterable[Message | None]) -> None:
    known = [*task.get("history", ()), task["status"].get("message")]
    seen = {message["messageId"] for message in known if message}
    for message in messages:
        if message and message["messageId"] not in seen:
            seen.add(message["messageId"])
            task.setdefault("history", []).append(message)


def _add_artifacts(task: Task, other: Task) -> None:
    """Adds those that the task lacks, or has only the beginning of."""
    artifacts = {one["artifactId"]: one for one in task.get("artifacts", ())}
    for theirs in other.get("artifacts", ()):
        ours, parts = artifacts.get(theirs["artifactId"]), theirs["parts"]
        if ours is None or parts != ours["parts"] == parts[: len(ours["parts"])]:
            artifacts[theirs["artifactId"]] = tasks.with_parts(theirs, parts)
    if artifacts:
        task["artifacts"] = list(artifacts.values())
