"""A request for a route's card. It is no call, so of the steps it takes only what it needs."""

from contextlib import suppress

from a2a_bridge.pipeline.admit import refuse_loop
from a2a_bridge.pipeline.authenticate import build_call
from a2a_bridge.pipeline.cards import ServedCard
from a2a_bridge.pipeline.exchange import Edge, Exchange
from a2a_bridge.pipeline.needs import note_card_fetch
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol.errors import A2AError


async def handle_card(route: Route, edge: Edge, tenant: str, path: str) -> ServedCard:
    """`path` is the well-known one that the caller has asked for."""
    exchange = Exchange(route, edge, edge.request, None, 0)
    refuse_loop(exchange)
    if route.authenticator:  # The card is public, but an agent may show its own to callers only.
        with suppress(A2AError):
            exchange.verified_caller = await route.authenticator.verify(edge.headers)
    build_call(exchange)
    card = await route.cards.served(edge, exchange.call, edge.request.version, tenant)
    note_card_fetch(exchange, card.own, path)
    return card
