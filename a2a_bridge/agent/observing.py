"""Shows a request to the agent, and what comes back, to those who observe the call."""

from collections.abc import Awaitable, Mapping
from typing import TYPE_CHECKING

from a2a_bridge.agent.transport import EventSource, Reply, Transport
from a2a_bridge.protocol import sse
from a2a_bridge.protocol.bindings import AgentRequest
from a2a_bridge.protocol.hub import Call

if TYPE_CHECKING:
    from a2a_bridge.agent.client import AgentClient


class RequestObserver:
    """Sees one request to the agent. No method may wait, since the call would wait with it."""

    def replied(self, reply: Reply) -> None:
        """The answer is one whole reply."""

    def opened(self, headers: Mapping[str, str]) -> None:
        """The answer is a stream."""

    def received(self, frames: list[sse.Frame]) -> None:
        """These events of the stream have arrived."""

    def ended(self, failure: BaseException | None) -> None:
        """This comes last, and once."""


def send_observed(
    transport: Transport, client: "AgentClient", request: AgentRequest, call: Call
) -> Awaitable[Reply | EventSource]:
    """Does what `transport.send` does, and tells the call's observers."""
    observers = [seen for one in call.observers if (seen := one.sending(client, request, call))]
    return _observe(transport.send(client.endpoint, request, call), observers)


async def _observe(
    sending: Awaitable[Reply | EventSource], observers: list[RequestObserver]
) -> Reply | EventSource:
    try:
        answer = await sending
    except BaseException as failure:
        for observer in observers:
            observer.ended(failure)
        raise
    if isinstance(answer, Reply):
        for observer in observers:
            observer.replied(answer)
            observer.ended(None)
        return answer
    for observer in observers:
        observer.opened(answer.headers)
    return _ObservedSource(answer, observers)


class _ObservedSource:
    def __init__(self, source: EventSource, observers: list[RequestObserver]) -> None:
        self.is_open = source.is_open
        self._source = source
        self._observers = observers

    @property
    def headers(self) -> Mapping[str, str]:
        return self._source.headers

    async def read(self) -> list[sse.Frame]:
        try:
            frames = await self._source.read()
        except Exception as failure:
            self._end(failure)
            raise
        finally:
            self.is_open = self._source.is_open
        for observer in self._observers:
            observer.received(frames)
        return frames

    def close(self) -> None:
        self._source.close()
        self.is_open = self._source.is_open
        self._end(None)

    def _end(self, failure: Exception | None) -> None:
        observers, self._observers = self._observers, []
        for observer in observers:
            observer.ended(failure)
