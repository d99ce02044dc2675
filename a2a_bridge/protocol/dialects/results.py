"""Reads each operation's result into the hub, whichever dialect's shape it has."""

from typing import Any

from a2a_bridge.protocol.dialects.params import check_push_config
from a2a_bridge.protocol.dialects.reading import Reader, Thread
from a2a_bridge.protocol.errors import TASK_NOT_FOUND, Malformed
from a2a_bridge.protocol.fields import Fields, each, rename
from a2a_bridge.protocol.hub import MESSAGE, STATUS_UPDATE, TASK, Event, Json, Operation

_TASK_PAGE = Fields("result", tasks=list, nextPageToken=str, pageSize=int, totalSize=int)
_CONFIG_PAGE = Fields("result", configs=list, nextPageToken=str)
_NESTED_CONFIG = Fields("result", taskId=str, id=str, pushNotificationConfig=dict)


def read_result(operation: Operation, result: Any, reader: Reader, thread: Thread) -> Any:
    """A send gives an `Event`, a delete None, and the rest their 1.0 objects. Cards pass unread."""
    match operation:
        case Operation.SEND | Operation.STREAM:
            return _reply(result, reader, thread)
        case Operation.GET | Operation.CANCEL | Operation.SUBSCRIBE:
            return _task(result, reader, thread)
        case Operation.LIST:
            return _tasks(result, reader)
        case Operation.SET_PUSH | Operation.GET_PUSH:
            return _push_config(result, thread)
        case Operation.LIST_PUSH:
            return _push_configs(result, thread)
        case Operation.DELETE_PUSH:
            return None
        case Operation.EXTENDED_CARD:
            return result


def _reply(result: Any, reader: Reader, thread: Thread) -> Event:
    event = reader.event(result, thread)
    if event.kind == STATUS_UPDATE:
        rename(event.value, "taskId", "id")
        reader.task(event.value, thread)
        return Event(TASK, event.value)
    if event.kind not in (TASK, MESSAGE):
        raise Malformed("", "is neither a task nor a message")
    return event


def _task(result: Any, reader: Reader, thread: Thread) -> Any:
    reply = _reply(result, reader, thread)
    if reply.kind != TASK:
        raise Malformed("", "is not a task")
    return reply.value


def _tasks(result: Any, reader: Reader) -> Json:
    page: Json = {"tasks": result} if type(result) is list else result
    _TASK_PAGE.tidy(page)
    each(page, "tasks", lambda task: _task(task, reader, Thread()))
    count = len(page.get("tasks", ()))
    page["pageSize"] = count  # The Java client refuses any other number.
    return {"tasks": [], "nextPageToken": "", "totalSize": count} | page


def _push_config(result: Any, thread: Thread) -> Json:
    """Flattens the config in place. Older dialects nest it, beside a name for its task."""
    config: Json = {} if result is None else result
    _NESTED_CONFIG.tidy(config)
    if not config.get("url"):
        nested = config.pop("pushNotificationConfig", None)
        if not nested:
            raise TASK_NOT_FOUND("The task has no such push notification config")
        rename(config, "id", "taskId")
        task_in_name = str(config.pop("name", "")).partition("/")[2].partition("/")[0]
        config.update(nested, taskId=config.get("taskId") or thread.task_id or task_in_name)
    check_push_config(config)
    config["taskId"] = config.get("taskId") or thread.task_id
    return config


def _push_configs(result: Any, thread: Thread) -> Json:
    page: Json = {"configs": result} if result is None or type(result) is list else result
    _CONFIG_PAGE.tidy(page)
    page.setdefault("configs", [])
    each(page, "configs", lambda config: _push_config(config, thread))
    return page
