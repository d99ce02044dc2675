"""What is kept of a call that has ended: its tallies, and its line in the log."""

import re
import time

from aiohttp import web

from a2a_bridge.agent import Link
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings import Incoming
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.server.route import Route
from a2a_bridge.server.stats import Client, Fault, Labels

_TRACE = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-")
_TRANSLATION_FAULTS = (errors.INVALID_PARAMS, errors.INVALID_AGENT_RESPONSE)


def record(
    route: Route,
    request: web.BaseRequest,
    incoming: Incoming,
    agent: Link | None,
    outcome: A2AError | str,
    seconds: float,
) -> None:
    labels = Labels(
        str(incoming.operation or "other"),
        incoming.binding.version,
        agent.binding.version if agent else "unknown",
        outcome if isinstance(outcome, str) else outcome.kind.name,
    )
    route.stats.count(labels, seconds)
    if incoming.operation and agent and incoming.binding is not agent.binding:
        route.stats.translated += 1
    if incoming.operation and labels.caller_version != "1.0":
        name = request.headers.get("User-Agent", "")[:120]
        route.stats.saw(Client(labels.caller_version, name, route.proxies.client(request)[:64]))
    details = {} if isinstance(outcome, str) else _own_error(route, labels, outcome)
    if (parent := request.headers.get("traceparent")) and (trace := _TRACE.match(parent)):
        details["trace_id"] = trace[1]
    route.call_log.add(labels, seconds, details)


def _own_error(route: Route, labels: Labels, error: A2AError) -> dict[str, str]:
    """An agent's own words may quote a message, so they are kept nowhere."""
    if error.from_agent:
        return {}
    if error.kind in _TRANSLATION_FAULTS:
        route.stats.faults.append(Fault(time.time(), labels, error.message))
    return {"error": error.message} | ({"cause": error.cause} if error.cause else {})
