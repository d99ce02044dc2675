"""The endpoint that agents post their notifications to."""

import re

from aiohttp import web

from a2a_bridge.edge.http.call import read_body
from a2a_bridge.pipeline.route import Route
from a2a_bridge.protocol import errors
from a2a_bridge.telemetry.stats import Stats
from a2a_bridge.webhooks.relay import Relay, record_unknown_webhook

_HEADERS = ("X-A2A-Notification-Token", "traceparent")
_ROUTE_NAME = re.compile(r"[\w.-]{1,100}")


async def handle_relay_post(
    route: Route, relay: Relay, url_token: str, request: web.BaseRequest
) -> web.Response:
    if request.method == "GET" and await relay.registrations.knows(url_token):
        # A 0.1 agent may test a webhook this way before it accepts it.
        echo = request.query.get("validationToken", "").encode(errors="replace")
        headers = {"Content-Type": "text/plain", "X-Content-Type-Options": "nosniff"}
        return web.Response(body=echo, headers=headers)
    if request.method != "POST":
        raise errors.NO_SUCH_PATH("There is no such webhook")
    body = await read_body(
        request, route.settings.limits.body_bytes, route.settings.timeouts.request
    )
    registration_token, traceparent = (request.headers.get(name, "") for name in _HEADERS)
    await relay.accept(url_token, registration_token, body, traceparent)
    return web.json_response({})


def no_such_route(name: str, stats: Stats) -> errors.A2AError:
    """Refuses a relay URL whose route is not in the config. Anyone can make up such a name."""
    shown = name if _ROUTE_NAME.fullmatch(name) else ""
    return record_unknown_webhook(shown, stats.record_delivery)
