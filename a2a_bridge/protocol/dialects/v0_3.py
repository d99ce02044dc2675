"""A2A 0.3 and 0.2 over JSON-RPC: objects tagged by `kind`, and enums in lower case.

The other dialects before 1.0 are variations on it, and build on `OlderDialect`.
"""

from typing import Any

from a2a_bridge.protocol.dialects import details
from a2a_bridge.protocol.dialects.parts import FILE_FIELDS, WRAPPED_DATA, read_tagged
from a2a_bridge.protocol.dialects.reading import KnownIds, Reader
from a2a_bridge.protocol.dialects.v1_0 import Dialect, check_push_config
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.fields import (
    Fields,
    Foreign,
    drop,
    park,
    read_field,
    rename,
    require,
    unpark,
)
from a2a_bridge.protocol.hub import (
    ARTIFACT_UPDATE,
    MESSAGE,
    PUSH_CALLS,
    SENDS,
    TASK,
    Event,
    Json,
    Operation,
    Traits,
)
from a2a_bridge.protocol.vocabulary import ENUMS, hub_to_dialect

TRAITS = Traits(webhook_dialect="0.3", has_default_push_config=True, notifies_whole_tasks=True)

ANY_PARAMS = Fields("params", tenant=Foreign)
_NESTED_CONFIG = Fields(
    "params",
    pushNotificationConfig=dict,
    url=Foreign,
    token=Foreign,
    authentication=Foreign,
)
_CONFIG_ID = Fields("params", id=str, pushNotificationConfigId=str, taskId=Foreign)
_NESTED = {"raw": "bytes", "url": "uri", "mediaType": "mimeType", "filename": "name"}
_CONFIGURATION = Fields(
    "configuration",
    blocking=bool,
    pushNotificationConfig=dict,
    returnImmediately=Foreign,
    taskPushNotificationConfig=Foreign,
)
_TAGS = ENUMS.events


class OlderDialect(Dialect):
    """Walks a hub value and respells it. Each dialect adds its own marks on the way."""

    webhook_content_type = "application/json"

    def __init__(self) -> None:
        super().__init__()
        self.states = hub_to_dialect(ENUMS.states, self.name)
        self.roles = hub_to_dialect(ENUMS.roles, self.name)

    def write_part(self, part: Json) -> None:
        write_tagged(part)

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


class V03(OlderDialect):
    name = version = "0.3"
    traits = TRAITS
    request_reader = Reader(read_tagged, strict=True)
    reply_reader = Reader(read_tagged, strict=False)

    def read_params(self, operation: Operation, params: Any) -> Json:
        ANY_PARAMS.normalize(params)
        if operation in SENDS:
            if params.get("configuration") is not None:
                read_field(params, "configuration", read_configuration)
        elif operation is Operation.SET_PUSH:
            params = flatten_push_config(params, "taskId")
        elif operation in PUSH_CALLS:
            params = read_push_config_ids(operation, params)
        else:
            drop_zero_history_length(params)
        return super().read_params(operation, params)

    def write_params(self, operation: Operation, params: Json, known: KnownIds) -> Json:
        if "tenant" in params:
            drop(params, "params", "tenant")
        if operation in SENDS:
            self.write_message(params["message"])
            write_configuration(params.setdefault("configuration", {}))
        elif operation is Operation.SET_PUSH:
            return self.write_push_config(params)
        elif operation in PUSH_CALLS:
            rename(params, "id", "pushNotificationConfigId")
            rename(params, "taskId", "id")
        else:
            drop_zero_history_length(params)
        return params

    def write_message(self, message: Json) -> None:
        """Repeats the base method's work inline, since a history can have hundreds of messages."""
        message["kind"] = "message"
        message["role"] = self.roles[message["role"]]
        for part in message["parts"]:
            write_tagged(part)

    def write_task(self, task: Json) -> None:
        task["kind"] = "task"
        super().write_task(task)

    def write_event(self, event: Event) -> Json:
        value: Json = event.value
        value["kind"] = _TAGS[event.kind]
        if event.kind != ARTIFACT_UPDATE:
            return super().write_event(event)
        for part in value["artifact"]["parts"]:  # most events are these, so they go the short way
            write_tagged(part)
        return value

    def write_push_config(self, config: Json) -> Json:
        return {"taskId": config["taskId"], "pushNotificationConfig": write_webhook(config)}


def read_configuration(configuration: Json) -> None:
    _CONFIGURATION.normalize(configuration)
    drop_zero_history_length(configuration)
    if configuration.pop("blocking", True) is False:
        configuration["returnImmediately"] = True
    if "pushNotificationConfig" in configuration:
        read_field(configuration, "pushNotificationConfig", read_webhook)
        rename(configuration, "pushNotificationConfig", "taskPushNotificationConfig")


def write_configuration(configuration: Json) -> None:
    # Agents disagree on the default of `blocking`, and those of 0.2 insist on the modes.
    configuration["blocking"] = not configuration.pop("returnImmediately", False)
    configuration.setdefault("acceptedOutputModes", [])
    drop_zero_history_length(configuration)
    if "taskPushNotificationConfig" in configuration:
        config = configuration.pop("taskPushNotificationConfig")
        configuration["pushNotificationConfig"] = write_webhook(config)


def write_tagged(part: Json) -> None:
    """Gives a hub part the shape of 0.3."""
    if "text" in part:
        part["kind"] = "text"
        if len(part) > 2:
            park(part, "mediaType", "filename")
    elif "data" in part:
        part["kind"] = "data"
        if len(part) > 2:
            park(part, "mediaType", "filename")
        if type(part["data"]) is not dict:
            part["data"] = {"value": part["data"]}
            part.setdefault("metadata", {})[WRAPPED_DATA] = True
    else:
        part["kind"] = "file"
        _nest_file(part)


def _nest_file(part: Json) -> None:
    unpark(part, file=dict)
    parked = part.get("file")
    file = {n: item for n, item in parked.items() if not FILE_FIELDS.defines(n)} if parked else {}
    for new, old in _NESTED.items():
        if new in part:
            file[old] = part.pop(new)
    part["file"] = file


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
    _NESTED_CONFIG.normalize(params)
    require(params, task_field, "pushNotificationConfig")
    read_field(params, "pushNotificationConfig", read_webhook)
    task_id, config = params.pop(task_field), params.pop("pushNotificationConfig")
    drop(params, "params", "id")
    return {**params, **config, "taskId": task_id}


def read_push_config_ids(operation: Operation, params: Any) -> Json:
    """Here `id` is the task. A get that names no config means the task's default one."""
    address: Json = params
    _CONFIG_ID.normalize(address)
    require(address, "id")
    if operation is Operation.DELETE_PUSH:
        require(address, "pushNotificationConfigId")
    address["taskId"] = address.pop("id")
    if operation is not Operation.LIST_PUSH:
        address["id"] = address.pop("pushNotificationConfigId", "") or address["taskId"]
    return address


def drop_zero_history_length(params: Json) -> None:
    """Before 1.0 a `historyLength` of 0 set no limit, so it crosses in neither direction."""
    for name in ("historyLength", "history_length"):
        if params.get(name) in (0, "0"):
            del params[name]
