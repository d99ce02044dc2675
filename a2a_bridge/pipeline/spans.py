"""Spans for calls, requests to the agent and webhook deliveries. Imported only if traces are on.

No attribute holds content, a credential, a query or the text of an agent's error.
"""

from collections.abc import Mapping
from typing import Any

from opentelemetry import propagate
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from a2a_bridge.agent.buffers import SMALL_BYTES
from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.observing import RequestObserver
from a2a_bridge.agent.transport import Reply
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.pipeline.observers import CallObserver
from a2a_bridge.protocol import errors, sse
from a2a_bridge.protocol.bindings import AgentRequest
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import Call, Operation
from a2a_bridge.telemetry.deliveries import DeliveryRecord
from a2a_bridge.telemetry.records import CallRecord


class CallSpan(CallObserver):
    def __init__(self, tracer: Tracer, exchange: Exchange) -> None:
        super().__init__(exchange)
        self._tracer = tracer
        parent = propagate.extract(exchange.edge.headers, Context())
        # Its operation is not known until the body is read, so it gets its full name at the end.
        self._span = tracer.start_span(exchange.route.name, parent, SpanKind.SERVER)
        # Baggage is left out, since the caller's own header passes to the agent as it is.
        self._context = set_span_in_context(self._span, Context())

    def planned(self, exchange: Exchange, reason: str) -> None:
        plan = exchange.plan_name
        self._span.set_attribute("a2a_bridge.plan", plan)

    def sending(self, client: AgentClient, request: AgentRequest, call: Call) -> RequestObserver:
        operation, is_own = str(call.operation or "other"), self.is_own_read(call)
        attributes = {
            "a2a_bridge.operation": operation,
            "a2a_bridge.agent_version": client.binding.version,
            "a2a_bridge.agent_binding": client.binding.name,
            "a2a_bridge.own_read": is_own,
            "server.address": client.endpoint.host,
            "server.port": client.endpoint.port,
        }
        name = f"{'own' if is_own else 'agent'} {operation}"
        span = self._tracer.start_span(name, self._context, SpanKind.CLIENT, _given(attributes))
        propagate.inject(call.headers, set_span_in_context(span, self._context))
        return _RequestSpan(span, client, call.operation)

    def ended(self, record: CallRecord) -> None:
        super().ended(record)
        span = self._span
        record.trace_id = f"{span.get_span_context().trace_id:032x}"
        span.update_name(f"{record.operation} {record.route}")
        span.set_attributes(
            _given({f"a2a_bridge.{name}": getattr(record, name) for name in _RECORD_FIELDS})
        )
        if record.outcome not in ("ok", "caller_left"):
            _fail(span, record.outcome, record.error)
        span.end()


_RECORD_FIELDS = (
    *("route", "operation", "outcome", "caller", "task_id", "context_id"),
    *("caller_version", "caller_binding", "agent_version", "agent_binding"),
)


class _RequestSpan(RequestObserver):
    def __init__(self, span: Span, client: AgentClient, operation: Operation | None) -> None:
        self._span = span
        self._operation = operation
        self._client = client
        self._events = 0

    def replied(self, reply: Reply) -> None:
        # JSON-RPC has its errors in the body. A large one is a result, and is not read twice.
        if not self._span.is_recording() or (len(reply.body) > SMALL_BYTES and reply.status < 300):
            return
        try:
            self._client.open_reply(reply, self._operation)
        except A2AError as error:
            _fail_with(self._span, error)
        except Malformed:
            _fail(self._span, errors.INVALID_AGENT_RESPONSE.name, "")

    def received(self, frames: list[sse.Frame]) -> None:
        self._events += len(frames)

    def ended(self, failure: BaseException | None) -> None:
        if self._events:
            self._span.set_attribute("a2a_bridge.events", self._events)
        if isinstance(failure, A2AError):
            _fail_with(self._span, failure)
        self._span.end()


def trace_delivery(tracer: Tracer, record: DeliveryRecord) -> None:
    """A span for one try, in the trace of the agent's post. A refused post has none."""
    if not record.attempt:
        return
    parent = TraceContextTextMapPropagator().extract({"traceparent": record.traceparent}, Context())
    names = ("route", "outcome", "task_id", "webhook_id", "attempt")
    attributes = {f"a2a_bridge.{name}": getattr(record, name) for name in names}
    attributes |= {"a2a_bridge.caller_version": record.version, "server.address": record.host}
    began, ended = (int(at * 1e9) for at in (record.ended_at - record.seconds, record.ended_at))
    span = tracer.start_span(
        f"webhook {record.route}", parent, SpanKind.CLIENT, _given(attributes), start_time=began
    )
    if record.has_failed:
        _fail(span, record.outcome, record.cause)
    span.end(ended)


def _given(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in attributes.items() if item not in ("", None)}


def _fail_with(span: Span, error: A2AError) -> None:
    _fail(span, error.kind.name, "" if error.from_agent else error.message)


def _fail(span: Span, kind: str, message: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR, message or None)
