"""Admit: counts a call in, or turns it away where its route is full or it has gone in a loop."""

from contextlib import suppress

from multidict import istr

from a2a_bridge.agent.buffers import SMALL_BYTES
from a2a_bridge.agent.via import loop_detected
from a2a_bridge.pipeline.decode import decode
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError

_VIA = istr("Via")


async def admit(exchange: Exchange) -> None:
    route = exchange.route
    route.exchanges.add(exchange)
    route.stats.under_way += 1
    refuse_loop(exchange)
    if route.stats.under_way > (most := route.settings.limits.concurrent_calls):
        with suppress(A2AError):  # A small body is read, to answer in the caller's own form.
            await decode(exchange, max_bytes=SMALL_BYTES)
        raise errors.OVERLOADED(f"The route is at limits.concurrent_calls ({most})")


def refuse_loop(exchange: Exchange) -> None:
    """This comes before discovery, which in a loop would wait for itself."""
    headers = exchange.edge.headers
    if _VIA in headers and exchange.route.via in ",".join(headers.getall(_VIA)):
        raise loop_detected()
