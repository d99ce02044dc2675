"""A2A 1.0, the hub: what each operation takes and returns. Other dialects override what differs."""

from collections.abc import Callable, Iterable
from typing import Any

from a2a_bridge.protocol.dialects import details
from a2a_bridge.protocol.dialects.parts import read_flat
from a2a_bridge.protocol.dialects.reading import KnownIds, Reader
from a2a_bridge.protocol.errors import TASK_NOT_FOUND, A2AError, Malformed
from a2a_bridge.protocol.fields import (
    Enum,
    Fields,
    Foreign,
    Strings,
    drop,
    in_utc,
    read_each,
    read_field,
    rename,
    require,
)
from a2a_bridge.protocol.hub import (
    MESSAGE,
    SENDS,
    STATUS_UPDATE,
    TASK,
    UNKNOWN,
    Event,
    Json,
    Operation,
    Traits,
)
from a2a_bridge.protocol.vocabulary import ENUMS, any_to_hub

EventWriter = Callable[[list[Event]], Iterable[Json]]

MAX_PAGE_SIZE = 100

SEND_FIELDS = Fields("params", tenant=str, message=dict, configuration=dict, metadata=dict)
PUSH_FIELDS = Fields(
    "pushConfig", tenant=str, taskId=str, id=str, url=str, token=str, authentication=dict
)
AUTHENTICATION_FIELDS = Fields("authentication", scheme=str, schemes=Strings, credentials=str)
_CONFIGURATION = Fields(
    "configuration",
    acceptedOutputModes=Strings,
    historyLength=int,
    returnImmediately=bool,
    taskPushNotificationConfig=dict,
    blocking=Foreign,
    pushNotificationConfig=Foreign,
)
_ONE_TASK = Fields("params", tenant=str, id=str, historyLength=int, metadata=dict)
_ONE_CONFIG = Fields("params", tenant=str, taskId=str, id=str, pushNotificationConfigId=Foreign)
_CONFIGS = Fields(
    "params",
    tenant=str,
    taskId=str,
    pageSize=int,
    pageToken=str,
    id=Foreign,
    pushNotificationConfigId=Foreign,
)
_TASKS = Fields(
    "params",
    tenant=str,
    contextId=str,
    status=Enum,
    pageSize=int,
    pageToken=str,
    historyLength=int,
    statusTimestampAfter=str,
    includeArtifacts=bool,
)

# Each operation's parameters, and those it cannot do without.
PARAMS: dict[Operation, tuple[Fields, tuple[str, ...]]] = {
    Operation.SEND: (SEND_FIELDS, ("message",)),
    Operation.STREAM: (SEND_FIELDS, ("message",)),
    Operation.GET: (_ONE_TASK, ("id",)),
    Operation.CANCEL: (_ONE_TASK, ("id",)),
    Operation.SUBSCRIBE: (_ONE_TASK, ("id",)),
    Operation.LIST: (_TASKS, ()),
    Operation.SET_PUSH: (PUSH_FIELDS, ("taskId",)),
    Operation.GET_PUSH: (_ONE_CONFIG, ("taskId", "id")),
    Operation.LIST_PUSH: (_CONFIGS, ("taskId",)),
    Operation.DELETE_PUSH: (_ONE_CONFIG, ("taskId", "id")),
    Operation.EXTENDED_CARD: (Fields("params", tenant=str), ()),
}

_STATES = any_to_hub(ENUMS.states)
_TASK_PAGE = Fields("result", tasks=list, nextPageToken=str, pageSize=int, totalSize=int)
_CONFIG_PAGE = Fields("result", configs=list, nextPageToken=str)
_NESTED_CONFIG = Fields("result", taskId=str, id=str, pushNotificationConfig=dict)
_TAKE_METADATA = SENDS | {Operation.CANCEL}


class Dialect:
    name = version = "1.0"
    traits = Traits(
        webhook_dialect="1.0",
        blocks_by_default=True,
        rejects_finished_tasks=True,
        checks_capabilities=True,
        has_1_0_history_length=True,
        lists_tasks=True,
        stream_opens_with_task=True,
        has_tenants=True,
        push_id_names_config=True,
        sends_version_header=True,
        reads_plain_stream_errors=True,
        subscribes_with_snapshot=True,
    )
    request_reader = Reader(read_flat, strict=True)
    reply_reader = Reader(read_flat, strict=False)
    webhook_content_type = "application/a2a+json"

    def __init__(self) -> None:
        self.extension_header = ENUMS.extension_headers[self.version]
        self.read_event: Callable[[Any, KnownIds], Event] = self.reply_reader.event

    def read_params(self, operation: Operation, params: Any) -> Json:
        checked: Json = params
        fields, required = PARAMS[operation]
        fields.normalize(checked)
        require(checked, *required)
        if operation in SENDS:
            read_field(checked, "message", self.request_reader.message)
            if "configuration" in checked:
                read_field(checked, "configuration", _check_configuration)
        elif operation is Operation.SET_PUSH:
            check_push_config(checked)
        elif operation is Operation.LIST:
            _check_filters(checked)
        elif fields is _ONE_TASK:
            _check_history_length(checked)
        return checked

    def read_result(self, operation: Operation, result: Any, known: KnownIds) -> Any:
        """A send gives an `Event`, a delete None, and the rest 1.0 objects. Cards pass unread."""
        match operation:
            case Operation.SEND | Operation.STREAM:
                return _reply(result, self.reply_reader, known)
            case Operation.GET | Operation.CANCEL | Operation.SUBSCRIBE:
                return _task(result, self.reply_reader, known)
            case Operation.LIST:
                return _tasks(result, self.reply_reader)
            case Operation.SET_PUSH | Operation.GET_PUSH:
                return _push_config(result, known)
            case Operation.LIST_PUSH:
                return _push_configs(result, known)
        return result if operation is Operation.EXTENDED_CARD else None

    def read_error(self, error: A2AError) -> A2AError:
        return error

    def write_params(self, operation: Operation, params: Json, known: KnownIds) -> Json:
        """A dialect that has to make up the task's ids leaves them in `known`."""
        if operation in SENDS:
            _keep_one_scheme(params.get("configuration", {}).get("taskPushNotificationConfig"))
        elif operation is Operation.SET_PUSH:
            _keep_one_scheme(params)
        # The Java server refuses the members that only older versions have.
        if "metadata" in params and operation not in _TAKE_METADATA:
            drop(params, "params", "metadata")
        if "historyLength" in params and operation in (Operation.CANCEL, Operation.SUBSCRIBE):
            drop(params, "params", "historyLength")
        return params

    def write_result(self, operation: Operation, result: Any) -> Any:
        match operation:
            case Operation.SEND:
                return self.write_event(result)
            case Operation.SET_PUSH | Operation.GET_PUSH:
                _keep_one_scheme(result)
            case Operation.LIST_PUSH:
                for config in result["configs"]:
                    _keep_one_scheme(config)
            case Operation.DELETE_PUSH:
                return {}
        return result

    def write_event(self, event: Event) -> Json:
        """An event, the reply to a send, or the body of a webhook delivery."""
        return {event.kind: event.value}

    def event_writer(self) -> EventWriter:
        """A writer for the events of one stream."""
        return self._write_events

    def _write_events(self, events: list[Event]) -> Iterable[Json]:
        return map(self.write_event, events)

    def write_error(self, error: A2AError) -> Json:
        """The `error` member of a JSON-RPC response."""
        return {"code": error.code, "message": error.message, "data": details.typed(error)}


def check_push_config(config: Any) -> None:
    PUSH_FIELDS.normalize(config)
    require(config, "url")
    if "authentication" in config:
        read_field(config, "authentication", _check_authentication)
        if not config["authentication"]:
            del config["authentication"]


def _check_authentication(authentication: Json) -> None:
    """The hub has 1.0's one `scheme`. A longer list stays beside it for those who can hold it."""
    AUTHENTICATION_FIELDS.normalize(authentication)
    schemes = authentication.pop("schemes", [])
    if schemes and authentication.setdefault("scheme", schemes[0]) == schemes[0] and schemes[1:]:
        authentication["schemes"] = schemes


def _check_configuration(configuration: Json) -> None:
    _CONFIGURATION.normalize(configuration)
    _check_history_length(configuration)
    if "taskPushNotificationConfig" in configuration:
        read_field(configuration, "taskPushNotificationConfig", check_push_config)


def _check_history_length(params: Json) -> None:
    if params.get("historyLength", 0) < 0:
        raise Malformed("historyLength", "must not be negative")


def _check_filters(params: Json) -> None:
    _check_history_length(params)
    if not 1 <= params.get("pageSize", 1) <= MAX_PAGE_SIZE:
        raise Malformed("pageSize", f"must be from 1 to {MAX_PAGE_SIZE}")
    state = _STATES.get(params.pop("status", "") or UNKNOWN)
    if state is None:
        raise Malformed("status", "is not a task state")
    if state != UNKNOWN:
        params["status"] = state
    if "statusTimestampAfter" in params:
        params["statusTimestampAfter"] = in_utc(params["statusTimestampAfter"])
        if params["statusTimestampAfter"] is None:
            raise Malformed("statusTimestampAfter", "must be an ISO 8601 time")


def _keep_one_scheme(config: Json | None) -> None:
    if config and "authentication" in config:
        drop(config["authentication"], "authentication", "schemes")


def _reply(result: Any, reader: Reader, known: KnownIds) -> Event:
    event = reader.event(result, known)
    if event.kind == STATUS_UPDATE:
        rename(event.value, "taskId", "id")
        reader.task(event.value, known)
        return Event(TASK, event.value)
    if event.kind not in (TASK, MESSAGE):
        raise Malformed("", "is neither a task nor a message")
    return event


def _task(result: Any, reader: Reader, known: KnownIds) -> Any:
    reply = _reply(result, reader, known)
    if reply.kind != TASK:
        raise Malformed("", "is not a task")
    return reply.value


def _tasks(result: Any, reader: Reader) -> Json:
    page: Json = {"tasks": result} if type(result) is list else result
    _TASK_PAGE.normalize(page)
    read_each(page, "tasks", lambda task: _task(task, reader, KnownIds()))
    count = len(page.get("tasks", ()))
    page["pageSize"] = count  # The Java client refuses any other number.
    return {"tasks": [], "nextPageToken": "", "totalSize": count} | page


def _push_config(result: Any, known: KnownIds) -> Json:
    """Flattens the config in place. Older dialects nest it, beside a name for its task."""
    config: Json = {} if result is None else result
    _NESTED_CONFIG.normalize(config)
    if not config.get("url"):
        nested = config.pop("pushNotificationConfig", None)
        if not nested:
            raise TASK_NOT_FOUND("The task has no such push notification config")
        rename(config, "id", "taskId")
        task_in_name = str(config.pop("name", "")).partition("/")[2].partition("/")[0]
        config.update(nested, taskId=config.get("taskId") or known.task_id or task_in_name)
    check_push_config(config)
    config["taskId"] = config.get("taskId") or known.task_id
    return config


def _push_configs(result: Any, known: KnownIds) -> Json:
    page: Json = {"configs": result} if result is None or type(result) is list else result
    _CONFIG_PAGE.normalize(page)
    page.setdefault("configs", [])
    read_each(page, "configs", lambda config: _push_config(config, known))
    return page
