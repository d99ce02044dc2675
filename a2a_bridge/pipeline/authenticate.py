"""Authenticate: who is calling, and what the agent may be told of that. No body is read yet.

An identity is a keyed hash of a caller's name, or else of its credentials. Tokens are never read.
"""

import re

from multidict import istr

from a2a_bridge.pipeline.exchange import Edge, Exchange
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol.hub import Call

_AUTHORIZATION, _FORWARDED_FOR, _VIA = map(istr, ("Authorization", "X-Forwarded-For", "Via"))
_FORWARDING = re.compile(r"forwarded$|x-forwarded-|x-real-ip$", re.IGNORECASE)


def authenticate(exchange: Exchange) -> None:
    route, edge, request = exchange.route, exchange.edge, exchange.request
    headers, is_proxy = edge.headers_for_agent(), route.proxies.trusts(edge.peer)
    if not is_proxy:  # Only a trusted proxy may say where a call comes from, or who makes it.
        for name in (*filter(_FORWARDING.match, headers), route.settings.caller_header or ""):
            headers.popall(name, None)
    headers[_FORWARDED_FOR] = ", ".join([*headers.getall(_FORWARDED_FOR, ()), edge.peer])
    if _VIA in headers:
        headers[_VIA] = ", ".join([*headers.getall(_VIA), route.via])
    call = exchange.call = Call(None, {}, request.binding.dialect.traits, headers, request.query)
    if is_proxy and route.settings.caller_header:
        call.caller = edge.headers.get(route.settings.caller_header, "")
    if call.caller:
        call.identity = route.keys.digest("name", call.caller)
    else:
        call.identity = _unverified_identity(route, edge, is_proxy)


def _unverified_identity(route: Route, edge: Edge, is_proxy: bool) -> str:
    """Blank for a caller with no credentials."""
    shown = edge.headers.getall(_AUTHORIZATION, [])
    for scheme in route.agent.schemes.values():
        if scheme["type"] == "apiKey":
            shown.append(edge.api_key(scheme["in"], scheme["name"]))
        elif scheme["type"] == "mutualTLS" and not is_proxy:  # A proxy has one for all callers.
            shown.append(edge.certificate().hex())
    return route.keys.digest("credentials", *filter(None, shown)) if any(shown) else ""
