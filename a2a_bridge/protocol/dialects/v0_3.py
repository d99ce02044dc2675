"""A2A 0.3 and 0.2 over JSON-RPC: objects tagged by `kind`, and enums in lower case."""

from typing import Any

from a2a_bridge.protocol.dialects import older, parts
from a2a_bridge.protocol.dialects.reading import Reader, Thread
from a2a_bridge.protocol.fields import Fields, Stray, drop, inside, rename
from a2a_bridge.protocol.hub import (
    ARTIFACT_UPDATE,
    PUSH_CALLS,
    SENDS,
    Event,
    Json,
    Operation,
    Traits,
)
from a2a_bridge.protocol.vocabulary import ENUMS

TRAITS = Traits(webhook_dialect="0.3", has_default_push_config=True, notifies_whole_tasks=True)

_CONFIGURATION = Fields(
    "configuration",
    blocking=bool,
    pushNotificationConfig=dict,
    returnImmediately=Stray,
    taskPushNotificationConfig=Stray,
)
_TAGS = ENUMS.events


class V03(older.OlderDialect):
    name = version = "0.3"
    traits = TRAITS
    request_reader = Reader(parts.read_tagged, strict=True)
    reply_reader = Reader(parts.read_tagged, strict=False)

    def read_params(self, operation: Operation, params: Any) -> Json:
        older.ANY_PARAMS.tidy(params)
        if operation in SENDS:
            if params.get("configuration") is not None:
                inside(params, "configuration", read_configuration)
        elif operation is Operation.SET_PUSH:
            params = older.flatten_push_config(params, "taskId")
        elif operation in PUSH_CALLS:
            params = older.read_config_address(operation, params)
        else:
            older.zero_means_all(params)
        return super().read_params(operation, params)

    def write_params(self, operation: Operation, params: Json, thread: Thread) -> Json:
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
            older.zero_means_all(params)
        return params

    def write_message(self, message: Json) -> None:
        """Written out in full, since a history has hundreds."""
        message["kind"] = "message"
        message["role"] = self.roles[message["role"]]
        for part in message["parts"]:
            parts.write_tagged(part)

    def write_task(self, task: Json) -> None:
        task["kind"] = "task"
        super().write_task(task)

    def write_event(self, event: Event) -> Json:
        value: Json = event.value
        value["kind"] = _TAGS[event.kind]
        if event.kind != ARTIFACT_UPDATE:
            return super().write_event(event)
        for part in value["artifact"]["parts"]:  # most events are these, so they go the short way
            parts.write_tagged(part)
        return value

    def write_push_config(self, config: Json) -> Json:
        return {"taskId": config["taskId"], "pushNotificationConfig": older.write_webhook(config)}


def read_configuration(configuration: Json) -> None:
    _CONFIGURATION.tidy(configuration)
    older.zero_means_all(configuration)
    if configuration.pop("blocking", True) is False:
        configuration["returnImmediately"] = True
    if "pushNotificationConfig" in configuration:
        inside(configuration, "pushNotificationConfig", older.read_webhook)
        rename(configuration, "pushNotificationConfig", "taskPushNotificationConfig")


def write_configuration(configuration: Json) -> None:
    # Agents disagree on the default of `blocking`, and those of 0.2 insist on the modes.
    configuration["blocking"] = not configuration.pop("returnImmediately", False)
    configuration.setdefault("acceptedOutputModes", [])
    older.zero_means_all(configuration)
    if "taskPushNotificationConfig" in configuration:
        config = configuration.pop("taskPushNotificationConfig")
        configuration["pushNotificationConfig"] = older.write_webhook(config)
