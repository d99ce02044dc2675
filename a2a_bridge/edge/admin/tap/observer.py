"""Turns what crosses the bridge in one call into the steps of one tap."""

from collections import deque
from collections.abc import Awaitable, Mapping
from functools import partial
from itertools import count
from typing import Any, cast

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.agent.observing import RequestObserver
from a2a_bridge.agent.transport import Reply
from a2a_bridge.edge.admin.tap.masking import MAX_SECRETS, masked_query, secrets_in
from a2a_bridge.edge.admin.tap.queue import Filters, StepQueue
from a2a_bridge.edge.admin.tap.steps import Body, Step, grpc_status_body, reply_body, request_body
from a2a_bridge.pipeline.exchange import Edge, Exchange
from a2a_bridge.pipeline.needs import client_label
from a2a_bridge.pipeline.observers import CallObserver
from a2a_bridge.protocol import sse
from a2a_bridge.protocol.bindings import AgentRequest, Binding
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Call, Json, Operation
from a2a_bridge.telemetry.records import CallRecord

# Of a call that may yet match the filters, these many steps are kept from each end.
_FIRST_STEPS, _LAST_STEPS = 4, 16
_RECORD_FIELDS = ("outcome", "error", "cause", "caller", "task_id", "context_id", "trace_id")

_call_numbers = count(1)


class TappedCall(CallObserver):
    def __init__(self, queue: StepQueue, filters: Filters, exchange: Exchange) -> None:
        super().__init__(exchange)
        self.request_body: bytes | None = None
        self._queue = queue
        self._filters = filters
        self._number = next(_call_numbers)
        self._has_begun = False
        self._is_wanted: bool | None = None
        self._held: deque[Step] = deque()
        self._skipped = 0
        self._secrets: set[str] = set()
        exchange.edge = cast(Edge, _TappedEdge(exchange.edge, self))

    def planned(self, exchange: Exchange, reason: str) -> None:
        plan = exchange.plan_name
        self.add({"step": "plan", "plan": plan, "reason": reason})

    def sending(
        self, client: AgentClient, request: AgentRequest, call: Call
    ) -> RequestObserver | None:
        if not self.is_listening():
            return None
        path = client.endpoint.raw_path
        path = path.rstrip("/") + request.path if request.path else path
        target = _target(request.verb, path, client.endpoint.raw_query_string, request, call.query)
        own = {"own": True} if self.is_own_read(call) else {}
        facts = {
            "step": "agent_request",
            "operation": call.operation or "other",
            "version": client.binding.version,
            "binding": client.binding.name,
            "target": target,
            "agent": client.endpoint.raw_authority,
        }
        self._note_secrets(call.headers)
        body = request_body(request.body, client.binding, call.operation)
        self.add(facts | own, call.headers.copy(), body)
        return _TappedRequest(self, client.binding, call.operation, own)

    def ended(self, record: CallRecord) -> None:
        facts = {name: text for name in _RECORD_FIELDS if (text := getattr(record, name))}
        self.add({"step": "end", "ms": round(record.seconds * 1000, 1)} | facts)
        if self._is_wanted is None:
            has_failed = record.outcome not in ("ok", "caller_left")
            self._decide(self._matches(has_failed=has_failed) is True)
        super().ended(record)

    def add(
        self, facts: Json, headers: Mapping[str, str] | None = None, body: Body | None = None
    ) -> None:
        if not self.is_listening():
            return
        if not self._has_begun:
            self._begin()
        step = Step({"call": self._number} | facts, headers, body, self._secrets)
        if self._is_wanted is None:
            self._decide(self._matches(has_failed=None))
        if self._is_wanted is False or not self._queue.reserve(step.size):
            return
        if self._is_wanted:
            self._queue.put(step)
            return
        self._held.append(step)
        if len(self._held) > _FIRST_STEPS + _LAST_STEPS:
            self._queue.release(self._held[_FIRST_STEPS].size)
            del self._held[_FIRST_STEPS]
            self._skipped += 1

    def is_listening(self) -> bool:
        return bool(self.exchange) and self._is_wanted is not False and not self._queue.is_closed

    def _note_secrets(self, headers: Mapping[str, str]) -> None:
        if len(self._secrets) <= MAX_SECRETS:
            self._secrets |= secrets_in(headers.items())

    def _begin(self) -> None:
        """The caller's request is shown only now, when its version and operation are known."""
        assert self.exchange
        edge, request = self.exchange.edge, self.exchange.request
        body, self.request_body, self._has_begun = self.request_body, None, True
        sent = request.binding.forwarded(request, b"")
        prefix = "" if request.binding.is_grpc else self.exchange.route.prefix
        facts = {
            "step": "caller_request",
            "route": self.exchange.route.name,
            "operation": request.operation or "other",
            "client": client_label(self.exchange),
            "version": request.binding.version,
            "binding": request.binding.name,
            "target": _target(sent.verb, prefix + sent.path or "/", "", sent, request.query),
        }
        self._note_secrets(edge.headers)
        self.add(facts, edge.headers, request_body(body, request.binding, request.operation))

    def _matches(self, *, has_failed: bool | None) -> bool | None:
        """None while it is too early to tell."""
        exchange, filters = self.exchange, self._filters
        assert exchange
        if filters.operation not in ("", exchange.request.operation or "other"):
            return False
        if filters.caller and filters.caller.lower() not in _names_of_caller(exchange):
            return False
        if filters.task not in ("", exchange.task_id, exchange.context_id):
            return False if exchange.task_id and exchange.context_id else None
        return has_failed if filters.failed else True

    def _decide(self, is_wanted: bool | None) -> None:
        self._is_wanted = is_wanted
        if is_wanted and self._skipped:
            self._held[_FIRST_STEPS].facts["skipped"] = self._skipped
        while self._held and is_wanted is not None:
            step = self._held.popleft()
            if is_wanted:
                self._queue.put(step)
            else:
                self._queue.release(step.size)


class _TappedRequest(RequestObserver):
    def __init__(
        self, tapped: TappedCall, binding: Binding, operation: Operation | None, facts: Json
    ) -> None:
        self._tapped = tapped
        self._body = partial(reply_body, binding=binding, operation=operation)
        self._facts = facts

    def replied(self, reply: Reply) -> None:
        if reply.error:  # gRPC has it beside the body.
            self.ended(reply.error)
        else:
            facts = {"step": "agent_reply", "status": reply.status}
            self._tapped.add(facts | self._facts, reply.headers, self._body(reply.body))

    def opened(self, headers: Mapping[str, str]) -> None:
        self._tapped.add({"step": "agent_stream"} | self._facts, headers)

    def received(self, frames: list[sse.Frame]) -> None:
        for data, sse_fields in frames if self._tapped.is_listening() else ():
            facts = {"step": "agent_event"} | _label(sse_fields) | self._facts
            self._tapped.add(facts, None, self._body(data))

    def ended(self, failure: BaseException | None) -> None:
        if isinstance(failure, A2AError):
            error = failure.kind.name if failure.from_agent else failure.message
            facts = {"step": "agent_failure", "error": error} | self._facts
            self._tapped.add(facts, None, grpc_status_body(failure))


class _TappedEdge:
    """An `Edge` that shows the tap each body on its way, and leaves all else to the real one."""

    def __init__(self, edge: Edge, tapped: TappedCall) -> None:
        self._edge = edge
        self._tapped = tapped

    def __getattr__(self, name: str) -> Any:
        return getattr(self._edge, name)

    async def read_body(self, limit: int) -> bytes:
        body = self._tapped.request_body = await self._edge.read_body(limit)
        return body

    async def send_reply(self, body: bytes, agent_headers: Mapping[str, str] | None) -> None:
        self._add({"step": "caller_reply"}, body)
        await self._edge.send_reply(body, agent_headers)

    async def pass_reply(self, reply: Reply) -> None:
        self._add({"step": "caller_reply", "status": reply.status}, reply.body)
        await self._edge.pass_reply(reply)

    def send_events(self, events: list[bytes]) -> Awaitable[None]:
        self._add_events(events)
        return self._edge.send_events(events)

    async def send_error(self, error: A2AError) -> None:
        request, verbatim = self._edge.request, error.verbatim
        if isinstance(verbatim, bytes) and request.binding.streams_as_sse:
            self._add_events([verbatim])
        elif isinstance(verbatim, Reply) and verbatim.body:
            self._add({"step": "caller_error"}, verbatim.body)
        else:
            written = Body(request.binding.error(request.id, error)[1])
            self._tapped.add({"step": "caller_error"}, None, written)
        await self._edge.send_error(error)

    def _add_events(self, events: list[bytes]) -> None:
        is_framed = self._edge.request.binding.streams_as_sse
        for event in events if self._tapped.is_listening() else ():
            frames = sse.EventReader(len(event)).feed(event) if is_framed else [(event, b"")]
            for data, sse_fields in frames:
                self._add({"step": "caller_event"} | _label(sse_fields), data)

    def _add(self, facts: Json, data: bytes) -> None:
        request = self._edge.request
        self._tapped.add(facts, None, reply_body(data, request.binding, request.operation))


def _target(verb: str, path: str, before: str, request: AgentRequest, after: str) -> str:
    query = masked_query("&".join((before, request.query, after)))
    return f"{verb} {path[:500]}?{query}".removesuffix("?")


def _label(sse_fields: bytes) -> Json:
    return {"label": "error"} if sse.ERROR_EVENT_FIELD in sse_fields else {}


def _names_of_caller(exchange: Exchange) -> str:
    """The first is as the page has it, which for a verified caller is only the name."""
    edge = exchange.edge
    address = exchange.route.proxies.client_address(edge.peer, edge.headers)
    return "\n".join((client_label(exchange), edge.headers.get("User-Agent", ""), address)).lower()
