"""A route's card, in the shape that each caller can read, with every interface at the bridge."""

import time
from typing import NamedTuple

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.instances import Instances
from a2a_bridge.callers.schemes import with_route_security
from a2a_bridge.config import Config, RouteConfig
from a2a_bridge.guarantees.capabilities import with_emulated
from a2a_bridge.pipeline.exchange import Edge
from a2a_bridge.pipeline.grpc_addresses import GrpcAddresses
from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.bindings import JsonRpc, Rest
from a2a_bridge.protocol.cards import Card, Interface, combined_card, v1_card, with_bare_scopes
from a2a_bridge.protocol.cards.signing import CardSigner
from a2a_bridge.protocol.clients import quirks_of_client
from a2a_bridge.protocol.hub import Call, Json
from a2a_bridge.protocol.registry import NEWEST, bindings_named


class ServedCard(NamedTuple):
    body: bytes
    is_private: bool  # It is for this caller only.
    varies_by_client: bool
    changed_at: float
    own: Card  # This is the agent's.


class Cards:
    def __init__(
        self,
        config: Config,
        route: RouteConfig,
        agent: Agent | Instances,
        signer: CardSigner | None,
    ) -> None:
        self._grpc = GrpcAddresses(config, route)
        self._route = route
        self._agent = agent
        self._signer = signer
        self._configured_at = time.time()
        self._latest: dict[tuple[bool, bool], tuple[Card, str, bytes]] = {}

    async def served(self, edge: Edge, caller_call: Call, version: str, tenant: str) -> ServedCard:
        """`tenant` is the path segment that the Java client puts before the well-known name."""
        origin = edge.base_url() + ("" if self._signer else edge.headers.get("Host", ""))
        card, is_private = await self._agent.card(caller_call)
        if tenant and not any(one.tenant == tenant for one in card.interfaces):
            raise errors.NO_SUCH_PATH("The agent's card names no such tenant")
        # A public one is kept, because signing it twice would give two ETags.
        form = self._serves_v1_card(version), quirks_of_client(edge.headers).needs_bare_scopes
        latest = self._latest.get(form)
        if latest is None or latest[0] is not card or latest[1] != origin:
            latest = card, origin, jsontext.dumps(self.written(card, edge, version))
            self._latest |= {} if is_private else {form: latest}
        changed_at = max(self._agent.card_changed_at, self._configured_at)
        has_schemes = bool(card.schemes or self._route.auth)
        return ServedCard(latest[2], is_private, has_schemes, changed_at, card)

    def written(self, card: Card, edge: Edge, version: str) -> Json:
        card = with_route_security(card, self._route)
        interfaces = self._interfaces(edge, card)
        is_pure, card = self._serves_v1_card(version), with_emulated(card, self._route)
        written = (v1_card if is_pure else combined_card)(card, interfaces)
        if quirks_of_client(edge.headers).needs_bare_scopes:
            written = with_bare_scopes(written)
        return self._signer.signed(written) if self._signer and is_pure else written

    def _serves_v1_card(self, version: str) -> bool:
        return version == NEWEST or self._route.versions == [NEWEST]

    def _interfaces(self, edge: Edge, card: Card) -> list[Interface]:
        main, base_url = self._agent.main, edge.base_url()
        # A card that is shown to one caller may name a tenant of that caller's own.
        named = (one.tenant for one in card.interfaces if one.version == NEWEST)
        tenant = main.tenant if main and main.card else next(named, "")
        return [
            Interface(base_url + (self._route.prefix or "/"), name, version, tenant)
            for version in self._route.versions
            for name in (JsonRpc.name, Rest.name)
            if version in bindings_named(name)
        ] + self._grpc.interfaces(base_url, edge.headers.get("Host", ""), tenant)
