"""Checks the parameters of each operation, once they bear the hub's names."""

from typing import Any

from a2a_bridge.protocol import timestamps
from a2a_bridge.protocol.dialects.reading import Reader
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import Enum, Fields, Stray, Strings, inside, require
from a2a_bridge.protocol.hub import SENDS, UNKNOWN, Json, Operation
from a2a_bridge.protocol.vocabulary import ENUMS, readings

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
    blocking=Stray,
    pushNotificationConfig=Stray,
)
_ONE_TASK = Fields("params", tenant=str, id=str, historyLength=int, metadata=dict)
_ONE_CONFIG = Fields("params", tenant=str, taskId=str, id=str, pushNotificationConfigId=Stray)
_CONFIGS = Fields(
    "params",
    tenant=str,
    taskId=str,
    pageSize=int,
    pageToken=str,
    id=Stray,
    pushNotificationConfigId=Stray,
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

_STATES = readings(ENUMS.states)


def check_params(operation: Operation, params: Any, reader: Reader) -> None:
    fields, required = PARAMS[operation]
    fields.tidy(params)
    require(params, *required)
    if operation in SENDS:
        inside(params, "message", reader.message)
        if "configuration" in params:
            inside(params, "configuration", _check_configuration)
    elif operation is Operation.SET_PUSH:
        check_push_config(params)
    elif operation is Operation.LIST:
        _check_filters(params)
    elif fields is _ONE_TASK:
        _check_history_length(params)


def check_push_config(config: Any) -> None:
    PUSH_FIELDS.tidy(config)
    require(config, "url")
    if "authentication" in config:
        inside(config, "authentication", _check_authentication)
        if not config["authentication"]:
            del config["authentication"]


def _check_authentication(authentication: Json) -> None:
    """The hub has 1.0's one `scheme`. A longer list stays beside it for those who can hold it."""
    AUTHENTICATION_FIELDS.tidy(authentication)
    schemes = authentication.pop("schemes", [])
    if schemes and authentication.setdefault("scheme", schemes[0]) == schemes[0] and schemes[1:]:
        authentication["schemes"] = schemes


def _check_configuration(configuration: Json) -> None:
    _CONFIGURATION.tidy(configuration)
    _check_history_length(configuration)
    if "taskPushNotificationConfig" in configuration:
        inside(configuration, "taskPushNotificationConfig", check_push_config)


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
        params["statusTimestampAfter"] = timestamps.in_utc(params["statusTimestampAfter"])
        if params["statusTimestampAfter"] is None:
            raise Malformed("statusTimestampAfter", "must be an ISO 8601 time")
