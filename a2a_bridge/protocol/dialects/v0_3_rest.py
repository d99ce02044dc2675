"""A2A 0.3 over HTTP+JSON and gRPC: its proto as JSON, with `content`, wrappers and 1.0's enums.

The Python and JavaScript SDKs differ here. This reads both, and writes what both accept: no
unknown field, which Python refuses. Python also encodes files in base64 twice, so there are two
of this dialect.
"""

from typing import Any

import pybase64

from a2a_bridge.protocol.dialects import reading, v0_3
from a2a_bridge.protocol.dialects.parts import read_flat, read_tagged, unnest_data
from a2a_bridge.protocol.dialects.reading import KnownIds, Reader
from a2a_bridge.protocol.dialects.v0_3 import write_tagged
from a2a_bridge.protocol.dialects.v1_0 import AUTHENTICATION_FIELDS, PUSH_FIELDS
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import (
    Fields,
    Foreign,
    Strings,
    drop,
    park,
    read_field,
    rename,
    unpark,
)
from a2a_bridge.protocol.hub import (
    ARTIFACT_UPDATE,
    SENDS,
    STATUS_UPDATE,
    Event,
    Json,
    Operation,
)

_PARAMS = Fields(
    "params", request=dict, configuration=dict, config=dict, configId=str, tenant=Foreign
)
_SEND = Fields("params", message=dict, configuration=dict, metadata=dict)
_CONFIGURATION = Fields(
    "configuration",
    acceptedOutputModes=list,
    historyLength=int,
    blocking=bool,
    pushNotification=dict,
)
_PART = Fields("part", text=str, file=dict, data=dict, metadata=dict)
_FILE = Fields("file", fileWithBytes=str, fileWithUri=str, mimeType=str, name=str)


def _read_part(part: Any, strict: bool) -> None:
    unnest_data(part)
    read_tagged(part, strict)


def _read_part_twice(part: Any, strict: bool) -> None:
    _read_part(part, strict)
    if "raw" in part:
        inner = {"raw": pybase64.b64decode(part["raw"]).decode("latin-1")}
        try:
            read_flat(inner, strict)
        except Malformed:
            if not strict:
                return  # It can only have been encoded once, and an agent cannot be asked again.
            raise Malformed("", "holds a file in base64 once, but rest_base64 is twice") from None
        part |= inner


def has_file_encoded_once(params: Json) -> bool:
    """Whether a request that has not been read yet holds a file that is not base64 inside."""
    message = params.get("message", params.get("request"))
    content = message.get("content", message.get("parts")) if type(message) is dict else None
    for part in content if type(content) is list else ():
        if type(part) is dict and type(part.get("file")) is dict:
            try:
                _read_part_twice({"file": dict(part["file"])}, strict=True)
            except Malformed:
                return True
    return False


class _Reader(Reader):
    def message(self, message: Any) -> None:
        if type(message) is dict:
            if message.get("parts") and self.strict and "content" not in message:
                # Parts in another dialect's shape are not nested, so they must not be unnested.
                return v0_3.V03.request_reader.message(message)
            rename(message, "content", "parts")
            if "metadata" in message:
                unpark(message, referenceTaskIds=Strings)
        return super().message(message)


class V03Proto(v0_3.OlderDialect):
    name = "0.3-rest"
    version = "0.3"
    traits = v0_3.TRAITS

    def __init__(self, *, base64_twice: bool) -> None:
        self._base64_twice = base64_twice
        read_part = _read_part_twice if base64_twice else _read_part
        self.request_reader = _Reader(read_part, strict=True)
        self.reply_reader = _Reader(read_part, strict=False)
        super().__init__()

    def read_params(self, operation: Operation, params: Any) -> Json:
        _PARAMS.normalize(params)
        if operation in SENDS:
            rename(params, "request", "message")
            if "configuration" in params:
                read_field(params, "configuration", _read_configuration)
        elif operation is Operation.SET_PUSH:
            params = _read_push_config(params)
        else:
            params.pop("name", None)  # it repeats the path
            v0_3.drop_zero_history_length(params)
        return super().read_params(operation, params)

    def write_params(self, operation: Operation, params: Json, known: KnownIds) -> Json:
        if "tenant" in params:
            drop(params, "params", "tenant")
        if operation in SENDS:
            self.write_message(params["message"])
            _write_configuration(params.setdefault("configuration", {}))
            return _SEND.drop_unknown(params)
        if operation is Operation.SET_PUSH:
            task_id, config_id = params["taskId"], params.get("id", "")
            body = {"parent": f"tasks/{task_id}", "configId": config_id}
            return body | {"config": self.write_push_config(params), "taskId": task_id}
        v0_3.drop_zero_history_length(params)
        return Fields("params", id=str, taskId=str, historyLength=int).drop_unknown(params)

    def write_result(self, operation: Operation, result: Any) -> Any:
        written = super().write_result(operation, result)
        if operation is Operation.EXTENDED_CARD and not self._base64_twice:
            # `security` has a schema and a proto form. A client given the wrong one sees no login.
            skills = [_with_proto_security(skill) for skill in result["skills"]]
            return _with_proto_security(result) | {"skills": skills}
        if operation is Operation.LIST_PUSH:
            return Fields("result", configs=list, nextPageToken=str).drop_unknown(
                result | {"configs": written}
            )
        return {} if written is None else written

    def write_part(self, part: Json) -> None:
        if len(part) == 1 and "text" in part:  # Plain text has the hub's shape.
            return
        write_tagged(part)
        if (kind := part.pop("kind")) == "data":
            part["data"] = {"data": part["data"]}
        elif kind == "file":
            file = part["file"]
            if self._base64_twice and "bytes" in file:
                file["bytes"] = pybase64.b64encode_as_string(file["bytes"].encode())
            rename(file, "bytes", "fileWithBytes")
            rename(file, "uri", "fileWithUri")
            _FILE.drop_unknown(file)
        _PART.drop_unknown(part)

    def write_message(self, message: Json) -> None:
        super().write_message(message)
        if message.get("referenceTaskIds"):
            park(message, "referenceTaskIds")
        else:
            message.pop("referenceTaskIds", None)
        rename(reading.MESSAGE_FIELDS.drop_unknown(message), "parts", "content")

    def write_artifact(self, artifact: Json) -> None:
        super().write_artifact(reading.ARTIFACT_FIELDS.drop_unknown(artifact))

    def write_status(self, status: Json) -> None:
        super().write_status(reading.STATUS_FIELDS.drop_unknown(status))

    def write_task(self, task: Json) -> None:
        super().write_task(reading.TASK_FIELDS.drop_unknown(task))

    def write_event(self, event: Event) -> Json:
        if event.kind == STATUS_UPDATE:
            reading.STATUS_UPDATE_FIELDS.drop_unknown(event.value)
        elif event.kind == ARTIFACT_UPDATE:
            reading.ARTIFACT_UPDATE_FIELDS.drop_unknown(event.value)
        return {event.kind: super().write_event(event)}

    def write_push_config(self, config: Json) -> Json:
        name = f"tasks/{config['taskId']}/pushNotificationConfigs/{config.get('id', '')}"
        return {
            "name": name,
            "pushNotificationConfig": _only_known_fields(v0_3.write_webhook(config)),
        }


def _read_configuration(configuration: Json) -> None:
    drop(configuration, "configuration", "pushNotificationConfig")
    _CONFIGURATION.normalize(configuration)
    rename(configuration, "pushNotification", "pushNotificationConfig")
    configuration.setdefault("blocking", False)  # ProtoJSON leaves out a false
    v0_3.read_configuration(configuration)


def _write_configuration(configuration: Json) -> None:
    drop(configuration, "configuration", "pushNotification")
    v0_3.write_configuration(configuration)
    if "pushNotificationConfig" in configuration:
        configuration["pushNotification"] = _only_known_fields(
            configuration.pop("pushNotificationConfig")
        )
    _CONFIGURATION.drop_unknown(configuration)


def _read_push_config(params: Json) -> Json:
    """Python wraps the body once more than JavaScript does, and may name the config outside."""
    body = params.get("config", params)
    nested = body.get("pushNotificationConfig", body.get("push_notification_config"))
    named = {"taskId": params.get("taskId", ""), "pushNotificationConfig": nested}
    config = v0_3.flatten_push_config(named, "taskId")
    in_name = str(body.get("name", "")).partition("/pushNotificationConfigs/")[2]
    if config_id := config.get("id") or params.get("configId") or in_name:
        config["id"] = config_id
    return config


def _with_proto_security(card_or_skill: Json) -> Json:
    return (
        card_or_skill | {"security": card_or_skill["securityRequirements"]}
        if "security" in card_or_skill
        else card_or_skill
    )


def _only_known_fields(config: Json) -> Json:
    AUTHENTICATION_FIELDS.drop_unknown(config.get("authentication", {}))
    return PUSH_FIELDS.drop_unknown(config)
