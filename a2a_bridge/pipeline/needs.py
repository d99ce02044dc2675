"""Whether a caller could have done without the bridge. The evidence is made of these answers."""

import time

from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.protocol.cards import Card
from a2a_bridge.protocol.clients import recognise_client
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.registry import NEWEST, UNSTATED
from a2a_bridge.telemetry.evidence.model import Client, Need
from a2a_bridge.telemetry.evidence.tally import client_name


def need_of(exchange: Exchange) -> Need | None:
    """None also while the call has no plan."""
    request, agent = exchange.request, exchange.agent
    if exchange.passes_through or not (agent and request.operation):
        return Need.MENDING if exchange.is_repaired else None
    if request.binding is not agent.binding:
        return Need.TRANSLATION
    # This card is written anew only so that it names the bridge.
    return None if request.operation is Operation.EXTENDED_CARD else Need.MENDING


def note_open_call(exchange: Exchange) -> None:
    """Its record comes only when it ends, and a stream may last for days."""
    binding, now = exchange.request.binding, time.time()
    client = Client(
        client_of(exchange), binding.version, binding.name, now, 0, 0, need_of(exchange), now
    )
    exchange.route.stats.tally.note_client(client)


def note_card_fetch(exchange: Exchange, own: Card, path: str) -> None:
    """`own` is the agent's card, and `path` is where the caller has asked for the bridge's."""
    stated, now = exchange.request.version, time.time()
    if stated not in ("", exchange.request.binding.version):
        return  # No card could serve a version that nobody has heard of.
    program = recognise_client(exchange.edge.headers)
    need: Need | None = Need.CARD
    if own.path.endswith(path):
        if own.readers.include(stated or UNSTATED, program):
            need = None
        elif not stated and own.readers.include(NEWEST, program):
            need = Need.UNSTATED_CARD
    client = Client(
        client_of(exchange), stated or UNSTATED, "", now, 0, 1, need, now if need else 0
    )
    exchange.route.stats.tally.note_client(client)


def client_of(exchange: Exchange) -> str:
    edge, proxies = exchange.edge, exchange.route.proxies
    address = proxies.client(edge.peer, edge.headers) if proxies.trusts(edge.peer) else edge.peer
    return client_name(exchange.caller, edge.headers.get("User-Agent", "")[:120], address[:64])
