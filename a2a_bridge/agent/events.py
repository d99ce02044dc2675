"""What the events of an agent's stream mean."""

from a2a_bridge.agent.replies import open_event
from a2a_bridge.protocol import sse
from a2a_bridge.protocol.bindings import Binding
from a2a_bridge.protocol.dialects import Thread
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import Event
from a2a_bridge.protocol.losses import LOSSES
from a2a_bridge.protocol.repeats import Repeat, repeat_after


class EventDecoder:
    __slots__ = ("_binding", "_repeat", "_thread", "fault")

    def __init__(self, binding: Binding, thread: Thread) -> None:
        self.fault: A2AError | None = None
        self._binding = binding
        self._thread = thread
        self._repeat: Repeat | None = None

    def read(self, frames: list[sse.Frame]) -> list[Event]:
        """The events up to the first fault, which is left in `fault`."""
        events = []
        try:
            for data, labels in frames:
                repeat = None if labels and b"event:" in labels else self._repeat
                if repeat and repeat.is_proven and (event := repeat.event(data)):
                    events.append(event)
                elif not sse.is_filler(data, labels):
                    events.append(self._in_full(data, labels))
        except Malformed as fault:
            self.fault = fault.blame_agent()
        except A2AError as error:
            self.fault = error
        return events

    def _in_full(self, data: bytes, labels: bytes) -> Event:
        losses = LOSSES.total()
        event = self._binding.dialect.read_event(
            open_event(self._binding, data, labels), self._thread
        )
        is_whole = LOSSES.total() == losses  # or its repeats would go uncounted
        self._repeat = repeat_after(self._repeat, data, event) if is_whole else None
        return event
