"""Serves a route's card, in the shape that the caller can read."""

import time
from hashlib import sha256

from aiohttp import web

from a2a_bridge.agent import Agent
from a2a_bridge.agent.agent import CARD_SECONDS
from a2a_bridge.config import RouteConfig
from a2a_bridge.protocol import errors, jsontext
from a2a_bridge.protocol.bindings import REST_1_0, JsonRpc, Rest, rest_bindings
from a2a_bridge.protocol.cards import Card, Interface, combined_card, pure_card, with_bare_scopes
from a2a_bridge.protocol.cards.signing import CardSigner
from a2a_bridge.protocol.clients import Client, recognise_client
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call, Json
from a2a_bridge.server.headers import translated


class Cards:
    def __init__(
        self, route: RouteConfig, agent: Agent, signer: CardSigner | None, is_public: bool
    ) -> None:
        self._route = route
        self._agent = agent
        self._signer = signer
        self._caching = f"{'public' if is_public else 'private'}, max-age={CARD_SECONDS}"
        self._configured_at = time.time()
        self._latest: dict[tuple[bool, bool], tuple[Card, str, bytes]] = {}

    def written(self, card: Card, base_url: str, version: str, client: Client) -> Json:
        interfaces = self._interfaces(base_url + (self._route.prefix or "/"), card)
        is_pure = self._is_pure(version)
        written = (pure_card if is_pure else combined_card)(card, interfaces)
        written = with_bare_scopes(written) if client.needs_bare_scopes else written
        return self._signer.signed(written) if self._signer and is_pure else written

    async def respond(
        self, request: web.BaseRequest, caller: Call, base_url: str, version: str, tenant: str
    ) -> web.Response:
        """`tenant` is the path segment that the Java client puts before the well-known name."""
        try:
            card, is_private = await self._agent.card(caller)
        except A2AError as error:
            if error.headers is None:
                raise
            status, body = REST_1_0.error(None, error)
            passed = translated(error.headers, REST_1_0.dialect.extension_header)
            passed.update({"Cache-Control": "no-store", "Content-Type": "application/json"})
            return web.Response(status=status, headers=passed, body=body)
        if tenant and not any(one.tenant == tenant for one in card.interfaces):
            raise errors.NO_SUCH_PATH("The agent's card names no such tenant")
        client = recognise_client(request.headers)
        if is_private:
            body = jsontext.dumps(self.written(card, base_url, version, client))
            headers = {"Cache-Control": "private, no-store", "Content-Type": "application/json"}
            return web.Response(body=body, headers=headers)
        body = self._body(card, base_url, version, client)
        vary = "A2A-Version, User-Agent" if card.schemes else "A2A-Version"
        response = web.Response(headers={"Cache-Control": self._caching, "Vary": vary})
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

    def _body(self, card: Card, base_url: str, version: str, client: Client) -> bytes:
        """Kept, because signing twice would give two ETags."""
        form = self._is_pure(version), client.needs_bare_scopes
        latest = self._latest.get(form)
        if latest is None or latest[0] is not card or latest[1] != base_url:
            body = jsontext.dumps(self.written(card, base_url, version, client))
            latest = self._latest[form] = card, base_url, body
        return latest[2]

    def _is_pure(self, version: str) -> bool:
        return version == "1.0" or self._route.versions == ["1.0"]

    def _interfaces(self, url: str, card: Card) -> list[Interface]:
        known = self._agent.known
        # A card that is shown to one caller may name a tenant of that caller's own.
        named = (one.tenant for one in card.interfaces if one.version == "1.0")
        tenant = known.tenant if known and known.card else next(named, "")
        return [
            Interface(url, binding, version, tenant)
            for version in self._route.versions
            for binding in (JsonRpc.name, Rest.name)
            if binding == JsonRpc.name or version in rest_bindings(self._route.rest_base64)
        ]
