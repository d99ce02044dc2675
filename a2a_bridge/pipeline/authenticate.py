"""Authenticate: who is calling, and what the agent may be told of that. It needs no body.

An identity is a keyed hash of a verified caller's name, or else of the credentials as they came.
"""

import re
from string import punctuation
from urllib.parse import quote

from multidict import CIMultiDict, istr

from a2a_bridge.callers.credentials import bearer_token
from a2a_bridge.pipeline.exchange import Edge, Exchange
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.hub import Call

_AUTHORIZATION, _FORWARDED_FOR, _VIA = map(istr, ("Authorization", "X-Forwarded-For", "Via"))
_JWT = re.compile(r"ey[^.]+\.[^.]*\.")
_TOKEN_SCHEMES = ("oauth2", "openIdConnect")
_NEED_NO_ESCAPE = punctuation.replace("%", " ")


async def authenticate(exchange: Exchange) -> None:
    route = exchange.route
    if route.authenticator:
        exchange.verified_caller = await route.authenticator.verify(exchange.edge.headers)
    build_call(exchange)
    if route.requires_named_caller and not exchange.call.caller_name:
        raise errors.FORBIDDEN("This agent takes only calls whose caller a trusted proxy names")


def build_call(exchange: Exchange) -> None:
    """Makes the call anew, with its identity and the headers that the agent is to get."""
    route, edge, request = exchange.route, exchange.edge, exchange.request
    verified, is_proxy = exchange.verified_caller, route.proxies.trusts(edge.peer)
    headers = _with_origin(edge.headers_for_agent(), route, edge.peer, is_proxy)
    call = exchange.call = Call(None, {}, request.binding.dialect.traits, headers, request.query)
    call.observers = exchange.observers
    if is_proxy and route.settings.caller_header:
        call.caller_name = edge.headers.get(route.settings.caller_header, "")
    if call.caller_name:
        call.identity = route.keys.digest("name", call.caller_name)
    elif verified:
        call.caller_name, call.identity = verified.name, verified.identity
    else:
        _identify_by_credentials(call, route, edge, is_proxy)
    if route.authenticator:
        for name in route.authenticator.headers:
            headers.popall(name, None)
        if verified and verified.token:
            headers[_AUTHORIZATION] = f"Bearer {verified.token}"
    if route.settings.agent.caller_header:
        _name_caller(headers, route.settings.agent.caller_header, call.caller_name)


def _with_origin(
    headers: CIMultiDict[str], route: Route, peer: str, is_proxy: bool
) -> CIMultiDict[str]:
    names = "\n".join(("", *headers, "")).lower()
    for name in route.proxy_headers.findall(names):
        if not is_proxy or ("_" in name and name != (route.settings.caller_header or "").lower()):
            headers.popall(name, None)
    headers[_FORWARDED_FOR] = ", ".join([*headers.getall(_FORWARDED_FOR, ()), peer])
    if _VIA in headers:
        headers[_VIA] = ", ".join([*headers.getall(_VIA), route.via])
    return headers


def _identify_by_credentials(call: Call, route: Route, edge: Edge, is_proxy: bool) -> None:
    """Nothing here is verified. A caller with no credentials has no identity."""
    credentials = edge.headers.getall(_AUTHORIZATION, [])
    token = bearer_token(credentials[0]) if credentials else ""
    call.identity_rotates = bool(token and _JWT.match(token))
    for scheme in route.agent.schemes.values():
        if scheme["type"] == "apiKey":
            credentials.append(edge.api_key(scheme["in"], scheme["name"]))
        elif scheme["type"] == "mutualTLS" and not is_proxy:  # A proxy has one for all callers.
            credentials.append(edge.certificate().hex())
        elif token and scheme["type"] in _TOKEN_SCHEMES:
            call.identity_rotates = True
    if any(credentials):
        call.identity = route.keys.digest("credentials", *filter(None, credentials))


def _name_caller(headers: CIMultiDict[str], header: str, caller: str) -> None:
    """No caller may set this header, also not as X_Caller, which WSGI servers read as X-Caller."""
    own = header.lower().replace("_", "-")
    for name in [name for name in headers if name.lower().replace("_", "-") == own]:
        headers.popall(name, None)
    if caller:  # gRPC metadata and many HTTP servers take only ASCII.
        headers[header] = quote(caller, _NEED_NO_ESCAPE, errors="surrogateescape")
