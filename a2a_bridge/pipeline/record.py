"""Record: counts a call out, and writes the one record that the log, metrics and page read."""

import re
import time

from multidict import istr

from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.pipeline.needs import need_of
from a2a_bridge.telemetry.records import CallRecord

_TRACE_HEADER = istr("traceparent")
_TRACE = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-")
_MAX_NAME_LENGTH = 200


def record(exchange: Exchange) -> None:
    route, request, agent, edge = (
        exchange.route,
        exchange.request,
        exchange.agent_client,
        exchange.edge,
    )
    route.exchanges.discard(exchange)
    route.stats.under_way -= 1
    route.stats.open_streams -= exchange.is_stream
    trace = _TRACE.match(edge.headers[_TRACE_HEADER]) if _TRACE_HEADER in edge.headers else None
    user_agent, address = exchange.user_agent_and_address()
    written = CallRecord(
        route=route.name,
        operation=str(request.operation or "other"),
        caller_version=request.binding.version,
        agent_version=agent.binding.version if agent else "unknown",
        outcome="ok" if exchange.has_succeeded else "caller_left",
        crosses_bindings=bool(request.operation and agent and request.binding is not agent.binding),
        ended_at=time.time(),
        seconds=time.perf_counter() - exchange.started_at,
        user_agent=user_agent,
        address=address,
        trace_id=trace[1] if trace else "",
        caller_binding=request.binding.name,
        agent_binding=agent.binding.name if agent else "",
        task_id=exchange.task_id,
        context_id=exchange.context_id,
        need=need_of(exchange),
    )
    # A proxy's header can hold bytes that no reader could write.
    if caller := exchange.caller_name:
        written.caller = caller[:_MAX_NAME_LENGTH].encode(errors="replace").decode()
    if error := exchange.error:
        written.outcome = error.kind.name
        written.task_id = written.task_id or error.task_id
        if not error.from_agent:
            written.error, written.cause = error.message, error.cause
        _drop_tracebacks(error)
    for observer in exchange.observers:
        observer.ended(written)
    route.recorder.add(written)


def _drop_tracebacks(error: BaseException | None) -> None:
    """They form cycles, which would hold a failed call's bodies until the next collection."""
    while error:
        error.__traceback__, error = None, error.__context__
