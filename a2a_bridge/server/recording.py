"""What is kept of a call that has ended: its tallies, and its line in the log."""

import re
import time
from functools import cache

from aiohttp import hdrs, web
from multidict import istr

from a2a_bridge.agent import Link
from a2a_bridge.protocol import errors
from a2a_bridge.protocol.bindings import Binding, Incoming
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Operation
from a2a_bridge.server.route import Route
from a2a_bridge.server.stats import Client, Fault, Labels

_TRACE_HEADER = istr("traceparent")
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
    name = outcome if isinstance(outcome, str) else outcome.kind.name
    labels = _labels(incoming.operation, incoming.binding, agent.binding if agent else None, name)
    route.stats.count(labels, seconds)
    if incoming.operation and agent and incoming.binding is not agent.binding:
        route.stats.translated += 1
    if incoming.operation and labels.caller_version != "1.0":
        program = request.headers.get(hdrs.USER_AGENT, "")[:120]
        route.stats.saw(Client(labels.caller_version, program, route.proxies.client(request)[:64]))
    details = {} if isinstance(outcome, str) else _own_error(route, labels, outcome)
    if (parent := request.headers.get(_TRACE_HEADER)) and (trace := _TRACE.match(parent)):
        details["trace_id"] = trace[1]
    route.call_log.add(labels, seconds, details)


@cache
def _labels(
    operation: Operation | None, caller: Binding, agent: Binding | None, outcome: str
) -> Labels:
    return Labels(
        str(operation or "other"), caller.version, agent.version if agent else "unknown", outcome
    )


def _own_error(route: Route, labels: Labels, error: A2AError) -> dict[str, str]:
    """An agent's own words may quote a message, so they are kept nowhere."""
    if error.from_agent:
        return {}
    if error.kind in _TRANSLATION_FAULTS:
        route.stats.faults.append(Fault(time.time(), labels, error.message))
    return {"error": error.message} | ({"cause": error.cause} if error.cause else {})
