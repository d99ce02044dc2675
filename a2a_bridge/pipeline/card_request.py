"""A request for a route's card. It is no call, so of the steps it takes only what it needs."""

from contextlib import suppress

from a2a_bridge.pipeline.admit import refuse_loop
from a2a_bridge.pipeline.authenticate import start_call
from a2a_bridge.pipeline.cards import ServedCard
from a2a_bridge.pipeline.exchange import Edge, Exchange
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol.errors import A2AError


async def handle_card(route: Route, edge: Edge, tenant: str) -> ServedCard:
    exchange = Exchange(route, edge, edge.request, None, 0)
    refuse_loop(exchange)
    if route.authenticator:  # The card is public, but an agent may show its own to callers only.
        with suppress(A2AError):
            exchange.verified = await route.authenticator.verify(edge.headers)
    start_call(exchange)
    return await route.cards.served(edge, exchange.call, edge.request.version, tenant)
