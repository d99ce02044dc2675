"""What differs between 0.3's gRPC messages and the values of its HTTP+JSON dialect.

Each function may change the value that it is given. A stream's events are results too.
"""

from a2a_bridge.protocol.cards import security
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import PUSH_CALLS, Json, Operation
from a2a_bridge.protocol.vocabulary import ENUMS

_TASK_CALLS = (Operation.GET, Operation.CANCEL, Operation.SUBSCRIBE)
_TASKS = "tasks/"
_CONFIGS = "/pushNotificationConfigs/"
# The Python and JavaScript SDKs write an absent value as their language's word for it.
_ABSENT = ("", "None", "undefined")
_HOLDERS = ("task", "message", "statusUpdate", "artifactUpdate", "status", "artifact")
_LISTS = ("history", "artifacts")


def request_from_proto(operation: Operation, value: Json) -> Json:
    if operation in _TASK_CALLS:
        value["id"] = _task_id(value.pop("name", ""), "name")
    elif operation is Operation.SET_PUSH:
        config = value.setdefault("config", {})
        task, _, in_name = config.pop("name", "").partition(_CONFIGS)
        value["taskId"] = _task_id(value.pop("parent", task), "parent")
        # Some servers go by the parent, and others by the config's name.
        if _TASKS in in_name or (_TASKS in task and task != _TASKS + value["taskId"]):
            raise Malformed("config.name", "must name the same task as parent")
        value["configId"] = _present(value.get("configId", "")) or _present(in_name)
    elif operation is Operation.LIST_PUSH:
        value["taskId"] = _task_id(value.pop("parent", ""), "parent")
    elif operation in PUSH_CALLS:
        task, _, value["id"] = value.pop("name", "").partition(_CONFIGS)
        value["taskId"] = _task_id(task, "name")
        if operation is Operation.GET_PUSH:  # With no config named, it means the default one.
            value["id"] = _present(value["id"]) or value["taskId"]
    return value


def request_to_proto(operation: Operation, value: Json) -> Json:
    if operation in _TASK_CALLS:
        value["name"] = _TASKS + _take_id(value, "id")
    elif operation is Operation.SET_PUSH:
        value["parent"] = _TASKS + _take_id(value, "taskId")
        value["configId"] = _take_id(value, "configId")
    elif operation is Operation.LIST_PUSH:
        value["parent"] = _TASKS + _take_id(value, "taskId")
    elif operation in PUSH_CALLS:
        value["name"] = _TASKS + _take_id(value, "taskId") + _CONFIGS + _take_id(value, "id")
    return value


def result_from_proto(operation: Operation, value: Json) -> Json:
    if operation in PUSH_CALLS:
        for config in value.get("configs", [value]):
            in_name = _present(config.get("name", "").partition(_CONFIGS)[2])
            if in_name and "pushNotificationConfig" in config:
                config["pushNotificationConfig"].setdefault("id", in_name)
    return value


def result_to_proto(operation: Operation, value: Json) -> Json:
    if operation in PUSH_CALLS:
        for config in value.get("configs", [value]):
            task, mark, config_id = config.get("name", "").partition(_CONFIGS)
            if mark and not config_id:  # The SDKs' clients refuse a name with no config in it.
                config["name"] += task.removeprefix(_TASKS)
    return _card(value) if operation is Operation.EXTENDED_CARD else value


def _present(text: str) -> str:
    return "" if text in _ABSENT else text


def _task_id(name: str, field: str) -> str:
    if not name.startswith(_TASKS) or name == _TASKS:
        raise Malformed(field, "must begin with tasks/ and the task's id")
    return name.removeprefix(_TASKS)


def _take_id(params: Json, field: str) -> str:
    """The SDKs' servers cut an id at a slash, and would act on whatever the first half names."""
    text: str = params.pop(field)
    if "/" in text:
        raise Malformed(field, "holds a slash, which 0.3 cannot carry over gRPC")
    return text


def drop_absent_media_types(value: Json, body: bytes) -> None:
    """`value` is what `body` was decoded to. A look at the bytes spares most of them the walk."""
    if b"undefined" in body or b"None" in body:
        _drop_absent_media_types(value)


def _drop_absent_media_types(value: Json) -> None:
    for part in value.get("content") or value.get("parts", ()):
        if "file" in part and part["file"].get("mimeType") in _ABSENT:
            del part["file"]["mimeType"]
    if "content" not in value:
        for name, inner in value.items():
            for one in inner if name in _LISTS else (inner,) if name in _HOLDERS else ():
                _drop_absent_media_types(one)


def _card(combined: Json) -> Json:
    """Leaves out what a combined card says a second time for other versions."""
    card = _without(_with_security(combined), "supportedInterfaces", "authentication")
    card["capabilities"] = _without(card["capabilities"], "extendedAgentCard")
    card["skills"] = [_with_security(skill) for skill in card["skills"]]
    card["securitySchemes"] = {
        name: {wrapper: body for wrapper, body in scheme.items() if wrapper in ENUMS.schemes}
        for name, scheme in card.get("securitySchemes", {}).items()
    }
    return card


def _with_security(card_or_skill: Json) -> Json:
    card_or_skill = dict(card_or_skill)
    requirements = security.take_requirements(card_or_skill)
    return card_or_skill | {"security": security.OneFlowSchemes({}).requirements(requirements)}


def _without(value: Json, *names: str) -> Json:
    return {name: item for name, item in value.items() if name not in names}
