"""A2A 1.0, which is the hub itself."""

from typing import Any

from a2a_bridge.protocol.dialects import details, parts
from a2a_bridge.protocol.dialects.base import Dialect
from a2a_bridge.protocol.dialects.reading import Reader, Thread
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.fields import drop
from a2a_bridge.protocol.hub import SENDS, Event, Json, Operation, Traits

_TAKE_METADATA = SENDS | {Operation.CANCEL}


class V10(Dialect):
    name = version = "1.0"
    traits = Traits(
        webhook_dialect="1.0",
        waits=True,
        guards_tasks=True,
        checks_capabilities=True,
        trims_history=True,
        lists_tasks=True,
        sends_snapshot=True,
    )
    request_reader = Reader(parts.read_flat, strict=True)
    reply_reader = Reader(parts.read_flat, strict=False)
    webhook_content_type = "application/a2a+json"
    reads_plain_stream_errors = True

    def write_params(self, operation: Operation, params: Json, thread: Thread) -> Json:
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
        return {event.kind: event.value}

    def _write_events(self, events: list[Event]) -> list[Json]:
        return [{event.kind: event.value} for event in events]  # a call less for each event

    def write_error(self, error: A2AError) -> Json:
        return {"code": error.code, "message": error.message, "data": details.typed(error)}


def _keep_one_scheme(config: Json | None) -> None:
    if config and "authentication" in config:
        drop(config["authentication"], "authentication", "schemes")
