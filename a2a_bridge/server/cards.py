"""Serves a route's card, in the shape that the caller can read."""

import time
from hashlib import sha256

from aiohttp import web

from a2a_bridge.agent import Agent
from a2a_bridge.agent.agent import CARD_SECONDS
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.bindings import JsonRpc, Rest, rest_bindings
from a2a_bridge.protocol.cards import Card, Interface, combined_card, pure_card
from a2a_bridge.protocol.cards.signing import CardSigner
from a2a_bridge.protocol.hub import Json


class Cards:
    def __init__(
        self, route: RouteConfig, agent: Agent, signer: CardSigner | None, is_public: bool
    ) -> None:
        self._route = route
        self._agent = agent
        self._signer = signer
        self._caching = f"{'public' if is_public else 'private'}, max-age={CARD_SECONDS}"
        self._configured_at = time.time()
        self._latest: dict[bool, tuple[Card, str, bytes]] = {}

    def written(self, card: Card, base_url: str, version: str) -> Json:
        interfaces = self._interfaces(base_url + (self._route.prefix or "/"))
        if not self._is_pure(version):
            return combined_card(card, interfaces)
        pure = pure_card(card, interfaces)
        return self._signer.signed(pure) if self._signer else pure

    async def respond(self, request: web.BaseRequest, base_url: str, version: str) -> web.Response:
        body = self._body(await self._agent.card(), base_url, version)
        response = web.Response(headers={"Cache-Control": self._caching, "Vary": "A2A-Version"})
        response.etag = etag = sha256(body).hexdigest()[:32]
        response.last_modified = changed_at = int(
            max(self._agent.card_changed_at, self._configured_at)
        )
        if request.if_none_match:
            is_fresh = any(tag.value in (etag, "*") for tag in request.if_none_match)
        else:
            since = request.if_modified_since
            is_fresh = since is not None and since.timestamp() >= changed_at
        if is_fresh:
            response.set_status(304)
        else:
            response.body, response.content_type = body, "application/json"
        return response

    def _body(self, card: Card, base_url: str, version: str) -> bytes:
        """Kept, because signing twice would give two ETags."""
        latest = self._latest.get(self._is_pure(version))
        if latest is None or latest[0] is not card or latest[1] != base_url:
            latest = card, base_url, jsontext.dumps(self.written(card, base_url, version))
            self._latest[self._is_pure(version)] = latest
        return latest[2]

    def _is_pure(self, version: str) -> bool:
        return version == "1.0" or self._route.versions == ["1.0"]

    def _interfaces(self, url: str) -> list[Interface]:
        tenant = self._agent.known.tenant if self._agent.known else ""
        return [
            Interface(url, binding, version, tenant)
            for version in self._route.versions
            for binding in (JsonRpc.name, Rest.name)
            if binding == JsonRpc.name or version in rest_bindings(self._route.rest_base64)
        ]
