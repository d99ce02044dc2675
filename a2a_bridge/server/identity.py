"""Who a caller is: a keyed hash of its name, or else of its credentials. Tokens are never read."""

from aiohttp import hdrs, web

from a2a_bridge.protocol.hub import Json
from a2a_bridge.store import Keys


def identify(
    request: web.BaseRequest,
    keys: Keys,
    schemes: dict[str, Json],
    caller_header: str | None,
    proxied: bool,
) -> str:
    """Blank for a caller with neither. `proxied` says that the peer is a trusted proxy."""
    if proxied and caller_header and (name := request.headers.get(caller_header)):
        return keys.digest("name", name)
    shown = request.headers.getall(hdrs.AUTHORIZATION, [])
    for scheme in schemes.values():
        shown.append(_shown_for(scheme, request, proxied))
    return keys.digest("credentials", *filter(None, shown)) if any(shown) else ""


def _shown_for(scheme: Json, request: web.BaseRequest, proxied: bool) -> str:
    if scheme["type"] == "apiKey":
        place = {"header": "headers", "query": "query", "cookie": "cookies"}[scheme["in"]]
        return str(getattr(request, place).get(scheme["name"], ""))
    # A proxy's certificate is the same for every caller behind it.
    tls = request.get_extra_info("ssl_object") if scheme["type"] == "mutualTLS" else None
    return (tls.getpeercert(binary_form=True) or b"").hex() if tls and not proxied else ""
