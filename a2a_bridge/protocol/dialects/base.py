"""What every dialect does. The defaults are those of the hub, which has nothing to convert."""

from collections.abc import Callable
from typing import Any

from a2a_bridge.protocol.dialects.params import check_params
from a2a_bridge.protocol.dialects.reading import Reader, Thread
from a2a_bridge.protocol.dialects.results import read_result
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Event, Json, Operation, Traits
from a2a_bridge.protocol.vocabulary import ENUMS

EventWriter = Callable[[list[Event]], list[Json]]


class Dialect:
    name: str
    version: str
    traits: Traits
    request_reader: Reader
    reply_reader: Reader

    webhook_content_type = "application/json"
    # Whether its clients can read a plain reply to a streaming call.
    reads_plain_stream_errors = False

    @property
    def extension_header(self) -> str:
        return ENUMS.extension_headers[self.version]

    def read_params(self, operation: Operation, params: Any) -> Json:
        hub_params: Json = params
        check_params(operation, hub_params, self.request_reader)
        return hub_params

    def read_result(self, operation: Operation, result: Any, thread: Thread) -> Any:
        return read_result(operation, result, self.reply_reader, thread)

    @property
    def read_event(self) -> Callable[[Any, Thread], Event]:
        return self.reply_reader.event

    def read_error(self, error: A2AError) -> A2AError:
        return error

    def write_params(self, operation: Operation, params: Json, thread: Thread) -> Json:
        """A dialect that has to make up the task's ids leaves them in `thread`."""
        raise NotImplementedError

    def write_result(self, operation: Operation, result: Any) -> Any:
        raise NotImplementedError

    def write_event(self, event: Event) -> Json:
        """An event, the reply to a send, or the body of a webhook delivery."""
        raise NotImplementedError

    def write_error(self, error: A2AError) -> Json:
        """The `error` member of a JSON-RPC response."""
        raise NotImplementedError

    def event_writer(self) -> EventWriter:
        """A writer for the events of one stream."""
        return self._write_events

    def _write_events(self, events: list[Event]) -> list[Json]:
        return [self.write_event(event) for event in events]
