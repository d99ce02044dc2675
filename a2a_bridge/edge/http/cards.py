"""A card over HTTP, with its rules for caches."""

from hashlib import sha256

from aiohttp import web

from a2a_bridge.agent.agent import CARD_SECONDS
from a2a_bridge.edge import headers
from a2a_bridge.pipeline.card_request import handle_card
from a2a_bridge.pipeline.exchange import Edge
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.registry import REST_1_0

_JSON = "application/json"


async def card_response(
    route: Route, edge: Edge, http: web.BaseRequest, tenant: str, *, is_public_url: bool
) -> web.Response:
    path = "/.well-known/" + http.path.rstrip("/").rpartition("/")[2]
    try:
        card = await handle_card(route, edge, tenant, path)
    except A2AError as error:
        if error.headers is None:
            raise
        status, body = REST_1_0.error(None, error)
        passed = headers.translated(error.headers, REST_1_0.dialect.extension_header)
        passed["Cache-Control"] = "no-store"
        return web.Response(status=status, headers=passed, body=body, content_type=_JSON)
    if card.is_private:
        caching = {"Cache-Control": "private, no-store"}
        return web.Response(body=card.body, headers=caching, content_type=_JSON)
    response = web.Response(
        headers={
            "Cache-Control": f"{'public' if is_public_url else 'private'}, max-age={CARD_SECONDS}",
            "Vary": "A2A-Version, User-Agent" if card.varies_by_client else "A2A-Version",
        }
    )
    response.etag = etag = sha256(card.body).hexdigest()[:32]
    response.last_modified = changed_at = int(card.changed_at)
    if http.if_none_match:
        is_fresh = any(tag.value in (etag, "*") for tag in http.if_none_match)
    else:
        is_fresh = bool(http.if_modified_since and http.if_modified_since.timestamp() >= changed_at)
    if is_fresh:
        response.set_status(304)
    else:
        response.body, response.content_type = card.body, _JSON
    return response
