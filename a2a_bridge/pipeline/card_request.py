"""A request for a route's card. It is no call, so of the steps it takes only what it needs."""

from a2a_bridge.pipeline.admit import refuse_loop
from a2a_bridge.pipeline.authenticate import authenticate
from a2a_bridge.pipeline.cards import ServedCard
from a2a_bridge.pipeline.exchange import Edge, Exchange
from a2a_bridge.pipeline.route import Route


async def handle_card(route: Route, edge: Edge, tenant: str) -> ServedCard:
    exchange = Exchange(route, edge, edge.request, None, 0)
    refuse_loop(exchange)
    authenticate(exchange)
    return await route.cards.served(edge, exchange.call, edge.request.version, tenant)
