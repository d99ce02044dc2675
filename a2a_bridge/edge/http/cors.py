"""CORS for browser callers, which is off unless origins are listed."""

from aiohttp import web

_EXPOSED = "A2A-Extensions, X-A2A-Extensions, ETag, Retry-After, WWW-Authenticate"


def is_preflight(request: web.BaseRequest) -> bool:
    return request.method == "OPTIONS" and "Access-Control-Request-Method" in request.headers


def add_cors(request: web.BaseRequest, response: web.StreamResponse, origins: list[str]) -> None:
    headers, origin = response.headers, request.headers.get("Origin")
    headers.add("Vary", "Origin")
    if origin in origins and origin != "*":
        headers["Access-Control-Allow-Origin"] = origin
        headers["Access-Control-Allow-Credentials"] = "true"
    elif origin and "*" in origins:
        headers["Access-Control-Allow-Origin"] = "*"
    else:
        return
    if is_preflight(request):
        asked = request.headers.get("Access-Control-Request-Headers", "")
        headers["Access-Control-Allow-Methods"] = "GET, POST, DELETE"
        headers["Access-Control-Allow-Headers"] = asked if asked.isascii() else ""
        headers["Access-Control-Max-Age"] = "600"
    else:
        headers["Access-Control-Expose-Headers"] = _EXPOSED
