"""Decode: reads the body, and opens its envelope. The params stay in the caller's dialect."""

from math import inf

from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.errors import A2AError


async def decode(exchange: Exchange, max_bytes: float = inf) -> None:
    limit = int(min(exchange.route.settings.limits.body_bytes, max_bytes))
    exchange.body = await exchange.edge.read_body(limit)
    open_envelope(exchange)
    if exchange.request.operation:
        exchange.note_ids(exchange.request.params)


def open_envelope(exchange: Exchange) -> None:
    """Sending uses up the params, so a retry opens it again."""
    request = exchange.request
    try:
        exchange.route.negotiator.read(request, exchange.body or b"", exchange.edge.headers)
    except A2AError:
        if not request.path_tenant or request.operation:
            raise
    # Only a call in a version that has tenants can have one in its path.
    if request.path_tenant and not (
        request.operation and request.binding.dialect.traits.has_tenants
    ):
        raise errors.NO_SUCH_PATH("No route has this path")
