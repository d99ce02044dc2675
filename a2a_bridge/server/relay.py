"""The endpoint that agents post their notifications to."""

import asyncio

from aiohttp import web

from a2a_bridge.protocol import errors
from a2a_bridge.server.bodies import read_body
from a2a_bridge.server.route import Route

# The JavaScript 0.3 SDK gives up after five seconds, and Python's holds its stream back meanwhile.
ANSWER_SECONDS = 3.5


async def notified(route: Route, token: str, request: web.BaseRequest) -> web.Response:
    if request.method == "GET" and await route.registry.by_token(token):
        # A 0.1 agent may test a webhook this way before it accepts it.
        echo = request.query.get("validationToken", "").encode(errors="replace")
        headers = {"Content-Type": "text/plain", "X-Content-Type-Options": "nosniff"}
        return web.Response(body=echo, headers=headers)
    if request.method != "POST":
        raise errors.NO_SUCH_PATH("There is no such webhook")
    body = await read_body(
        request, route.settings.limits.body_bytes, route.settings.timeouts.request
    )
    delivery = route.relay.accept(token, body, ANSWER_SECONDS)
    await asyncio.wait([delivery], timeout=ANSWER_SECONDS)
    if not delivery.done() or delivery.cancelled():
        raise errors.AGENT_TIMEOUT("The webhook has not answered yet")
    delivery.result()
    return web.json_response({})
