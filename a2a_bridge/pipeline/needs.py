"""Whether a caller could have done without the bridge. The evidence is made of these answers."""

import re
import time

from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.protocol.cards import Card
from a2a_bridge.protocol.clients import quirks_of_client
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.protocol.registry import DEFAULT_VERSION, NEWEST
from a2a_bridge.telemetry.evidence.model import ClientUsage, Need
from a2a_bridge.telemetry.evidence.tally import client_name

_LOCAL = re.compile(r"(localhost|(::ffff:)?127\.[\d.]+|0\.0\.0\.0|\[?::1?]?)([:/]|$)", re.I)


def need_of(exchange: Exchange) -> Need | None:
    """None also while the call has no plan."""
    request, agent = exchange.request, exchange.agent_client
    if exchange.passes_through or not (agent and request.operation):
        return Need.SAME_VERSION_HELP if exchange.is_repaired else None
    if request.binding is not agent.binding:
        return Need.TRANSLATION
    # This card is written anew only so that it names the bridge.
    return None if request.operation is Operation.EXTENDED_CARD else Need.SAME_VERSION_HELP


def note_open_call(exchange: Exchange) -> None:
    """Its record comes only when it ends, and a stream may last for days."""
    binding, now = exchange.request.binding, time.time()
    client = ClientUsage(
        client_label(exchange), binding.version, binding.name, now, 0, 0, need_of(exchange), now
    )
    exchange.route.stats.tally.note_client(client)


def note_card_fetch(exchange: Exchange, own: Card, path: str) -> None:
    """`own` is the agent's card, and `path` is where the caller has asked for the bridge's."""
    stated, now = exchange.request.version, time.time()
    if stated not in ("", exchange.request.binding.version):
        return  # No card could serve a version that nobody has heard of.
    quirks = quirks_of_client(exchange.edge.headers)
    need: Need | None = Need.CARD
    if own.path.endswith(path):
        if own.compatibility.suits(stated or DEFAULT_VERSION, quirks):
            need = None
        elif not stated and own.compatibility.suits(NEWEST, quirks):
            need = Need.UNSTATED_CARD
    if need is not Need.CARD and _is_out_of_reach(own, exchange.user_agent_and_address()[1]):
        need = Need.CARD_URL
    client = ClientUsage(
        client_label(exchange), stated or DEFAULT_VERSION, "", now, 0, 1, need, now if need else 0
    )
    exchange.route.stats.tally.note_client(client)


def _is_out_of_reach(card: Card, caller_address: str) -> bool:
    """Many agents name the address that they listen on, which is of no use on another machine."""
    is_local = all(_LOCAL.match(one.url.rpartition("://")[2]) for one in card.interfaces)
    return is_local and not _LOCAL.match(caller_address)


def client_label(exchange: Exchange) -> str:
    return client_name(exchange.caller_name, *exchange.user_agent_and_address())
