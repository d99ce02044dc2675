"""Finds the task and the context that a value names, in any dialect, without reading it whole."""

from typing import Any

from a2a_bridge.protocol.hub import ARTIFACT_UPDATE, MESSAGE, STATUS_UPDATE, TASK, Event

MAX_LOGGED_ID_LENGTH = 128
_WRAPPERS = (MESSAGE, TASK, STATUS_UPDATE, ARTIFACT_UPDATE)


def ids_in(value: Any) -> tuple[str, str]:
    """The ids in params, a result or an event, cut to a length that is fit to log and to store."""
    if type(value) is Event:
        value = value.value
    if type(value) is not dict:
        return "", ""
    if "id" not in value:  # A 0.1 send has its ids beside its message.
        for name in _WRAPPERS:
            if type(inner := value.get(name)) is dict:
                value = inner
                break
    task_id = value.get("taskId") or value.get("id")  # A push config has an id of its own.
    context_id = value.get("contextId") or value.get("sessionId")
    return (
        task_id[:MAX_LOGGED_ID_LENGTH] if type(task_id) is str else "",
        context_id[:MAX_LOGGED_ID_LENGTH] if type(context_id) is str else "",
    )
