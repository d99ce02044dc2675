"""A2A 0.1, the `tasks/send` dialect: callers name the tasks, and little else has an id."""

from typing import Any

from a2a_bridge.protocol import ids, tasks
from a2a_bridge.protocol.dialects import v0_3
from a2a_bridge.protocol.dialects.parts import read_tagged
from a2a_bridge.protocol.dialects.reading import KnownIds, Reader
from a2a_bridge.protocol.dialects.v0_3 import write_tagged
from a2a_bridge.protocol.dialects.v1_0 import EventWriter
from a2a_bridge.protocol.errors import KINDS, A2AError
from a2a_bridge.protocol.fields import (
    Fields,
    Foreign,
    Strings,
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
from a2a_bridge.protocol.losses import count_loss
from a2a_bridge.protocol.vocabulary import ENUMS, ERRORS

_SEND = Fields(
    "params",
    id=str,
    sessionId=str,
    message=dict,
    pushNotification=dict,
    historyLength=int,
    acceptedOutputModes=Strings,
    configuration=Foreign,
    tenant=Foreign,
)
_CHUNK_FIELDS = Fields("artifact", index=int, append=bool, lastChunk=bool)
# `KnownIds.artifact_id_by_index` maps each index to its latest id, and this key to their number.
_COUNT = None
_FASTA2A_NAMES = (("bytes", "data"), ("uri", "url"))
_APPROXIMATED = {ENUMS.states[name].hub for name in ("rejected", "auth_required")}


class _Reader(Reader):
    def message(self, message: Any) -> None:
        if type(message) is dict:
            unpark(message, messageId=str, extensions=Strings, referenceTaskIds=Strings)
            if self.strict and not message.get("messageId"):
                # Not derived: an agent may drop a second "yes" that bears the first one's id.
                message["messageId"] = ids.fresh()
        super().message(message)

    def artifact(self, artifact: Any) -> None:
        _CHUNK_FIELDS.normalize(artifact)
        unpark(artifact, artifactId=str, extensions=Strings)
        artifact.setdefault("artifactId", ids.derived("artifact", artifact.pop("index", 0)))
        super().artifact(artifact)

    def task(self, task: Json, known: KnownIds) -> None:
        super().task(task, known)
        known.artifact_id_by_index.clear()
        artifacts: dict[str, Json] = {}
        for chunk in task.get("artifacts", ()):  # agents store chunks as they sent them
            _assign_artifact_id(chunk, _take(chunk, "append", "lastChunk"), known)
            if (whole := artifacts.setdefault(chunk["artifactId"], chunk)) is not chunk:
                whole["parts"] += chunk["parts"]
        if artifacts:
            task["artifacts"] = list(artifacts.values())

    def artifact_update(self, update: Json, known: KnownIds) -> None:
        super().artifact_update(update, known)
        update |= _take(update["artifact"], "append", "lastChunk")
        if ids.is_invented(update["artifact"]["artifactId"]):
            _assign_artifact_id(update["artifact"], update, known)


def _assign_artifact_id(chunk: Json, flags: Json, known: KnownIds) -> None:
    """Agents give unrelated artifacts the same index, so only `append` continues one."""
    place, latest = chunk["artifactId"], known.artifact_id_by_index
    if not (place in latest and flags.get("append")):
        count = latest.get(_COUNT, 0)
        latest[place] = ids.derived(place, count) if place in latest else place
        latest[_COUNT] = count + 1
    chunk["artifactId"] = latest[place]


class V01(v0_3.OlderDialect):
    name = version = "0.1"
    traits = Traits(
        webhook_dialect="0.1",
        has_default_push_config=True,
        notifies_whole_tasks=True,
        callers_name_tasks=True,
        numbers_artifacts=True,
        can_block=False,
    )
    request_reader = _Reader(read_tagged, strict=True)
    reply_reader = _Reader(read_tagged, strict=False)

    def __init__(self) -> None:
        super().__init__()
        self.read_event = self._read_update

    def read_params(self, operation: Operation, params: Any) -> Json:
        (_SEND if operation in SENDS else v0_3.ANY_PARAMS).normalize(params)
        v0_3.drop_zero_history_length(params)
        if operation in SENDS:
            _read_send(params)
        elif operation is Operation.SET_PUSH:
            params = v0_3.flatten_push_config(params, "id")
        elif operation in PUSH_CALLS:
            params = v0_3.read_push_config_ids(operation, params)
        return super().read_params(operation, params)

    def _read_update(self, value: Any, known: KnownIds) -> Event:
        if (
            type(value) is dict
            and "status" in value
            and not value.keys() & {"artifacts", "history"}
        ):
            value.setdefault("final", False)  # without it, an update looks like a task
        return self.reply_reader.event(value, known)

    def read_error(self, error: A2AError) -> A2AError:
        if name := ERRORS.from_0_1.get(error.code):
            return KINDS[name](error.message, error.data).mark(from_agent=True)
        return error

    def write_params(self, operation: Operation, params: Json, known: KnownIds) -> Json:
        drop(params, "params", "tenant")
        if operation in SENDS:
            self._write_send(params, known)
        elif operation is Operation.SET_PUSH:
            return self.write_push_config(params)
        elif operation in PUSH_CALLS:
            rename(params, "taskId", "id")
        v0_3.drop_zero_history_length(params)
        return params

    def _write_send(self, params: Json, known: KnownIds) -> None:
        message, configuration = params["message"], params.pop("configuration", {})
        drop(params, "params", "id", "sessionId", "pushNotification", "historyLength")
        params["id"] = known.task_id = message.get("taskId") or ids.fresh()
        known.context_id = message.get("contextId") or ids.context_of(known.task_id)
        params["sessionId"] = known.context_id
        self.write_message(message)
        params |= _take(configuration, "historyLength", "acceptedOutputModes")
        if config := configuration.pop("taskPushNotificationConfig", None):
            params["pushNotification"] = self.write_push_config(config)["pushNotificationConfig"]
        if configuration.pop("returnImmediately", False):
            count_loss("configuration.returnImmediately")
        Fields("configuration").drop_unknown(configuration)

    def write_part(self, part: Json) -> None:
        drop(part, "part", "type")
        write_tagged(part)
        rename(part, "kind", "type")
        # fasta2a has its own names for a file's content, and each side ignores the other's.
        file = part.get("file", {})
        file |= {theirs: file[name] for name, theirs in _FASTA2A_NAMES if name in file}

    def write_message(self, message: Json) -> None:
        super().write_message(message)
        _take(message, "taskId", "contextId")  # whatever holds the message names these
        _park_id(message, "messageId")
        park(message, "extensions", "referenceTaskIds")

    def write_artifact(self, artifact: Json) -> None:
        super().write_artifact(artifact)
        drop(artifact, "artifact", "index", "append", "lastChunk")
        _park_id(artifact, "artifactId")
        park(artifact, "extensions")

    def write_status(self, status: Json) -> None:
        if status["state"] in _APPROXIMATED:
            count_loss("status.state")
        super().write_status(status)

    def write_task(self, task: Json) -> None:
        super().write_task(task)
        drop(task, "task", "sessionId")
        rename(task, "contextId", "sessionId")
        for index, artifact in enumerate(task.get("artifacts", ())):
            artifact["index"] = index

    def write_event(self, event: Event) -> Json:
        if event.kind == MESSAGE:
            event = Event(TASK, tasks.from_message(event.value))
        value = super().write_event(event)
        if event.kind != TASK:
            rename(value, "taskId", "id")
            del value["contextId"]
        if event.kind == ARTIFACT_UPDATE:
            value["artifact"] |= {"index": 0} | _take(value, "append", "lastChunk")
        return value

    def event_writer(self) -> EventWriter:
        indexes: dict[str, int] = {}

        def write(update: Event) -> Json:
            if update.kind != ARTIFACT_UPDATE:
                return self.write_event(update)
            index = indexes.setdefault(update.value["artifact"]["artifactId"], len(indexes))
            written = self.write_event(update)
            written["artifact"]["index"] = index
            return written

        return lambda events: [write(update) for event in events for update in _updates(event)]

    def write_push_config(self, config: Json) -> Json:
        config.pop("id", None)  # a task has one config
        return {"id": config.get("taskId"), "pushNotificationConfig": v0_3.write_webhook(config)}

    def write_error(self, error: A2AError) -> Json:
        stand_in = ERRORS.to_0_1.get(error.kind.name)
        return super().write_error(error) | ({"code": KINDS[stand_in].code} if stand_in else {})


def _read_send(params: Json) -> None:
    require(params, "id", "message")
    message = params["message"]
    drop(message, "message", "taskId", "contextId")
    message["taskId"] = params.pop("id")
    if session := params.pop("sessionId", ""):
        message["contextId"] = session
    params["configuration"] = _take(params, "historyLength", "acceptedOutputModes")
    if "pushNotification" in params:
        read_field(params, "pushNotification", v0_3.read_webhook)
        params["configuration"]["taskPushNotificationConfig"] = params.pop("pushNotification")


def _updates(event: Event) -> list[Event]:
    """A 0.1 stream holds nothing but updates."""
    if event.kind == MESSAGE:
        return tasks.as_updates(tasks.from_message(event.value), last=True)
    return tasks.as_updates(event.value) if event.kind == TASK else [event]


def _take(value: Json, *names: str) -> Json:
    return {name: value.pop(name) for name in names if name in value}


def _park_id(value: Json, name: str) -> None:
    if ids.is_invented(value[name]):
        del value[name]
    park(value, name)
