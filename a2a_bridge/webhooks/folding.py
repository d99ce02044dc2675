"""Decides what a webhook is shown for a notification, given what it has been shown. No I/O."""

from a2a_bridge.protocol import ids, jsontext, tasks
from a2a_bridge.protocol.fields import PARKING_KEY
from a2a_bridge.protocol.hub import ARTIFACT_UPDATE, TASK, TERMINAL, Event, Task
from a2a_bridge.protocol.jsonsize import MAX_VALUES, has_too_many_values
from a2a_bridge.webhooks import progress

_TRUNCATED = {"truncated": True}


def folded(kept: Task | None, event: Event, task_id: str) -> Task:
    """The task after an event. A whole task that is not late replaces a truncated one."""
    is_whole = event.kind == TASK
    if kept and not (is_whole and is_truncated(kept) and not progress.is_late(event, kept)):
        return progress.fold(kept, event)
    task = tasks.blank(task_id, event.value.get("contextId") or ids.context_of(task_id))
    tasks.apply(task, event)
    return task


def merge_fetched_and_folded(fetched: Task, notified: Task, event: Event) -> Task:
    """An agent may notify before it has saved, and may save nothing once the task has ended."""
    has_ended = fetched["status"]["state"] in TERMINAL
    is_ahead = has_ended or progress.is_behind(notified["status"], fetched["status"])
    if "status" in event.value and not is_ahead:
        fetched["status"] = notified["status"]
    is_after_end = event.kind == ARTIFACT_UPDATE and notified["status"]["state"] in TERMINAL
    if is_after_end and not event.value.get("append"):
        tasks.apply(fetched, event)
    return progress.caught_up(fetched, notified)


def within_limits(task: Task, max_bytes: int) -> Task:
    """Past the limits of a body, only the state and its time are kept, and the task says so."""
    text = jsontext.dumps(task)
    if len(text) <= max_bytes and (len(text) <= MAX_VALUES or not has_too_many_values(text)):
        return task
    return truncated(task)


def truncated(task: Task) -> Task:
    return {
        "id": task["id"],
        "contextId": task["contextId"],
        "status": tasks.without_message(task["status"]),
        "metadata": {PARKING_KEY: _TRUNCATED},
    }


def is_truncated(task: Task) -> bool:
    return bool(task.get("metadata", {}).get(PARKING_KEY) == _TRUNCATED)
