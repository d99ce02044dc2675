"""What the dialects before 1.0 have in common."""

from typing import Any

from a2a_bridge.protocol.dialects import details, parts
from a2a_bridge.protocol.dialects.base import Dialect
from a2a_bridge.protocol.dialects.params import check_push_config
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.fields import Fields, Stray, drop, inside, require
from a2a_bridge.protocol.hub import (
    ARTIFACT_UPDATE,
    MESSAGE,
    TASK,
    Event,
    Json,
    Operation,
)
from a2a_bridge.protocol.vocabulary import ENUMS, spellings

ANY_PARAMS = Fields("params", tenant=Stray)
_NESTED_CONFIG = Fields(
    "params",
    pushNotificationConfig=dict,
    url=Stray,
    token=Stray,
    authentication=Stray,
)
_CONFIG_ID = Fields("params", id=str, pushNotificationConfigId=str, taskId=Stray)


class OlderDialect(Dialect):
    """Walks a hub value and respells it. Each dialect adds its own marks on the way."""

    def __init__(self) -> None:
        self.states = spellings(ENUMS.states, self.name)
        self.roles = spellings(ENUMS.roles, self.name)

    write_part = staticmethod(parts.write_tagged)

    def write_message(self, message: Json) -> None:
        message["role"] = self.roles[message["role"]]
        for part in message["parts"]:
            self.write_part(part)

    def write_artifact(self, artifact: Json) -> None:
        for part in artifact["parts"]:
            self.write_part(part)

    def write_status(self, status: Json) -> None:
        status["state"] = self.states[status["state"]]
        if "message" in status:
            self.write_message(status["message"])

    def write_task(self, task: Json) -> None:
        self.write_status(task["status"])
        for message in task.get("history", ()):
            self.write_message(message)
        for artifact in task.get("artifacts", ()):
            self.write_artifact(artifact)

    def write_event(self, event: Event) -> Json:
        value: Json = event.value
        if event.kind == ARTIFACT_UPDATE:
            self.write_artifact(value["artifact"])
        elif event.kind == TASK:
            self.write_task(value)
        elif event.kind == MESSAGE:
            self.write_message(value)
        else:
            self.write_status(value["status"])
            value["final"] = event.last
        return value

    def write_push_config(self, config: Json) -> Json:
        """A config beside the name of its task, as set-push takes and returns it."""
        raise NotImplementedError

    def write_result(self, operation: Operation, result: Any) -> Any:
        match operation:
            case Operation.SEND:
                return self.write_event(result)
            case Operation.GET | Operation.CANCEL:
                self.write_task(result)
            case Operation.LIST:
                return [self.write_result(Operation.GET, task) for task in result["tasks"]]
            case Operation.SET_PUSH | Operation.GET_PUSH:
                return self.write_push_config(result)
            case Operation.LIST_PUSH:
                return [self.write_push_config(config) for config in result["configs"]]
        return result

    def write_error(self, error: A2AError) -> Json:
        written = {"code": error.code, "message": error.message, "data": details.untyped(error)}
        return {name: item for name, item in written.items() if item is not None}


def read_webhook(config: Any) -> None:
    """A push config as it stands inside something else."""
    check_push_config(config)
    drop(config, "pushConfig", "taskId", "tenant")


def write_webhook(config: Json) -> Json:
    config.pop("taskId", None)
    drop(config, "params", "tenant")
    if authentication := config.get("authentication"):
        scheme = authentication.pop("scheme", None)
        authentication.setdefault("schemes", [scheme] if scheme else [])
    return config


def flatten_push_config(params: Any, task_field: str) -> Json:
    _NESTED_CONFIG.tidy(params)
    require(params, task_field, "pushNotificationConfig")
    inside(params, "pushNotificationConfig", read_webhook)
    task_id, config = params.pop(task_field), params.pop("pushNotificationConfig")
    drop(params, "params", "id")
    return {**params, **config, "taskId": task_id}


def read_config_address(operation: Operation, params: Any) -> Json:
    """Here `id` is the task. A get that names no config means the task's default one."""
    address: Json = params
    _CONFIG_ID.tidy(address)
    require(address, "id")
    if operation is Operation.DELETE_PUSH:
        require(address, "pushNotificationConfigId")
    address["taskId"] = address.pop("id")
    if operation is not Operation.LIST_PUSH:
        address["id"] = address.pop("pushNotificationConfigId", "") or address["taskId"]
    return address


def zero_means_all(params: Json) -> None:
    """Before 1.0 a `historyLength` of 0 set no limit, so it crosses in neither direction."""
    for name in ("historyLength", "history_length"):
        if params.get(name) in (0, "0"):
            del params[name]
