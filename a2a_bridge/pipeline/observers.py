"""Those who see a call while it is under way: traces, `tap` and the debug log.

A route has them only while one of these is in use, so at other times they cost a call nothing.
"""

from collections.abc import Callable

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.observing import RequestObserver
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.protocol.bindings import AgentRequest
from a2a_bridge.protocol.hub import READS, Call
from a2a_bridge.telemetry.records import CallRecord


class CallObserver:
    """Sees one call. No method may wait, since the call would wait with it."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange: Exchange | None = exchange

    def planned(self, exchange: Exchange, reason: str) -> None:
        """`reason` is why the call is translated, if it is. A retry makes another plan."""

    def sending(
        self, client: AgentClient, request: AgentRequest, call: Call
    ) -> RequestObserver | None:
        """A request is about to leave, and `call.headers` can still be changed."""

    def ended(self, record: CallRecord) -> None:
        """Reads that other subscribers share may still follow, and must not hold the exchange."""
        self.exchange = None

    def is_own_read(self, call: Call) -> bool:
        """Whether the bridge asks this for itself, and not because the caller has."""
        return call.operation in READS and not (self.exchange and call is self.exchange.call)


# It is asked as each call arrives, and may put a wrapper in the place of `exchange.edge`.
ObserverFactory = Callable[[Exchange], CallObserver | None]


def observe(exchange: Exchange) -> None:
    exchange.observers = tuple(filter(None, (make(exchange) for make in exchange.route.observers)))
